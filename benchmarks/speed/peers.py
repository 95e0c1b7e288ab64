"""The OpenXOR rollout as a plain torch loop and as JAX scans, with the same policy.

The loops get every advantage that does not change the method: time-major inputs prepared in one
vectorised pass, the embedding folded into the first layer once, and no bookkeeping objects. They
return operators [rows, n] and whether each row is solved, for rows of equal length.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import linear, pad

from openlm.networks.mlp import MLP
from openlm.tasks.openxor.instances import Instances
from openlm.tasks.openxor.task import OpenXOR

WINDOW = 5


@torch.inference_mode()
def eager_loop(network: MLP, instances: Instances, position: bool) -> tuple[Tensor, Tensor]:
    """A batched environment stepped from Python."""
    rows = len(instances)
    n = instances.width
    device = instances.device
    *hidden, last = network.affine_maps()
    index = torch.arange(n, dtype=torch.int32, device=device).repeat(rows, 1)
    stretch = torch.searchsorted(instances.positions, index, right=True)
    required = instances.values.gather(1, stretch).T.contiguous() * 2.0 - 1
    distance = (
        (instances.positions.gather(1, stretch) - index).clamp_(max=WINDOW + 1).T.contiguous()
    )
    bits = pad(instances.bits, (0, WINDOW)).T.contiguous()
    signs = bits * 2.0 - 1
    distances = torch.arange(1, WINDOW + 2, device=device)[:, None]
    ops = bits.new_empty(n, rows)
    accumulators = bits.new_zeros(n + 1, rows)
    for t in range(n):
        parts = [
            accumulators[t, None] * 2.0 - 1,
            signs[t : t + WINDOW],
            required[t, None],
            distance[t] == distances,
        ]
        x = torch.cat(parts + [signs.new_full((1, rows), t / n)] * position).T
        for weight, bias in hidden:
            x = linear(x, weight, bias).relu_()
        logits = linear(x, *last)
        ops[t] = logits[:, 1] > logits[:, 0]
        accumulators[t + 1] = accumulators[t] ^ (bits[t] & ops[t])
    return ops.T, (accumulators.T.gather(1, instances.positions.long()) == instances.values).all(1)


def jax_loop(network: MLP, instances: Instances, position: bool) -> Callable[[], Any]:
    """One compiled `lax.scan` over the steps. Its inputs are JAX arrays already."""
    import jax
    import jax.numpy as jnp

    @jax.jit
    def run(maps: Any, bits: Any, positions: Any, values: Any) -> Any:
        rows, n = bits.shape
        index = jnp.arange(n)
        stretch = jax.vmap(lambda own: jnp.searchsorted(own, index, side="right"))(positions)
        required = jnp.take_along_axis(values, stretch, 1).T
        distance = jnp.minimum(jnp.take_along_axis(positions, stretch, 1) - index, WINDOW + 1).T
        padded = jnp.pad(bits, ((0, 0), (0, WINDOW))).T

        def step(accumulator: Any, now: Any) -> Any:
            t, value, steps_left = now
            window = jax.lax.dynamic_slice_in_dim(padded, t, WINDOW)
            signs = jnp.concatenate([accumulator[None], window, value[None]]).T * 2.0 - 1
            parts = [signs, jax.nn.one_hot(steps_left - 1, WINDOW + 1)]
            x = jnp.concatenate(parts + [jnp.full((rows, 1), t / n)] * position, 1)
            for weight, bias in maps[:-1]:
                x = jax.nn.relu(x @ weight + bias)
            logits = x @ maps[-1][0] + maps[-1][1]
            operator = (logits[:, 1] > logits[:, 0]).astype(jnp.uint8)
            accumulator ^= window[0] & operator
            return accumulator, (operator, accumulator)

        _, (ops, trace) = jax.lax.scan(
            step, jnp.zeros(rows, jnp.uint8), (index, required, distance)
        )
        return ops.T, (jnp.take_along_axis(trace.T, positions - 1, 1) == values).all(1)

    maps = [(_to_jax(weight.T), _to_jax(bias)) for weight, bias in network.affine_maps()]
    arrays = [_to_jax(x) for x in (instances.bits, instances.positions, instances.values)]
    return lambda: jax.block_until_ready(run(maps, *arrays))


def jax_table_loop(network: MLP, instances: Instances) -> Callable[[], Any]:
    """With OpenLM's table: the network runs once for each observation, in the timed call."""
    import jax
    import jax.numpy as jnp

    @jax.jit
    def run(maps: Any, x: Any, bits: Any, positions: Any, values: Any) -> Any:
        for weight, bias in maps[:-1]:
            x = jax.nn.relu(x @ weight + bias)
        logits = x @ maps[-1][0] + maps[-1][1]
        table = (logits[:, 1] > logits[:, 0]).astype(jnp.uint8).reshape(2, -1)

        # Going backwards, a constraint sets the required value and the distance.
        rows, n = bits.shape
        marks = jnp.zeros((n, rows), jnp.uint8)
        marks = marks.at[positions - 1, jnp.arange(rows)[:, None]].set(values + 1)

        def look(ahead: Any, now: Any) -> Any:
            (window, distance, value), (word, mark) = ahead, now
            window = (2 * window + word) % 2**WINDOW
            distance = jnp.where(mark > 0, 0, jnp.minimum(distance + 1, WINDOW))
            value = jnp.where(mark > 0, mark - 1, value)
            code = window + 2**WINDOW * (distance + (WINDOW + 1) * value.astype(jnp.uint16))
            return (window, distance, value), code

        def step(accumulator: Any, now: Any) -> Any:
            code, word = now
            operator = table[accumulator, code]
            accumulator ^= word & operator
            return accumulator, (operator, accumulator)

        zeros = jnp.zeros(rows, jnp.uint8)
        _, codes = jax.lax.scan(look, (zeros, zeros, zeros), (bits.T, marks), reverse=True)
        _, (ops, trace) = jax.lax.scan(step, zeros, (codes, bits.T))
        return ops.T, (jnp.take_along_axis(trace.T, positions - 1, 1) == values).all(1)

    maps = [(_to_jax(weight.T), _to_jax(bias)) for weight, bias in network.affine_maps()]
    features = OpenXOR().observer.table(instances.device)
    arrays = [_to_jax(x) for x in (features, instances.bits, instances.positions, instances.values)]
    return lambda: jax.block_until_ready(run(maps, *arrays))


def _to_jax(tensor: Tensor) -> Any:
    import jax.numpy as jnp

    return jnp.asarray(tensor.detach().cpu().numpy())
