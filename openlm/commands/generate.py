"""`openlm generate`: write OpenXOR instances."""

import sys
from argparse import Namespace
from contextlib import nullcontext

from openlm.core.atomic import json_line, replacing
from openlm.core.errors import InputError, check_int
from openlm.evaluation.sets import GeneratedSet
from openlm.runs import outputs
from openlm.tasks.openxor.files import instance_lines
from openlm.tasks.openxor.instances import MAX_WORD_BITS
from openlm.tasks.openxor.prompt import load_template, write_prompt
from openlm.tasks.openxor.task import OpenXOR


def main(args: Namespace) -> int:
    check_int("--word-bits", args.word_bits, 1, MAX_WORD_BITS)
    task = OpenXOR(word_bits=args.word_bits)
    task.check_size(args.length, args.density, "--")
    check_int("--count", args.count, 1)
    check_int("--seed", args.seed, 0, 2**256)
    if args.template is not None and not args.prompts:
        raise InputError("--template goes with --prompts")
    template = load_template(args.template)
    instances = GeneratedSet(task, args.seed, "test", args.length, args.density, args.count)
    to_stdout = args.output is None or str(args.output) == "-"
    if not to_stdout:
        outputs.check_named(args.output, [args.template])
    with nullcontext(sys.stdout.buffer) if to_stdout else replacing(args.output) as file:
        for batch in instances.batches():
            for name, line in zip(batch.ids, instance_lines(batch.instances), strict=True):
                prompt = {"prompt": write_prompt(line, template)} if args.prompts else {}
                file.write(json_line({"id": name, **line, **prompt}))
    return 0
