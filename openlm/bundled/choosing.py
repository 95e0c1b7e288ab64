"""python -m openlm.bundled.choosing [RUNS]: give the bundled policies for programs their chooser.

It learns from that many runs of ten seconds, on generated programs of every family.
"""

import sys
from dataclasses import replace
from typing import cast

import numpy as np
import torch

from openlm.core.problem import Record
from openlm.experiment.setup import Setup
from openlm.experiment.tune_choosing import learn_to_choose, with_chooser
from openlm.networks.additive import Additive
from openlm.networks.choosing import Choosing
from openlm.problems.mixed.binary_request import BinaryRequest
from openlm.problems.mixed.families import FAMILIES
from openlm.problems.mixed.request import Request
from openlm.problems.programs import families as binary
from openlm.problems.programs.encoding import encode
from openlm.rollout import PolicySolver
from openlm.runs import ckpt, finding
from openlm.tasks.mip.task import MixedPrograms

SECONDS = 10
VARIABLES = 2_000, 20_000
# Rosters and networks are the most like real models, and count more than once.
NAMES = [*FAMILIES, "maxsat", "roster", "roster", "network"]


def generated(number: int) -> Record:
    rng, name = np.random.default_rng(number), NAMES[number % len(NAMES)]
    variables = round(np.exp(rng.uniform(*np.log(VARIABLES))))
    if name in FAMILIES:
        request = Request(FAMILIES[name](rng, variables))
    else:
        program = binary.FAMILIES[name](rng, variables)
        request = BinaryRequest.of(program, encode(program))
    return Record(name, request.size, request)


def main(runs: int = 102) -> None:
    torch.set_num_threads(1)
    paths = [finding.locate("bundled", x) for x in ("binary_program", "binary_program_covering")]
    setup = Setup(MixedPrograms(), PolicySolver(), None, torch.device("cpu"), sample=True)
    setup = setup.with_bundled(paths[0])
    untrained = Choosing(*setup.task.network_shape)
    learner = replace(setup, network=untrained)
    learn_to_choose(setup.for_instance, learner, list(map(generated, range(runs))), SECONDS, print)
    for path in paths:
        trained, recipe = ckpt.load(path), ckpt.read(path)[ckpt.KEY]["recipe"]
        network = with_chooser(setup, cast(Additive, trained.network))
        network.chooser.copy_(untrained.chooser)
        ckpt.save(path, ckpt.TrainedPolicy(trained.task, network), recipe)


if __name__ == "__main__":
    torch.manual_seed(0)
    main(*map(int, sys.argv[1:]))
