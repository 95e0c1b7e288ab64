"""Whole rollouts of `model=attention` on routes. `routing/steps.py` is the plain twin."""

import math
from typing import NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import intrinsic

from openlm.core.compiling import (
    Bytes,
    Floats,
    Int32s,
    Intrinsic,
    Ints,
    Kernel,
    f32,
    inlined,
    pointer_into,
    random_uniform,
    u64,
)

LANES = 32  # the columns that `_add_rows` takes at once
CLOSED = 2**31 - 1  # the load of a node that has been served: more than any vehicle has room for
_NEGLIGIBLE = 20.0  # a logit this far below the best has a chance that a float32 cannot add


class Decoder(NamedTuple):
    """The network's weights, and its `Encoding` of each description. D is the decoder's width."""

    heres: Floats  # [descriptions, nodes, D]
    homes: Floats  # [descriptions, nodes, D]
    affinity: Floats  # [descriptions, nodes, nodes]
    nearness: Floats  # [descriptions, nodes, nodes]
    keys: Floats  # [descriptions, D, nodes], padded to a multiple of LANES
    values: Floats  # [descriptions, nodes, D]
    embed_state: Floats  # [features, D]
    query: Floats  # [D, D], from inputs to outputs
    query_bias: Floats  # [D]


class Rows(NamedTuple):
    """The fields of `steps.State`, which are changed in place, and those of the instances."""

    here: Ints
    home: Ints
    room: Int32s
    wanted: Int32s
    nodes_left: Ints
    load_left: Ints
    visits: Ints
    length: Ints
    partners: Ints
    capacity: Int32s
    counts: Ints
    noise_keys: Ints


class Steps(NamedTuple):
    """What each row saw and did, as [rows, steps, ...]. With no steps, nothing is kept."""

    features: Floats
    here: Ints
    available: Bytes
    is_open: Bytes
    operators: Ints
    counts: Ints  # [rows]: the steps that were made


class Scratch(NamedTuple):
    features: Floats  # [features]
    query: Floats  # [D]
    hidden: Floats  # [D]
    weights: Floats  # [nodes], padded as the keys are
    logits: Floats  # the same
    options: Ints  # [nodes]


