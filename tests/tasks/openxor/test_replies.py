import json
from pathlib import Path

import numpy as np
import pytest

from openlm.core.abilities import Reply
from openlm.tasks.openxor.files import parse_ops
from openlm.tasks.openxor.prompt import write_prompt
from openlm.tasks.openxor.replies import classify
from tests.helpers import FIGURE_1, FIGURE_1_OPS, is_solution, read_lines, write_lines

OPS = FIGURE_1_OPS
WORDS = OPS.split()
DRAFT = "NOP NOP NOP NOP NOP NOP NOP"
COMMAS = ", ".join(WORDS)


def items(form):
    return "\n".join(form.format(n=n, op=op) for n, op in enumerate(WORDS, 1))


ANSWERS = [
    f"Operations: {OPS}\nThe last operation is XOR.",
    f"Operations: {OPS}\nThe first two operations are XOR XOR, which meet the checkpoint.",
    f"Operations: {OPS}\nThe operations:\n- XOR: flips it\n- NOP: does nothing",
    OPS,
    OPS.lower() + ".",
    f"Operations: {OPS}",
    f"operations:\r\n\r\n{OPS}\r\n",
    f"**Operations:** {OPS}",
    f"**Operations**: **{OPS}**",
    f"__{OPS}__",
    f"### Final Answer\n\n`{OPS}`",
    f"Here you go.\n```text\n{OPS}\n```\nI hope that helps.",
    f"```\nOperations: {OPS}\n```",
    f"```{OPS}```",
    f"Operations: [{COMMAS}]",
    f"Operations: {','.join(WORDS)}",
    f"Operations: {json.dumps(WORDS)}",
    f"```json\n{json.dumps({'operations': WORDS}, indent=2)}\n```",
    f"The answer is {', '.join(WORDS[:-1])} and XOR.",
    f"So I would use {OPS}.",
    "\\[ \\boxed{" + ",\\ ".join(f"\\text{{{op}}}" for op in WORDS) + "} \\]",
    f"<answer>{OPS}</answer>",
    f"Operations: {' -> '.join(WORDS)}",
    items("{n}. {op}"),
    items("- **{op}**"),
    items("* {op}"),
    "Operations:\n" + items("Step {n}: {op}"),
    "Operations:\n" + items("{n}. {op} (the accumulator is then 0 XOR 1)"),
    "Operations: XOR XOR NOP\nNOP XOR\nNOP XOR",
    f"Bit 2 needs XOR, as 0 XOR 1 = 1; then NOP keeps it.\n\nOperations: {OPS}",
    f"Step 1: XOR\nStep 2: NOP\nOperations: {OPS}\nXOR flips the accumulator at bit 2.",
    f"Operations: {OPS}. This uses XOR, NOP and nothing else.",
    f"Operations: {OPS} (7 operations)",
    f"Operations: {OPS}\n\nCheck, the first four:\nXOR XOR NOP NOP",
    f"Operations: {DRAFT}\nWait, that misses the checkpoint.\nOperations: {OPS}",
    f"Operations: {DRAFT}\nNo, that is wrong. Corrected:\n```\n{OPS}\n```",
    f"<think>Operations: {DRAFT}\nIt may be unsatisfiable.</think>\n{OPS}",
    f"Operations: {DRAFT}</think>{OPS}",
    f"<|channel|>analysis<|message|>{DRAFT}<|end|><|channel|>final<|message|>{OPS}<|return|>",
    f"I'm sorry, I cannot be sure that it isn't unsatisfiable.\nOperations: {OPS}",
]


