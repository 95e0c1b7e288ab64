"""A policy over named features: what its network sees, and the table that the network fills."""

import logging
from collections.abc import Hashable, Sequence
from functools import cache, lru_cache

import torch
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector

from openlm.core.errors import InputError
from openlm.core.network import Network, Policy, run
from openlm.core.registry import is_built_in
from openlm.cuda import paths
from openlm.kernels.named_features import PROGRESS_STEPS, TIME_STEPS, FeatureSet
from openlm.kernels.nogoods.indexed import BITS, FIRST_LITERAL, VALUES
from openlm.kernels.nogoods.layout import SWEEP
from openlm.networks.additive import Additive
from openlm.networks.mlp import MLP, is_plain_mlp
from openlm.networks.terms import Terms
from openlm.rollout.loop import Logits
from openlm.rollout.population import Population
from openlm.search import expressions
from openlm.search.problems import NogoodBatch
from openlm.search.reference import Moves, State, variables_of

log = logging.getLogger(__name__)

# A table holds exp(logit), with its logits shifted into this range. Sums then stay finite.
_LOGIT_RANGES = {torch.float32: (-87.0, 60.0), torch.float64: (-700.0, 690.0)}
_ENTRIES_AT_ONCE = 2**14  # so that what the network computes stays in the cache
_POPULATION_LOGITS = 2**17
_PROBES = 32
_TABLES_KEPT = 4

_tables: dict[Hashable, Tensor] = {}


