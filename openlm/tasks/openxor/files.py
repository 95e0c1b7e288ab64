"""OpenXOR's instance and answer files, as docs/formats.md describes them."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import cast

import numpy as np
import torch
from numpy.typing import NDArray

from openlm.core.atomic import json_line
from openlm.core.errors import InputError, check_int
from openlm.core.problem import Record
from openlm.core.trees import map_tensors
from openlm.files.jsonlines import RepeatedKeys, located, read_objects
from openlm.files.sources import Source
from openlm.tasks.openxor.instances import MAX_LENGTH, MAX_WORD_BITS, Answers, Instances
from openlm.tasks.openxor.verifier import Verdicts

_FIELDS = ("id", "bits", "target", "checkpoints", "word_bits")
_SEPARATORS = re.compile(r"[\s,]+")
_WHOLE_NUMBER = re.compile(r"\s*[+-]?[0-9]{1,18}\s*")
_OPERATOR_WORDS = np.frombuffer(b"NOP XOR ", np.uint32)
_SPELLED = 2**20  # operators that are turned into text at once


@dataclass(frozen=True)
class Instance:
    """One checked instance. `constraints` is its checkpoints in order, then its target."""

    bits: bytes
    constraints: NDArray[np.int32]  # [checkpoints + 1, 2]: position and value
    word_bits: int


def size(length: int, checkpoints: int) -> int:
    """A constraint takes about as much working memory as eight positions."""
    return length + 8 * (checkpoints + 1)


def read_instances(source: Source) -> Iterator[Record]:
    for number, (line, fields) in enumerate(read_objects(source, "instances")):
        with located(source, line):
            record = parse_instance(fields, number)
        yield record


def parse_instance(fields: dict[str, object], default_id: int) -> Record:
    fields = known_fields(fields, _FIELDS)
    for name in ("bits", "target", "checkpoints"):
        if name not in fields:
            hint = ' (write "checkpoints": [] for none)' if name == "checkpoints" else ""
            raise InputError(f'the field "{name}" is missing{hint}')
    given_bits = 1 if fields.get("word_bits") is None else _whole(fields["word_bits"])
    check_int("word_bits", given_bits, 1, MAX_WORD_BITS)
    word_bits = cast(int, given_bits)
    bits = _parse_bits(fields["bits"], word_bits)
    target = _whole(fields["target"])
    _check_word("the target", target, word_bits)
    checkpoints = _parse_checkpoints(fields["checkpoints"], len(bits), word_bits)
    flat = np.array([*chain.from_iterable(checkpoints), len(bits), target], np.int32)
    instance = Instance(bits, flat.reshape(-1, 2), word_bits)
    given_id = parse_id(fields)
    return Record(
        str(default_id) if given_id is None else given_id,
        size(len(bits), len(checkpoints)),
        instance,
        kind=word_bits,
    )


def known_fields(fields: dict[str, object], names: Sequence[str]) -> dict[str, object]:
    """The fields among `names`, whatever their letter case."""
    known: dict[str, object] = {}
    for key, value in fields.pairs if isinstance(fields, RepeatedKeys) else fields.items():
        name = str(key).strip().lower()
        if name in names and known.setdefault(name, value) not in (value,):
            raise InputError(f'the field "{name}" is given twice, with different values')
    return known


def parse_id(fields: dict[str, object]) -> str | int | None:
    name = fields.get("id")
    if name is None or isinstance(name, str | int):
        return name
    if isinstance(name, float) and name.is_integer():  # as pandas writes a column with gaps
        return int(name)
    raise InputError(f"the id must be text or a whole number, not {_shown(name)}")


def _whole(value: object) -> object:
    """An int, if that is what `value` spells (1.0, "1", true); otherwise `value` itself."""
    if isinstance(value, str):
        return int(value) if _WHOLE_NUMBER.fullmatch(value) else value
    if isinstance(value, bool) or (isinstance(value, float) and value.is_integer()):
        return int(value)
    return value


def _shown(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False, default=repr)
    return text if len(text) <= 40 else f"{text[:37]}..."


def _check_word(what: str, value: object, word_bits: int) -> None:
    if not isinstance(value, int) or not 0 <= value < 2**word_bits:
        allowed = "0 or 1" if word_bits == 1 else f"from 0 to {2**word_bits - 1}"
        raise InputError(f"{what} must be {allowed}, not {_shown(value)}")


_DIGIT_VALUES = bytes.maketrans(b"01", b"\0\1")


def _parse_bits(given: object, word_bits: int) -> bytes:
    bits = None
    if isinstance(given, str) and word_bits == 1:
        digits = given.encode(errors="replace").translate(None, b" ,")
        if not digits.translate(None, b"01"):
            bits = digits.translate(_DIGIT_VALUES)
        else:
            given = list(_SEPARATORS.sub("", given))
    elif isinstance(given, str):
        given = _SEPARATORS.sub(" ", given).split()
        if any(len(word) > 1 and word[0] == "0" for word in given):
            raise InputError(f"with word_bits {word_bits}, bits must be a list of integers")
    elif not isinstance(given, list | tuple):
        raise InputError(f'bits must be text in quotes, as "0110", or a list, not {_shown(given)}')
    if bits is None:
        bits = _parse_words(given, word_bits)
    if not 1 <= len(bits) <= MAX_LENGTH:
        raise InputError(f"an instance has 1 to {MAX_LENGTH:,} bits, not {len(bits):,}")
    return bits


def _parse_words(given: Sequence[object], word_bits: int) -> bytes:
    try:
        words = bytes(cast(Sequence[int], given))
        if not words.translate(None, bytes(range(2**word_bits))):
            return words
    except (TypeError, ValueError):
        pass  # some word is spelt another way, or wrong: the loop below says which
    values = [_whole(word) for word in given]
    for position, value in enumerate(values, 1):
        _check_word(f"{'bit' if word_bits == 1 else 'word'} {position}", value, word_bits)
    return bytes(cast(list[int], values))


def _parse_checkpoints(given: object, length: int, word_bits: int) -> list[tuple[int, int]]:
    if isinstance(given, dict):
        given = given.pairs if isinstance(given, RepeatedKeys) else list(given.items())
    elif given is None:
        given = []
    elif not isinstance(given, list | tuple):
        raise InputError(f"checkpoints must be a list of [position, value], not {_shown(given)}")
    checkpoints = set()
    values = 2**word_bits
    for pair in (pair for pair in given if pair is not None):
        if isinstance(pair, dict) and {"position", "value"} <= pair.keys():
            position = pair["position"]
            value = pair["value"]
        elif isinstance(pair, (list, tuple)) and len(pair) == 2:
            position, value = pair
        else:
            raise InputError(f"a checkpoint must be [position, value], not {_shown(pair)}")
        if value is None:  # pandas gives every row all the columns' keys
            continue
        if not (type(position) is type(value) is int and 0 <= value < values):
            position = _whole(position)
            value = _whole(value)
            _check_word(f"the value of the checkpoint at {_shown(position)}", value, word_bits)
        if type(position) is not int or not 1 <= position <= length:
            raise InputError(
                f"checkpoint position {_shown(position)} is not from 1 to {length}: positions "
                "count from 1, as the number of operators applied"
            )
        checkpoints.add((position, value))
    return sorted(checkpoints)


def collate(records: Sequence[Record], device: torch.device) -> Instances:
    found: list[Instance] = [record.data for record in records]
    counts = np.array([len(one.constraints) - 1 for one in found], np.int32)
    width = max(len(one.bits) for one in found)
    bits = bytearray().join(one.bits.ljust(width, b"\0") for one in found)
    # Clamping the column repeats the target to the end of each row.
    columns = np.minimum(np.arange(counts.max() + 1), counts[:, None])
    firsts = np.cumsum(counts + 1) - (counts + 1)
    constraints = np.concatenate([one.constraints for one in found])[firsts[:, None] + columns]
    return Instances(
        bits=torch.frombuffer(bits, dtype=torch.uint8).view(len(found), width).to(device),
        positions=torch.from_numpy(constraints[..., 0].copy()).to(device),
        values=torch.from_numpy(constraints[..., 1].astype(np.uint8)).to(device),
        checkpoint_counts=torch.from_numpy(counts).to(device),
        word_bits=found[0].word_bits,
    )


def instance_lines(instances: Instances) -> Iterator[dict[str, object]]:
    """Each instance as a line of a file, less its id."""
    words = instances.bits.cpu().numpy()
    counts = instances.checkpoint_counts.tolist()
    constraints = torch.stack([instances.positions, instances.values], -1).cpu().numpy()
    for row, count in enumerate(counts):
        *checkpoints, (length, target) = constraints[row, : count + 1].tolist()
        bits = words[row, :length]
        rest = {"target": target, "checkpoints": checkpoints}
        if instances.word_bits == 1:
            yield {"bits": (bits + ord("0")).tobytes().decode(), **rest}
        else:
            yield {"bits": bits.tolist(), **rest, "word_bits": instances.word_bits}


def format_ops(ops: NDArray[np.uint8]) -> str:
    return _OPERATOR_WORDS.take(ops).tobytes()[:-1].decode()


def parse_ops(given: object) -> NDArray[np.uint8]:
    if isinstance(given, list | tuple) and all(isinstance(word, str) for word in given):
        given = " ".join(given)
    if not isinstance(given, str):
        raise InputError(f"ops must be the words XOR and NOP, or null, not {_shown(given)}")
    text = given.upper().encode(errors="replace") + b" "
    if len(text) % 4 == 0:  # the form that this project writes needs no splitting
        packed = np.frombuffer(text, np.uint32)
        is_xor = packed == _OPERATOR_WORDS[1]
        if (is_xor | (packed == _OPERATOR_WORDS[0])).all():
            return np.asarray(is_xor, np.uint8)
    words = given.replace(",", " ").split()
    for position, word in enumerate(words, 1):
        if word.upper() not in ("XOR", "NOP"):
            raise InputError(f"operator {position} must be XOR or NOP, not {_shown(word)}")
    return np.array([word.upper() == "XOR" for word in words], np.uint8)


def answer_lines(
    instances: Instances, answers: Answers, verdicts: Verdicts
) -> Iterator[dict[str, object]]:
    """Each answer as a line of a file, less its id. An unsolved one has a `reason`."""
    ops = answers.ops.cpu().numpy()
    lengths = instances.lengths.tolist()
    flags = torch.stack([verdicts.solved, verdicts.satisfiable, verdicts.attempted], 1).tolist()
    culprits = _describe(instances, verdicts.culprit)
    for row, ((solved, satisfiable, attempted), culprit) in enumerate(
        zip(flags, culprits, strict=True)
    ):
        if not satisfiable:
            yield {"ops": None, "status": "unsatisfiable", "reason": f"nothing can meet {culprit}"}
        elif not attempted:
            yield {"ops": None, "status": "gave_up"}
        elif solved:
            yield {"ops": format_ops(ops[row, : lengths[row]]), "status": "solved"}
        else:
            text = format_ops(ops[row, : lengths[row]])
            yield {"ops": text, "status": "wrong", "reason": f"violates {culprit}"}


def answer_text(
    ids: Sequence[str | int], instances: Instances, answers: Answers, verdicts: Verdicts
) -> Iterator[bytes | memoryview]:
    """`answer_lines` as bytes. The device spells the operators, and Python never copies them."""
    words = torch.from_numpy(_OPERATOR_WORDS.view(np.int32).copy()).to(instances.device)
    at_once = max(1, _SPELLED // instances.width)
    for first in range(0, len(instances), at_once):
        rows = slice(first, first + at_once)
        own_answers, own_verdicts = map_tensors(lambda x, rows=rows: x[rows], (answers, verdicts))
        if not own_verdicts.solved.all():
            lines = answer_lines(instances[rows], own_answers, own_verdicts)
            yield from (
                json_line({"id": name, **line}) for name, line in zip(ids[rows], lines, strict=True)
            )
            continue
        spelled = (
            words.index_select(0, own_answers.ops.flatten().int()).cpu().numpy().view(np.uint8).data
        )
        for row, (name, length) in enumerate(
            zip(ids[rows], instances.lengths[rows].tolist(), strict=True)
        ):
            start = 4 * row * instances.width
            yield b'{"id": %s, "ops": "' % json.dumps(name).encode()
            yield spelled[start : start + 4 * length - 1]
            yield b'", "status": "solved"}\n'


def _describe(instances: Instances, column: torch.Tensor) -> Iterator[str]:
    positions = instances.positions.gather(1, column[:, None])[:, 0].tolist()
    values = instances.values.gather(1, column[:, None])[:, 0].tolist()
    is_checkpoint = (column < instances.checkpoint_counts).tolist()
    for position, value, checkpoint in zip(positions, values, is_checkpoint, strict=True):
        kind = "checkpoint" if checkpoint else "target"
        yield f"the {kind} at position {position}, which requires {value}"
