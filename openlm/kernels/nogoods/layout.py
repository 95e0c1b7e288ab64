"""What both kernels work on: the state of a wave of searches, and whatever chooses their moves.

A nogood's state is one int64. From the lowest bit: 20 bits count its literals that do not hold, 16
count its repairs, and 28 hold the sum of those literals, which names the literal if it is alone.
*Repairs* are a clause weight: 1 more each time that a move satisfies the nogood, and halved at
intervals.

`break_make` counts, for each literal, the nogoods in which all other literals hold. That is the
break count of a literal that does not hold, and the make count of one that does. The sum of those
nogoods' repairs is packed above it, from bit 20.

The violated nogoods are a bit set under a tree of running counts, so that the r-th is found in the
order of the problem, as the reference finds it.
"""

from collections.abc import Sequence
from typing import Generic, NamedTuple, cast

import torch
from torch import Tensor
from torch.nn.functional import pad

from openlm.core.network import Policy
from openlm.core.noise import Noise
from openlm.kernels.named_features import FeatureSet
from openlm.networks.mlp import MLP
from openlm.rollout.population import Population
from openlm.search import policy_table
from openlm.search.features import LOGS
from openlm.search.problems import ArrayT, IndexedProblems, NogoodBatch, SearchOptions
from openlm.search.rules import Kind, Rule

FAN = 32  # the counts in a node of the tree
BLOCK = 8  # the hidden units that are computed at once
STEPS, VIOLATED, BEST, BEST_STEP, SWEEP_TIME = range(5)
ROUNDS, RAISES, WEIGHTED = range(5, 8)  # PAWS's
LAST_MOVE, MOVED_AT, MOVE_COUNT, KEPT = range(4)
LEFT_AT, HELD = range(2)
REPAIR_SHIFT, LITERAL_SHIFT = 20, 36


class SearchStates(NamedTuple, Generic[ArrayT]):
    """All have rows first."""

    problem: ArrayT
    network: ArrayT
    limits: ArrayT
    progress_steps: ArrayT
    choice_keys: ArrayT
    pick_keys: ArrayT
    tape_offsets: ArrayT
    counters: ArrayT  # STEPS and the rest; -1 steps ask for a fresh start
    value: ArrayT  # int16 [rows, variables]
    history: ArrayT  # [rows, variables, 4]. KEPT is its value at BEST_STEP, if it has moved since
    times: ArrayT  # [rows, literals, 2]
    break_make: (
        ArrayT  # [rows, literals + 1]: the last takes the additions that a branch would skip
    )
    states: ArrayT  # [rows, nogoods]
    bit_set: ArrayT
    tree: ArrayT  # int32: in each node, the violated nogoods before each child
    weighted: ArrayT  # int32: PAWS's list of the nogoods whose weight is above 1

    def best_values(self) -> Tensor:
        states = cast("SearchStates[Tensor]", self)
        moved_since = states.history[..., LAST_MOVE] > states.counters[:, BEST_STEP, None]
        return torch.where(moved_since, states.history[..., KEPT].short(), states.value)


class KernelPolicy(NamedTuple, Generic[ArrayT]):
    """What chooses the moves, a network or a rule, in the form that a kernel reads."""

    kind: int
    feature_count: int
    stay: int
    picks: int
    table: ArrayT  # float32, by count: the features' logarithms, or `Rule.table`
    # float32 [networks, any]. With named features it is each network's table. Otherwise it is
    # blocks x (features + 2) x BLOCK numbers: the first layer, its bias, and the output layer.
    packed_weights: ArrayT
    hidden: ArrayT  # float32 [networks, further layers, width + 1, width]
    level_starts: ArrayT  # int64: where each level of the tree begins, from the lowest
    hints: ArrayT  # int32: each literal's, or none if no feature reads them
    noise: float = 0.0  # these four are those of `Rule`
    walk: float = 0.0
    max_inc: int = 0
    flat: float = 0.0


class Tape(NamedTuple, Generic[ArrayT]):
    """Where each decision is written, for training. Empty tensors record nothing."""

    features: ArrayT  # float32 [decisions, choices, features]; for a table, the entry's number
    sizes: ArrayT  # int64 [decisions]: the choices that there were
    chosen: ArrayT

    @staticmethod
    def blank(decisions: int, choices: int, features: int, device: torch.device) -> "Tape[Tensor]":
        counts = torch.zeros(decisions, dtype=torch.int64, device=device)
        return Tape(
            counts.new_zeros(decisions, choices, features, dtype=torch.float32),
            counts,
            counts.clone(),
        )


