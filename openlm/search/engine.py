"""Running a batch of searches in a kernel: on a GPU where they are many, and else on the CPU."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from openlm.core.errors import InputError
from openlm.core.network import Policy
from openlm.core.noise import Noise
from openlm.core.observation import Observation
from openlm.cuda import paths
from openlm.kernels.named_features import FeatureSet
from openlm.kernels.nogoods import layout, searches
from openlm.kernels.nogoods.indexed import IndexedProblems, SearchOptions
from openlm.kernels.nogoods.indexing import Nogoods, index
from openlm.kernels.nogoods.layout import BEST, STEPS, VIOLATED, Kind, Tape
from openlm.kernels.nogoods.searches import Plan
from openlm.kernels.weights import KernelWeights
from openlm.search import gpu, policy_table, weights
from openlm.search.nogood_wave import Wave
from openlm.search.problems import EngineAnswers, NogoodBatch
from openlm.search.rules import Rule

_CPU_WAVE = 2**28  # bytes of state, past which searches wait for their turn
MOST_CHOICES = 2**24  # on a tape: several gigabytes, with the activations that training keeps

Policies = Sequence[Policy] | Rule


def search(
    problems: NogoodBatch, options: SearchOptions, policies: Policies, noise: Noise
) -> EngineAnswers:
    """Run one local search for each row in a kernel, with the moves that `reference.py` makes.

    Several `policies` divide the rows equally among them.
    """
    plan = _plan(problems, options, policies)
    return _search(problems, plan, _settings(problems, options, plan, noise))[0]


def search_and_record(
    problems: NogoodBatch, options: SearchOptions, network: Policy, noise: Noise
) -> tuple[EngineAnswers, Observation, Tensor]:
    """Also every decision's observation and choice, row after row.

    The search runs twice, so that the tape is only as long as the steps that were made.
    """
    plan = _plan(problems, options, [network])
    on_gpu = _suits_gpu(problems, plan)
    settings = _settings(problems, options, plan, noise)
    steps = _search(problems, plan, settings, on_gpu)[0].steps.numpy().copy()
    most = options.most_choices(problems.indexed)
    if int(steps.sum()) * most > MOST_CHOICES:
        raise InputError(
            f"a training step keeps at most {MOST_CHOICES:,} choices (flips x the most moves of "
            f"a step, here {most:,}): lower data.batch_size, objective.tries or task.train_flips, "
            "or use objective=es, which keeps none"
        )
    # With these limits, no search can write past its part of the tape.
    settings |= {"limits": steps, "tape_offsets": steps.cumsum() - steps}
    answers, tape = _search(problems, plan, settings, on_gpu, int(steps.sum()))
    seen, sizes, chosen = (x.to(problems.device) for x in tape)
    if plan.named is not None:
        seen = policy_table.inputs_at(plan.named, seen[..., 0].long())
    available = torch.arange(most, device=problems.device) < sizes[:, None]
    return answers, Observation(seen, available), chosen


def _plan(problems: NogoodBatch, options: SearchOptions, policies: Policies) -> Plan:
    indexed = problems.indexed
    if not isinstance(policies, Rule):
        return Plan.of(
            indexed, options, weights.for_nogoods(options.features, policies, problems.device)
        )
    rule, none = policies, np.zeros((1, 0, 1, 1), np.float32)
    by_count = rule.table(indexed.most_occurrences + 1).numpy()
    no_network = KernelWeights(none.reshape(1, 0), none, by_count, none)
    plan = Plan.of(indexed, SearchOptions((), (), stay=rule.stays), no_network)
    policy = plan.policy._replace(
        kind=int(rule.kind),
        noise=float(rule.noise),
        walk=float(rule.walk),
        max_inc=int(rule.max_inc),
        flat=float(rule.flat),
    )
    return plan._replace(policy=policy)


def _settings(
    problems: NogoodBatch, options: SearchOptions, plan: Plan, noise: Noise
) -> dict[str, NDArray]:
    rows = len(problems)
    own = searches.row_settings(options, problems.problem.cpu().numpy(), noise.keys.cpu().numpy())
    return own | {"network": np.arange(rows) * len(plan.policy.packed_weights) // rows}


def _search(
    problems: NogoodBatch,
    plan: Plan,
    settings: dict[str, NDArray],
    on_gpu: bool | None = None,
    decisions: int = 0,
) -> tuple[EngineAnswers, Tape[Tensor]]:
    """Unless `on_gpu` settles it, the last few searches of a GPU's wave finish on the CPU."""
    may_finish_on_cpu = on_gpu is None
    on_gpu = _suits_gpu(problems, plan) if on_gpu is None else on_gpu
    device = problems.device if on_gpu else torch.device("cpu")
    blank = plan.blank_tape(decisions)
    tape = Tape(*(torch.from_numpy(x).to(device) for x in blank))
    room = torch.cuda.mem_get_info(device)[0] // 2 if device.type == "cuda" else _CPU_WAVE
    at_once = max(torch.get_num_threads(), room // layout.bytes_per_search(plan.indexed))
    at_once = at_once if problems.budget is None else len(problems)  # a race is one wave

    def wave(rows: slice) -> tuple[NDArray, NDArray]:
        own = {name: x[rows].copy() for name, x in settings.items()}
        if on_gpu:
            return Wave(problems[rows], plan, own, tape).run(may_finish_on_cpu)
        states = searches.begin(plan, own)
        searches.run(plan, states, blank, problems.budget)
        return searches.best_values(states), states.counters

    waves = (wave(slice(first, first + at_once)) for first in range(0, len(problems), at_once))
    values, counters = (torch.from_numpy(np.concatenate(x)) for x in zip(*waves, strict=True))
    steps, best, last = counters[:, STEPS], counters[:, BEST], counters[:, VIOLATED]
    return EngineAnswers(problems.assignments(values), steps, best, last), tape


def _suits_gpu(problems: NogoodBatch, plan: Plan) -> bool:
    if plan.named is None and plan.policy.kind in (Kind.POLICY, Kind.PAWS):
        if paths.cuda_paths_apply(problems.device):
            paths.say_once(
                "The CUDA kernel has no PAWS and no real features, so the CPU cores search"
            )
        return False
    return gpu.takes(
        len(problems), problems.device, plan.named, partial(_kernels_agree, plan.named)
    )


def _kernels_agree(named: FeatureSet | None, device: torch.device) -> bool:
    """Whether the CUDA kernel makes the moves of the CPU's."""
    draws = Noise.of(0, "check", torch.arange(2)).uniform(2600).numpy()
    pairs = (draws[:, :240] * [[12], [3]]).astype(int).reshape(2, -1, 2)
    long = Nogoods(60, 2, (draws[0] * 60).astype(int).reshape(-1, 4), draws[1].reshape(-1, 4) < 0.5)
    indexed = IndexedProblems([index(Nogoods(12, 3, *pairs)), index(long)] * 2)
    problems = NogoodBatch(torch.arange(8, device=device) // 2, (), indexed)
    options = SearchOptions([70] * 4, [0, 0, 70, 70], named or 0, stay=True, picks=2)
    # With whole numbers, both devices compute the same logits.
    tried: list[Policies] = [[lambda levels: levels.cumsum(-1).sum(-1, keepdim=True) % 5]]
    if named is None:
        tried = [Rule(Kind.POLYNOMIAL, epsilon=0.9, exponent=2.06), Rule(Kind.METROPOLIS, eta=0.4)]
    for policies in tried:
        plan = _plan(problems, options, policies)
        settings = _settings(problems, options, plan, Noise.of(0, "check", torch.arange(8)))
        ours, theirs = (_search(problems, plan, settings, on_gpu)[0] for on_gpu in (True, False))
        compared = "assignment", "steps", "best", "last"
        if not all(torch.equal(getattr(ours, x), getattr(theirs, x)) for x in compared):
            return False
    return True