def inputs_at(features: FeatureSet, entries: Tensor) -> Tensor:
    """float32 [..., features + 1]: the network's input for each of the table's `entries`.

    It is the features' levels and then a 0. For staying it is zeros and then a 1.
    """
    layout = zip(features.features, features.strides, strict=True)
    columns = [entries // stride % one.levels for one, stride in layout]
    return torch.stack([*columns, entries == features.combinations], -1).float()


def observed(features: FeatureSet, problems: NogoodBatch, moves: Moves, state: State) -> Tensor:
    """float32 [rows, choices, features + 1]: the tensor reference for what the kernels look up."""
    old = state.old.clamp(min=0)
    new = state.new.clamp(min=0)
    variable = variables_of(state, state.old)
    first_literal = variable << state.table[:, BITS, None]
    now = state.sweep_time[:, None]
    progress = state.steps * PROGRESS_STEPS // state.progress_steps.clamp(min=1)
    counters = {
        "breaks": moves.breaks,
        "makes": moves.makes,
        "broken_repairs": moves.broken_repairs,
        "made_repairs": moves.made_repairs,
        "old_value": old - first_literal,
        "new_value": new - first_literal,
        "best_value": state.best_value.gather(1, variable).long(),
        "nogood_size": state.sizes,
        "values": state.table[:, VALUES, None].expand_as(old),
        "degree": moves.old_occurrences,
        "age": (now - state.moved_at.gather(1, variable)) // (SWEEP // TIME_STEPS),
        "time_away": (now - state.left_at.gather(1, new)) // (SWEEP // TIME_STEPS),
        "progress": (progress * (state.progress_steps > 0))[:, None].expand_as(old),
    }
    if features.reads_any("hint"):
        hints = problems.hints_on_device()
        counters["hint"] = hints[state.table[:, FIRST_LITERAL, None] + new].long()
    entries = expressions.evaluate(features.index, counters, like=old)
    return inputs_at(features, entries.masked_fill(~moves.real, features.combinations))


@lru_cache(maxsize=2)
def _all_inputs(features: FeatureSet, device: torch.device) -> Tensor:
    """[entries, 1, features + 1]: each entry is a step that has one choice."""
    with torch.inference_mode(False):
        return inputs_at(features, torch.arange(features.combinations + 1, device=device)[:, None])


@torch.no_grad()
def fill(
    features: FeatureSet,
    policies: Sequence[Policy],
    device: torch.device,
    dtype: torch.dtype = torch.float32,
) -> Tensor:
    """[policies, entries] on the CPU: each choice's probability, up to a common factor.

    The networks run on `device`. The latest tables of single built-in ones are kept.
    """
    network = None if isinstance(policies, Population) else plain_network(policies[0])
    if network is None or len(policies) > 1 or torch.is_autocast_enabled(device.type):
        return _fill(features, policies, device, dtype)
    numbers = parameters_to_vector(network.parameters()).cpu().numpy().tobytes()
    key = features, device, dtype, network.name, repr(network.settings), numbers
    _tables[key] = _tables.pop(key) if key in _tables else _fill(features, policies, device, dtype)
    if len(_tables) > _TABLES_KEPT:
        del _tables[next(iter(_tables))]
    return _tables[key]


def plain_network(policy: Policy) -> Network | None:
    """The policy's network, if it is a built-in one that scores each move by itself."""
    network = policy.policy if isinstance(policy, Logits) else policy
    if isinstance(network, MLP) and type(network) is MLP:
        return network if is_plain_mlp(network) else None
    if not isinstance(network, Terms | Additive) or not is_built_in(type(network)):
        return None
    is_changed = network._forward_hooks or network._forward_pre_hooks or "forward" in vars(network)
    return None if is_changed else network


def _fill(
    features: FeatureSet, policies: Sequence[Policy], device: torch.device, dtype: torch.dtype
) -> Tensor:
    inputs = _all_inputs(features, device)
    logits = _all_at_once(policies, inputs) if isinstance(policies, Population) else None
    if logits is None:
        parts = inputs.split(_ENTRIES_AT_ONCE)
        logits = torch.stack(
            [torch.cat([_logits(policy, part) for part in parts]) for policy in policies]
        )
    logits = logits.cpu().to(dtype)
    smallest, largest = _LOGIT_RANGES[dtype]
    shifted = logits.sub_(logits.amax(1, keepdim=True)).add_(largest)
    lowest = shifted.min()
    if lowest.isnan():
        raise InputError("the network's logit is NaN or infinite for some levels of its features")
    if lowest < smallest and len(logits) == 1:  # evolution tries many such members, and moves on
        _warn_of_wide_logits(largest - smallest)
    return shifted.clamp_(min=smallest).exp_()


def _all_at_once(population: Population, inputs: Tensor) -> Tensor | None:
    """float32 [members, entries], or None if the members must run one by one."""
    logits_at_once = _POPULATION_LOGITS if inputs.device.type == "cpu" else 16 * _POPULATION_LOGITS
    parts = inputs.split(max(1, min(_ENTRIES_AT_ONCE, logits_at_once // len(population))))
    try:
        return torch.cat([_first(population.logits(part.clone())).flatten(1) for part in parts], 1)
    except RuntimeError as error:
        reason = str(error).partition("\n")[0]
        paths.say_once(f"The networks fill their tables one by one, as torch.vmap failed: {reason}")
        return None


@cache
def _warn_of_wide_logits(span: float) -> None:
    log.warning(
        "The network's logits span more than %g, so its table takes the lowest of them as equal. "
        "rollout=step does not",
        span,
    )


def _logits(policy: Policy, inputs: Tensor) -> Tensor:
    """The network gets a copy, since it may change its input in place."""
    return _first(run(policy, inputs.clone()).logits).flatten()


def _first(outputs: Tensor) -> Tensor:
    """A copy of the logit, without any other outputs. A network of one output may omit its axis."""
    return (outputs[..., 0] if outputs.dim() > 2 else outputs).to(torch.float32, copy=True)


@torch.no_grad()
def scores_moves_alone(features: FeatureSet, policy: Policy) -> bool:
    """Whether a move's logit follows from its own features, so that a table can hold it.

    That is not so if the network compares the moves of a step, or uses dropout or batch statistics.
    """
    if plain_network(policy) is not None:
        return True
    module = policy if isinstance(policy, nn.Module) else nn.Module()
    device = next((weight.device for weight in module.parameters()), torch.device("cpu"))
    generator = torch.Generator().manual_seed(0)
    entries = torch.randint(features.combinations, (_PROBES,), generator=generator)
    entries[-1] = features.combinations
    inputs = inputs_at(features, entries.to(device))
    buffers = [(buffer, buffer.clone()) for buffer in module.buffers()]
    try:
        with torch.autocast(device.type, enabled=False):
            as_one_step = _logits(policy, inputs[None])
            as_many_steps = torch.cat([_logits(policy, half[:, None]) for half in inputs.chunk(2)])
        return torch.allclose(as_one_step, as_many_steps, 1e-4, 1e-4, equal_nan=True)
    except (IndexError, RuntimeError):
        return False  # it needs several moves; any other fault shows again in the step loop
    finally:
        for buffer, before in buffers:  # made-up inputs must not reach running statistics
            buffer.copy_(before)
