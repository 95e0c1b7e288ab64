"""`openlm verify`: judge a file of answers against a file of instances."""

import json
import math
import sys
from argparse import Namespace
from typing import cast

from openlm.configuration.answering import built_in_class
from openlm.core.anytime import AnswerFiles, cost_as_text
from openlm.core.problem import Problem
from openlm.evaluation.sets import StoredSet
from openlm.files import formats
from openlm.files.sources import Input
from openlm.problems.detection import readers_of
from openlm.problems.programs.tolerance import TOLERANCE
from openlm.problems.reading import check_format, records_of
from openlm.tasks.openxor.grading import grade, read_answers
from openlm.tasks.openxor.replies import read_reply
from openlm.tasks.openxor.task import OpenXOR


def main(args: Namespace) -> int:
    with Input(args.instances) as instances:
        names = readers_of(instances.only()) if len(instances.sources) == 1 else set()
        for kind in map(built_in_class, names):
            if issubclass(kind, AnswerFiles):
                return _verify_one(kind(), instances, args)
        return _verify_openxor(instances, args)


def _verify_one(task: Problem, instances: Input, args: Namespace) -> int:
    """An answer that states another cost than it has is not valid."""
    (record,) = records_of(task, instances, for_policy=False)
    with Input(args.answers) as given:
        answer = cast(AnswerFiles, task).read_answer(given.only())
    fault, cost = cast(AnswerFiles, task).judge(record, answer)
    stated = answer.get("cost")
    if cost is not None and stated is not None:
        is_true = stated == cost
        if isinstance(stated, float):  # which its writer may have rounded
            is_true = math.isclose(stated, cost, rel_tol=TOLERANCE, abs_tol=TOLERANCE)
        fault = None if is_true else f"it states a cost of {stated}, but has {cost_as_text(cost)}"
    if args.json:
        line = {"id": record.id, "valid": not fault, "reason": fault, "cost": cost}
        print(json.dumps(line, default=float))
    else:
        print(f"invalid: {fault}" if fault or cost is None else f"valid: cost {cost_as_text(cost)}")
    return int(bool(fault))


def _verify_openxor(given_instances: Input, args: Namespace) -> int:
    task = OpenXOR()
    instances = StoredSet(task, records_of(task, given_instances, for_policy=False))
    with Input(args.answers) as given:
        check_format(given.only(), (formats.JSON,), "openlm verify", trust_name=True)
        answers = read_answers(given.only(), instances, read_reply)
    valid = 0
    for mark in grade(instances, answers):
        valid += mark.valid
        if args.json:
            print(json.dumps(vars(mark)))
        elif not mark.valid:
            name = str(mark.id)
            print(f"{name if name.isprintable() else json.dumps(name)}: invalid: {mark.reason}")
    print(f"{valid} of {len(instances)} valid", file=sys.stderr if args.json else sys.stdout)
    return 0 if valid == len(instances) else 1