@Kernel
def roll_out(
    decoder: Decoder,
    rows: Rows,
    steps: Steps,
    scratch: Scratch,
    is_tour: bool,
    sample: bool,
    first: int,
    last: int,
) -> None:
    tries = len(rows.here) // len(decoder.heres)
    for row in range(first, last):
        step = 0
        while rows.nodes_left[row] > 0:
            _see_state(rows, row, is_tour, scratch.features)
            _score(decoder, row // tries, rows, row, is_tour, scratch)
            count = _list_options(rows, row, is_tour, scratch.options)
            uniform = random_uniform(rows.noise_keys[row], step) if sample else f32(-1)
            node = _choose(scratch, count, uniform)
            if steps.here.shape[1]:
                _keep(steps, rows, row, step, scratch, count, node)
            _visit(rows, row, node)
            step += 1
        steps.counts[row] = step


@inlined
def _see_state(rows: Rows, row: int, is_tour: bool, features: Floats) -> None:
    share_left = 2 * rows.nodes_left[row] / rows.counts[row]
    if is_tour:
        features[0], features[1] = share_left, math.log1p(rows.nodes_left[row])
        return
    capacity = rows.capacity[row]
    room = rows.room[row] / capacity
    slack = (rows.room[row] - rows.load_left[row]) % capacity / capacity
    features[0], features[1], features[2] = 4 * room, min(8 * room, 2), share_left
    features[3], features[4] = math.log1p(rows.load_left[row] / capacity), 2 * slack
    features[5] = max(-1, min(4 * (room - slack), 1))


@inlined
def _score(
    decoder: Decoder, own: int, rows: Rows, row: int, is_tour: bool, scratch: Scratch
) -> None:
    """As `Attention.forward`, into `scratch.logits`."""
    query, hidden, weights, logits = scratch.query, scratch.hidden, scratch.weights, scratch.logits
    here, wanted, nodes = rows.here[row], rows.wanted[row], rows.wanted.shape[1]
    nearness, total = decoder.nearness[own, here], f32(1e-12)
    for node in range(u64(nodes)):
        weights[node] = nearness[node] * f32(wanted[node] < CLOSED)
    for node in range(u64(nodes)):
        total += weights[node]
    for column in range(u64(len(query))):
        query[column] = 0
    _add_product(query, weights, decoder.values[own])
    of_here, of_home = decoder.heres[own, here], decoder.homes[own, rows.home[row]]
    scale, sees_home = f32(1) / total, f32(is_tour)
    for column in range(u64(len(query))):
        query[column] = query[column] * scale + of_here[column] + sees_home * of_home[column]
    _add_product(query, scratch.features, decoder.embed_state)
    for column in range(u64(len(query))):
        hidden[column] = max(query[column], f32(0))
        query[column] += decoder.query_bias[column]
    _add_product(query, hidden, decoder.query)
    affinity = decoder.affinity[own, here]
    for node in range(u64(nodes)):
        logits[node] = affinity[node]
    _add_product(logits, query, decoder.keys[own])


@inlined
def _list_options(rows: Rows, row: int, is_tour: bool, options: Ints) -> int:
    wanted, room = rows.wanted[row], rows.room[row]
    options[0] = 0
    count = int(not is_tour and rows.here[row] > 0)
    for node in range(u64(len(wanted))):
        options[u64(count)] = node
        count += wanted[node] <= room
    return count


@inlined
def _choose(scratch: Scratch, count: int, uniform: np.float32) -> int:
    """As `observation.choose`. A `uniform` below 0 takes the first best option."""
    logits, options, bounds = scratch.logits, scratch.options, scratch.weights
    most = logits[options[0]]
    for place in range(u64(count)):
        most = max(most, logits[u64(options[place])])
    if uniform < 0:
        place = 0
        while place < count - 1 and logits[options[place]] != most:
            place += 1
        return options[place]
    total = f32(0)
    for place in range(u64(count)):
        lead = logits[u64(options[place])] - most
        if lead > -_NEGLIGIBLE:
            total += math.exp(lead)
        bounds[place] = total
    place = 0
    while place < count - 1 and bounds[place] <= uniform * total:
        place += 1
    return options[place]


@inlined
def _keep(
    steps: Steps, rows: Rows, row: int, step: int, scratch: Scratch, count: int, node: int
) -> None:
    steps.here[row, step], steps.operators[row, step] = rows.here[row], node
    for column in range(len(scratch.features)):
        steps.features[row, step, column] = scratch.features[column]
    available, is_open, wanted = (
        steps.available[row, step],
        steps.is_open[row, step],
        rows.wanted[row],
    )
    available[0] = False
    for place in range(u64(count)):
        available[u64(scratch.options[place])] = True
    for other in range(u64(len(wanted))):
        is_open[other] = wanted[other] < CLOSED


@inlined
def _visit(rows: Rows, row: int, node: int) -> None:
    leaving, load = rows.partners[row, node], rows.wanted[row, node]
    if load < CLOSED:
        rows.room[row] -= load
        rows.load_left[row] -= load
        rows.nodes_left[row] -= 1 + (leaving != node)
    else:
        rows.room[row] = rows.capacity[row]
    rows.here[row] = leaving
    rows.wanted[row, node] = rows.wanted[row, leaving] = CLOSED
    last = rows.length[row] + (leaving != node)
    rows.visits[row, rows.length[row]], rows.visits[row, last] = node, leaving
    rows.length[row] = last + 1


@inlined
def _add_product(total: Floats, vector: Floats, matrix: Floats) -> None:
    """total += vector @ matrix, for a matrix whose columns are a multiple of LANES."""
    for column in range(0, matrix.shape[1], LANES):
        _add_rows(total, vector, matrix, column, matrix.shape[0], matrix.shape[1])


@intrinsic
def _add_rows(
    typing_context: object,
    total: types.Array,
    vector: types.Array,
    matrix: types.Array,
    column: types.Integer,
    count: types.Integer,
    stride: types.Integer,
) -> Intrinsic:
    """LANES columns of `_add_product`. The compiler would not keep their sums in registers."""

    def write(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: list[ir.Value]
    ) -> ir.Value:
        lanes, whole = ir.VectorType(ir.FloatType(), LANES), ir.IntType(32)

        def pointer(argument: int, at: ir.Value, kind: ir.Type) -> ir.Value:
            array = signature.args[argument], args[argument]
            return pointer_into(context, builder, *array, at, kind)

        sums = cgutils.alloca_once_value(builder, builder.load(pointer(0, args[3], lanes), align=4))
        with cgutils.for_range(builder, args[4]) as loop:
            factor = builder.load(pointer(1, loop.index, ir.FloatType()))
            first = builder.insert_element(lanes(ir.Undefined), factor, whole(0))
            factors = builder.shuffle_vector(first, first, ir.VectorType(whole, LANES)(None))
            at = builder.add(builder.mul(loop.index, args[5]), args[3])
            row = builder.load(pointer(2, at, lanes), align=4)
            term = builder.fmul(factors, row, flags=("contract",))
            builder.store(builder.fadd(builder.load(sums), term, flags=("contract",)), sums)
        builder.store(builder.load(sums), pointer(0, args[3], lanes), align=4)
        return context.get_dummy_value()

    return types.void(total, vector, matrix, types.intp, types.intp, types.intp), write
