"""`openlm solve`: answer a file's instances with a trained policy."""

import sys
from argparse import Namespace
from collections import Counter

from openlm.errors import check_int
from openlm.rollout import rollout
from openlm.runs import ckpt, devices
from openlm.runs.atomic import json_line
from openlm.tasks.sets import StoredSet, read_records
from openlm.tasks.solver import Context


def main(args: Namespace) -> int:
    check_int("--seed", args.seed, 0)
    trained = ckpt.load(ckpt.locate(args.ckpt, "openxor"))
    task, device = trained.task, devices.single_device()
    instances = StoredSet(task, read_records(task, args.file, for_policy=True), args.seed)
    context = Context(task, trained.network.to(device))
    statuses: Counter[str] = Counter()
    for batch in instances.batches(device):
        answers = rollout(context, batch.instances, batch.noise)
        lines = task.predictions(batch.instances, answers, task.verify(batch.instances, answers))
        for name, line in zip(batch.ids, lines, strict=True):
            sys.stdout.buffer.write(json_line({"id": name, **line}))
            statuses[line["status"]] += 1
    sys.stdout.flush()
    print(", ".join(f"{count} {status}" for status, count in statuses.items()), file=sys.stderr)
    return 0 if statuses["solved"] == len(instances) else 1