def level_starts(indexed: IndexedProblems) -> list[int]:
    """The last entry is the size of the tree."""
    starts = [0]
    entries = -(-indexed.most_nogoods // 64)
    while len(starts) == 1 or entries > 1:
        entries = -(-entries // FAN)
        starts.append(starts[-1] + entries * FAN)
    return starts


def bytes_per_search(indexed: IndexedProblems) -> int:
    return (
        13 * indexed.most_nogoods + 24 * indexed.most_literals + 64 * indexed.most_variables + 512
    )


def begin(
    problems: NogoodBatch,
    plan: SearchOptions,
    noise: Noise,
    network: Tensor,
    offsets: Tensor,
    keeps_weights: bool,
) -> SearchStates[Tensor]:
    """On the device of `noise`. It is used as the step loop and the reference use it."""
    indexed = problems.indexed
    device = noise.keys.device
    own = noise.fork("task")

    def zeros(*shape: int, dtype: torch.dtype = torch.int64) -> Tensor:
        return torch.zeros(len(problems), *shape, dtype=dtype, device=device)

    counters = zeros(8)
    counters[:, STEPS] = -1
    given = {
        "problem": problems.problem,
        "network": network,
        "limits": plan.limits,
        "progress_steps": plan.progress_steps,
        "choice_keys": noise.keys,
        "pick_keys": own.fork("clause").keys,
        "tape_offsets": offsets,
    }
    return SearchStates(
        **{name: x.to(device).contiguous() for name, x in given.items()},
        counters=counters,
        value=problems.first_values(own),
        history=zeros(indexed.most_variables, 4),
        times=zeros(indexed.most_literals, 2),
        break_make=zeros(indexed.most_literals + 1),
        states=zeros(indexed.most_nogoods),
        bit_set=zeros(-(-indexed.most_nogoods // 64)),
        tree=zeros(level_starts(indexed)[-1], dtype=torch.int32),
        weighted=zeros(indexed.most_nogoods if keeps_weights else 0, dtype=torch.int32),
    )


@torch.no_grad()
def kernel_policy(
    policies: Sequence[Policy] | Rule, plan: SearchOptions, problems: NogoodBatch
) -> KernelPolicy[Tensor]:
    """On the CPU. Unless the features are named ones, each of `policies` is a plain MLP."""
    indexed = problems.indexed
    levels = torch.tensor(level_starts(indexed)[:-1])
    no_hints = torch.zeros(0, dtype=torch.int32)
    if isinstance(policies, Rule):
        rule = policies
        none = torch.zeros(1, 0, 1, 1, dtype=torch.float32)
        table = rule.table(indexed.most_occurrences + 1)
        return KernelPolicy(
            kind=int(rule.kind),
            feature_count=0,
            stay=int(rule.stays),
            picks=1,
            table=table,
            packed_weights=none.view(1, 0),
            hidden=none,
            level_starts=levels,
            hints=no_hints,
            noise=float(rule.noise),
            walk=float(rule.walk),
            max_inc=int(rule.max_inc),
            flat=float(rule.flat),
        )
    if isinstance(plan.features, FeatureSet):
        reads_hints = plan.features.reads_any("hint")
        return KernelPolicy(
            kind=int(Kind.POLICY),
            feature_count=1,  # a tape holds one number for each choice
            stay=int(plan.stay),
            picks=plan.picks,
            table=LOGS,
            packed_weights=policy_table.fill(plan.features, policies, problems.device),
            hidden=torch.zeros(len(policies), 0, 1, 1, dtype=torch.float32),
            level_starts=levels,
            hints=indexed.hints_on(no_hints.device) if reads_hints else no_hints,
        )
    if isinstance(policies, Population):
        policies = policies.cpu()  # in one copy, and not one for each layer of each member
    packed = (_packed(cast(MLP, policy)) for policy in policies)
    packed_weights, hidden = map(torch.stack, zip(*packed, strict=True))
    return KernelPolicy(
        kind=int(Kind.POLICY),
        feature_count=plan.features,
        stay=int(plan.stay),
        picks=plan.picks,
        table=LOGS,
        packed_weights=packed_weights,
        hidden=hidden,
        level_starts=levels,
        hints=no_hints,
    )


def _packed(network: MLP) -> tuple[Tensor, Tensor]:
    with torch.autocast(network.layers[0].weight.device.type, enabled=False):  # type: ignore[arg-type]
        *layers, (outputs, _) = (
            (weight.cpu(), bias.cpu()) for weight, bias in network.affine_maps()
        )
    spare = -outputs.shape[1] % BLOCK
    first = pad(torch.cat([layers[0][0].T, layers[0][1][None], outputs]), (0, spare))
    hidden = first.new_zeros(len(layers) - 1, first.shape[1] + 1, first.shape[1])
    for matrix, (weight, bias) in zip(hidden, layers[1:], strict=True):
        matrix[: len(bias), : len(bias)] = weight.T
        matrix[-1, : len(bias)] = bias
    return first.unflatten(1, (-1, BLOCK)).transpose(0, 1).flatten(), hidden
