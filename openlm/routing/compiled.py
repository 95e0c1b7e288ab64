"""Handing a rollout of `model=attention` to its kernel, on a CPU."""

from typing import cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from openlm.core.encoding import Encoded
from openlm.core.network import Policy
from openlm.core.noise import Noise
from openlm.core.observation import Observation
from openlm.core.threads import in_parallel
from openlm.core.trees import map_tensors
from openlm.cuda.paths import on_host
from openlm.kernels.routes import decoder as kernel
from openlm.networks.attention import Attention, Encoding, Position
from openlm.rollout.step import Recorder
from openlm.routing.batch import Instances
from openlm.routing.steps import FEATURES, State

_WORTH_A_THREAD = 2**16  # rows x nodes squared


def suits(network: Policy, instances: Instances) -> bool:
    """Whether the kernel computes all that the network's `forward` would, in the same precision."""
    if type(network) is not Attention or "forward" in vars(network):
        return False
    layers = (network, network.embed_state, network.query)
    return (
        on_host(instances.counts)
        and not torch.is_autocast_enabled("cpu")
        and all(type(layer) is nn.Linear for layer in layers[1:])
        and not any(layer._forward_hooks or layer._forward_pre_hooks for layer in layers)
        and network.query.weight.dtype == torch.float32
        and network.query.in_features % kernel.LANES == 0
        and network.features == FEATURES
    )


def roll_out(
    policy: Encoded,
    instances: Instances,
    state: State,
    noise: Noise | None,
    is_tour: bool,
    record: Recorder | None,
) -> State:
    """The final state. Without `noise` the choices are greedy."""
    state = map_tensors(lambda x: x.clone(memory_format=torch.contiguous_format), state)
    keys = instances.counts if noise is None else noise.keys
    given = (instances.partners, instances.capacity, instances.counts, keys)
    rows = kernel.Rows(*(_array(x) for x in (*vars(state).values(), *given)))
    count, nodes = rows.wanted.shape
    decoder = _decoder_of(policy)
    steps = _empty_steps(count, 2 * nodes if record else 0, nodes)

    def arguments(first: int, last: int) -> tuple[object, ...]:
        _, width, padded = decoder.keys.shape
        floats = (np.zeros(n, np.float32) for n in (FEATURES, width, width, padded, padded))
        scratch = kernel.Scratch(*floats, np.zeros(nodes + 1, np.int64))  # type: ignore[call-arg,arg-type]
        return decoder, rows, steps, scratch, is_tour, noise is not None, first, last

    kernel.roll_out.prepare(*arguments(0, 0))
    if count * nodes**2 < _WORTH_A_THREAD:
        kernel.roll_out(*arguments(0, count))
    else:
        in_parallel(lambda first, last: kernel.roll_out(*arguments(first, last)), count)
    if record is not None:
        features, here, available, is_open, operators, counts = map(torch.from_numpy, steps)
        for step in range(int(counts.max())):
            position = Position(here[:, step], is_open[:, step], state.home if is_tour else None)
            observation = Observation(features[:, step], available[:, step], state=position)
            record(observation, operators[:, step], counts > step)
    return state


def _decoder_of(policy: Encoded) -> kernel.Decoder:
    network, encoding = cast(Attention, policy.network), cast(Encoding, policy.encoding)
    keys = pad(encoding.keys, (0, -encoding.keys.shape[-1] % kernel.LANES))
    weights = network.embed_state.weight.T, network.query.weight.T, network.query.bias
    return kernel.Decoder(*map(_array, (*encoding._replace(keys=keys), *weights)))


def _empty_steps(rows: int, steps: int, nodes: int) -> kernel.Steps:
    """A row that has finished stays at node 0, which is all that is available to it."""
    available = np.zeros((rows, steps, nodes), bool)
    available[..., 0] = True
    return kernel.Steps(
        np.zeros((rows, steps, FEATURES), np.float32),
        np.zeros((rows, steps), np.int64),
        available,
        np.zeros((rows, steps, nodes), bool),
        np.zeros((rows, steps), np.int64),
        np.zeros(rows, np.int64),
    )


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().contiguous().numpy()
