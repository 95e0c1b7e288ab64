"""`openlm certify`: prove a policy right at every length, or show where it is wrong."""

import sys
from argparse import Namespace

from openlm.core.atomic import json_line, replacing
from openlm.core.building import locate
from openlm.core.errors import InputError
from openlm.core.network import takes
from openlm.core.overrides import STEP_METHODS, overridden_after
from openlm.evaluation.sets import CPU
from openlm.rollout.loop import to_logits
from openlm.runs import ckpt, finding, outputs
from openlm.tasks.openxor.prover import prove
from openlm.tasks.openxor.task import OpenXOR


def main(args: Namespace) -> int:
    for module in args.imports:
        locate(module)
    path = finding.locate(args.ckpt, OpenXOR.name)
    trained = ckpt.load(path)
    if not isinstance(trained.task, OpenXOR):
        raise InputError(f"a policy for task={trained.task.name} cannot be decided: only OpenXOR's")
    if takes(trained.network, "memory"):
        raise InputError("this policy cannot be decided: its network has a memory")
    if trained.task.raw:
        raise InputError("this policy cannot be decided: it sees the whole instance")
    if skipped := overridden_after(trained.task, "certify", STEP_METHODS):
        raise InputError(f"this policy cannot be decided: its task has its own {skipped[0]}")
    if args.output is not None:
        outputs.check_named(args.output, [path])
    certificate = prove(trained.task.observer, to_logits(trained.network), CPU)
    if (instance := certificate.counterexample) is None:
        print("Proved: the greedy policy solves every satisfiable instance, of any length.")
        print(
            f"It is right in all {certificate.situations:,} reachable situations, where its two "
            f"logits differ by at least {certificate.margin:.2g}."
        )
        return 0
    verdict = (
        f"Refuted: the greedy policy fails a satisfiable instance of length {len(instance['bits'])}"
    )
    if args.output is None:
        print(f"{verdict}:", file=sys.stderr)
        sys.stdout.buffer.write(json_line(instance))
    else:
        with replacing(args.output) as file:
            file.write(json_line(instance))
        print(f"{verdict}, written to {args.output}.")
    return 1
