"""Matching a file of answers to a `StoredSet` of instances, and marking each."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from openlm.core.errors import InputError
from openlm.files.jsonlines import located, read_objects
from openlm.files.sources import Source
from openlm.tasks.openxor import files
from openlm.tasks.openxor.instances import Answers, Instances
from openlm.tasks.openxor.verifier import verify


@dataclass(frozen=True)
class Submission:
    """An answer as it was given: operators, or the kind of thing that stands in their place."""

    packed_ops: NDArray[np.uint8] | None = None  # eight to a byte; only of the right length
    kind: str = "attempt"
    problem: str = ""

    @classmethod
    def of_ops(cls, ops: NDArray[np.uint8], length: int) -> "Submission":
        if len(ops) != length:
            return cls(None, "format", f"has {len(ops):,} operators for {length:,} bits")
        return cls(np.packbits(ops))


@dataclass(frozen=True)
class Mark:
    id: str | int
    valid: bool
    kind: str
    reason: str | None
    checkpoint_share: float | None  # of an attempt
    target_met: bool | None


ReplyReader = Callable[[str, bool, int], Submission]  # the text, whether it was cut off, and n

_MISSING = Submission(None, "missing", "has no answer")


def read_answers(source: Source, instances: Any, read_reply: ReplyReader) -> list[Submission]:
    """Each instance's answer: matched by id, or by order where answers have none."""
    waiting: dict[str, deque[int]] = defaultdict(deque)
    lengths = []
    for number in range(len(instances)):
        record = instances.record(number)
        waiting[str(record.id)].append(number)
        lengths.append(len(record.data.bits))
    answers = [_MISSING] * len(instances)
    for order, (line, raw) in enumerate(read_objects(source, "answers")):
        with located(source, line):
            fields = files.known_fields(raw, ("id", "ops", "status", "reply", "finish_reason"))
            name = files.parse_id(fields)
            number = order
            if name is not None:
                if str(name) not in waiting:
                    raise InputError(f"no instance has the id {name!r}")
                if not waiting[str(name)]:
                    raise InputError(f"instance {name!r} has been answered already")
                number = waiting[str(name)].popleft()
            elif order >= len(answers):
                raise InputError(f"there are more answers than the {len(answers)} instances")
            if answers[number] is not _MISSING:
                raise InputError("two answers are for one instance: give every answer an id")
            answers[number] = _parse_answer(fields, lengths[number], read_reply)
    return answers


def _parse_answer(fields: dict[str, object], length: int, read_reply: ReplyReader) -> Submission:
    if fields.get("ops") is None and fields.get("reply") is not None:
        fields.pop("ops", None)  # pandas gives every row all the columns' keys
    if "ops" not in fields:
        if "reply" not in fields:
            raise InputError('the field "ops" is missing (or "reply", for a model\'s free text)')
        if not isinstance(fields["reply"], str | None):
            raise InputError("reply must be text, or null")
        return read_reply(fields["reply"] or "", fields.get("finish_reason") == "length", length)
    if fields["ops"] is not None:
        return Submission.of_ops(files.parse_ops(fields["ops"]), length)
    if str(fields.get("status")).strip().lower() == "unsatisfiable":
        return Submission(None, "unsatisfiable_claim", "claims that the instance is unsatisfiable")
    return Submission(None, "refusal", "makes no attempt")


def as_answers(instances: Instances, given: list[Submission]) -> Answers:
    ops = np.zeros((len(instances), instances.width), np.uint8)
    for row, answer in enumerate(given):
        if answer.packed_ops is not None:
            ops[row] = np.unpackbits(answer.packed_ops, count=instances.width)
    attempted = torch.tensor([answer.packed_ops is not None for answer in given])
    return Answers(torch.from_numpy(ops).to(instances.device), attempted.to(instances.device))


def grade(instances: Any, answers: list[Submission]) -> Iterator[Mark]:
    """Valid means a sequence that meets every constraint, or a true claim that none does."""
    for numbers in instances.split(range(len(instances))):
        batch = instances.batch(numbers)
        given = answers[numbers.start : numbers.stop]
        candidates = as_answers(batch.instances, given)
        verdicts = verify(batch.instances, candidates)
        rows = zip(
            batch.ids,
            given,
            files.answer_lines(batch.instances, candidates, verdicts),
            verdicts.checkpoint_share.tolist(),
            verdicts.target_met.tolist(),
            strict=True,
        )
        for name, answer, line, share, target_met in rows:
            status = line["status"]
            attempt = answer.packed_ops is not None
            rightly_claimed = status == "unsatisfiable" and answer.kind == "unsatisfiable_claim"
            reason = str(line["reason"]) if "reason" in line else answer.problem or None
            if status == "unsatisfiable":
                reason = f"the instance is unsatisfiable: {reason}"
            elif answer.kind == "unsatisfiable_claim":
                reason = f"{reason}, but it has a solution"
            scores = (share, target_met) if attempt else (None, None)
            yield Mark(name, status == "solved" or rightly_claimed, answer.kind, reason, *scores)
