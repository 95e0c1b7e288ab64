"""`openlm verify`: judge a file of answers against a file of OpenXOR instances."""

import json
import sys
from argparse import Namespace

from openlm.evaluation.sets import StoredSet
from openlm.files import formats
from openlm.files.sources import Input
from openlm.problems.reading import check_format, read_records
from openlm.tasks.openxor.grading import grade, read_answers
from openlm.tasks.openxor.replies import read_reply
from openlm.tasks.openxor.task import OpenXOR


def main(args: Namespace) -> int:
    task = OpenXOR()
    instances = StoredSet(task, read_records(task, args.instances, for_policy=False))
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