@pytest.mark.parametrize("text", ANSWERS)
def test_the_final_answer_is_found(text):
    given = classify(Reply(text), 7)
    assert given.kind == "attempt"
    assert np.unpackbits(given.packed_ops, count=7).tolist() == parse_ops(OPS).tolist()


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        (Reply(""), "format"),
        (
            Reply("The operations are XOR and NOP. There is no valid solution."),
            "unsatisfiable_claim",
        ),
        (Reply("Allowed operations: XOR and NOP. I cannot solve this."), "refusal"),
        (Reply("Operations: XOR, NOP\nI cannot solve this."), "refusal"),
        (Reply("I cannot be sure.\nOperations: XOR NOP"), "format"),
        (Reply("The accumulator ends at 1."), "format"),
        (Reply(f"Operations: {OPS} NOP"), "format"),
        (Reply(f"Operations: {OPS[:-4]}"), "format"),
        (Reply(f"Operations: {OPS} AND NOP"), "format"),
        (Reply(f"Operations: {OPS} ..."), "format"),
        (Reply(f"Operations: {OPS} FLIP"), "format"),
        (Reply(f"Operations: {OPS}\nOr rather:\nOperations: XOR NOP"), "format"),
        (Reply(f"<think>Operations: {OPS}</think>"), "format"),
        (Reply("Use XOR, then XOR, then NOP, then NOP, then XOR, then NOP, then XOR."), "format"),
        (Reply("This is not unsatisfiable, so there is an answer."), "format"),
        (Reply("", cut_off=True), "length"),
        (Reply("Operations: XOR XOR NO", cut_off=True), "length"),
        (Reply(f"Let me try\n{OPS}\nand check", cut_off=True), "length"),
        (Reply("I cannot see a solution yet, perhaps it is unsatisfiable", cut_off=True), "length"),
        (Reply(f"<think>Operations: {OPS}"), "length"),
        (Reply(f"Operations: {OPS}\nTo explain, first", cut_off=True), "attempt"),
        (Reply("", refused=True), "refusal"),
        (Reply("I\u2019m sorry, but I can\u2019t help with that."), "refusal"),
        (
            Reply("I apologize, but this needs a search. I cannot provide a valid solution."),
            "refusal",
        ),
        (Reply("It is infeasible to compute this by hand; write a program."), "refusal"),
        (Reply("I am unable to tell whether it is unsatisfiable."), "refusal"),
        (
            Reply("These conflict, therefore this problem is **unsatisfiable**."),
            "unsatisfiable_claim",
        ),
        (Reply("I'm sorry, but there is no valid solution."), "unsatisfiable_claim"),
        (Reply("No sequence of operations can meet both checkpoints."), "unsatisfiable_claim"),
        (Reply(f"Try:\n{DRAFT}\nThat fails too. So no solution exists."), "unsatisfiable_claim"),
    ],
)
def test_each_reply_has_one_kind(reply, kind):
    assert classify(reply, 7).kind == kind


def test_one_operator_and_very_many():
    assert classify(Reply("xor"), 1).kind == "attempt"
    assert classify(Reply("Operations: " + "XOR, " * 100_000), 100_000).kind == "attempt"
    assert classify(Reply("1: " * 30_000 + "- " * 30_000 + "x"), 7).kind == "format"


@pytest.mark.parametrize("word_bits", [1, 3, 8])
def test_the_prompts_examples_are_solved(word_bits):
    prompt = write_prompt(FIGURE_1 | {"word_bits": word_bits})
    blocks = [block.splitlines() for block in prompt.split("\n\n") if block.startswith("Length")]
    *examples, task = ([line.partition(": ")[2] for line in block] for block in blocks)
    assert task == ["7", "0 1 1 1 1 0 1", "position 4 = 1", "1"]
    assert 3 <= len(examples) <= 5
    for _, bits, checkpoints, target, ops in examples:
        pairs = [[int(n) for n in one.split()[1::2]] for one in checkpoints.split(", ")]
        line = {"bits": bits.split(), "checkpoints": pairs, "target": int(target)}
        assert is_solution(line, parse_ops(ops))


def test_prompts_out_and_free_text_in(openlm):
    Path("mine.txt").write_bytes(
        '\ufeff{bits}|{checkpoints}|{target}\r\n{"a": 1} \\boxed{x}'.encode()
    )
    generate = ["generate", "--length=3", "--density=0", "--count=2", "--prompts", "-o", "in.jsonl"]
    openlm(*generate, "--template=mine.txt").ok()
    first = read_lines("in.jsonl")[0]
    assert (
        first["prompt"]
        == f'{" ".join(first["bits"])}|none|{first["target"]}\n{{"a": 1}} \\boxed{{x}}'
    )

    right = openlm("solve", "in.jsonl").ok().lines[0]["ops"]
    write_lines(
        "out.jsonl", {"reply": f"So:\n**{right}**"}, {"reply": None, "finish_reason": "length"}
    )
    result = openlm("verify", "in.jsonl", "out.jsonl", "--json")
    assert result.code == 1
    assert [(one["valid"], one["kind"]) for one in result.lines] == [
        (True, "attempt"),
        (False, "length"),
    ]

    for template, message in (("{task} {bitz}", "{bitz}"), ("{bits}", "{target}")):
        Path("mine.txt").write_text(template)
        openlm(*generate, "--template=mine.txt").refused("mine.txt", message)
