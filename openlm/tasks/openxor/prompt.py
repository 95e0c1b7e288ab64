"""An instance as a prompt, with the parts of the paper's Appendix C."""

import re
from functools import cache
from pathlib import Path
from typing import Any

import torch

from openlm.core.errors import InputError
from openlm.core.noise import Noise
from openlm.files.sources import read_text
from openlm.tasks.openxor.exact import solve_exactly
from openlm.tasks.openxor.files import format_ops, instance_lines
from openlm.tasks.openxor.generator import generate

TEMPLATE = """\
Choose one operation, XOR or NOP, for each number of an input sequence.

Rules
- An accumulator starts at 0, and the numbers are taken from left to right.
- XOR replaces the accumulator by its bitwise exclusive or with the current number.
- NOP leaves the accumulator as it is.
- Positions count from 1. "position p = v" is a checkpoint: the accumulator must equal v right \
after the p-th operation.
- After the last operation, the accumulator must equal the target.
- Any sequence that meets every checkpoint and the target is correct.

Result examples

{examples}

Your task

{task}

Answer format
End your reply with one line that starts with "Operations:", followed by exactly {length} \
operations, each XOR or NOP, separated by spaces.
"""

_TASK = "Length: {length}\nInput: {bits}\nCheckpoints: {checkpoints}\nTarget: {target}"
_PLACEHOLDER = re.compile(r"(?<![\\\w])\{([a-z_]+)\}")  # other braces, as in JSON, are just text
_FACTS = ("bits", "checkpoints", "target")
_NAMES = ("examples", "task", "length", "word_bits", *_FACTS)


def load_template(path: Path | None) -> str:
    if path is None:
        return TEMPLATE
    template = read_text(path)
    used = set(_PLACEHOLDER.findall(template))
    if unknown := sorted(used - set(_NAMES)):
        raise InputError(f"{path}: {{{unknown[0]}}} is not one of {', '.join(_NAMES)}")
    if "task" not in used and not used.issuperset(_FACTS):
        raise InputError(f"{path} must hold {{task}}, or {{bits}}, {{checkpoints}} and {{target}}")
    # Editors differ in the blanks that they leave, and a changed prompt misses the cache.
    return re.sub(r"[ \t]+$", "", template.rstrip(), flags=re.MULTILINE)


def write_prompt(instance: dict[str, object], template: str = TEMPLATE) -> str:
    """The prompt for a line of an instance file."""
    values = _facts(instance)
    values |= {"task": _TASK.format(**values), "examples": _examples(values["word_bits"])}
    return _PLACEHOLDER.sub(lambda match: str(values[match[1]]), template)


def _facts(instance: dict[str, Any]) -> dict[str, object]:
    checkpoints = (f"position {position} = {value}" for position, value in instance["checkpoints"])
    return {
        "length": len(instance["bits"]),
        "bits": " ".join(map(str, instance["bits"])),
        "checkpoints": ", ".join(checkpoints) or "none",
        "target": instance["target"],
        "word_bits": instance.get("word_bits", 1),
    }


@cache
def _examples(word_bits: int) -> str:
    """Four short instances from a split of their own, each of which needs XOR at least twice."""
    examples = []
    for length in (5, 6, 7, 9):
        noise = Noise.of(0, f"examples of length {length}", torch.arange(64))
        instances = generate(noise, length, 0.25, word_bits)
        ops = solve_exactly(instances).ops
        row = int((ops.sum(1) >= 2).nonzero()[0])
        task = _TASK.format(**_facts(list(instance_lines(instances))[row]))
        examples.append(f"{task}\nOperations: {format_ops(ops[row].numpy())}")
    return "\n\n".join(examples)
