"""Graphs of NetworkX and SciPy, and the formats that those libraries read for us."""

import io
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from openlm.core.errors import InputError
from openlm.files.column_names import NO_WEIGHTS, choose_weight
from openlm.files.dimacs import MOST_LINKS, MOST_NODES
from openlm.files.edges import EdgeList
from openlm.files.rows import NUMBER
from openlm.files.sources import Source

if TYPE_CHECKING:
    from networkx import Graph
    from scipy.sparse import sparray

log = logging.getLogger(__name__)

_PADDED = ("bsr", "dia")  # SciPy's formats that store zeros which nobody put there


@contextmanager
def _refusing(source: Source, kind: str) -> Iterator[None]:
    """The libraries raise errors of many classes on a malformed file."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"{source.name} cannot be read as {kind}: {error}") from error


def read_gml(source: Source) -> "Graph":
    """Vertices go by their labels, if each has one of its own, and else by their ids."""
    import networkx

    with _refusing(source, "GML"):
        graph = networkx.parse_gml((line for _, line in source.checked_lines()), label=None)
        labels = networkx.get_node_attributes(graph, "label")
        are_names = len(set(labels.values())) == len(graph)
        return networkx.relabel_nodes(graph, labels) if are_names else graph


def read_graphml(source: Source) -> "Graph":
    import networkx

    with source.open() as stream, _refusing(source, "GraphML"):
        graph = networkx.read_graphml(stream)
    for *_, attributes in graph.edges(data=True):
        attributes.update(graph.graph.get("edge_default", {}) | attributes)
    return graph


def read_matrix_market(source: Source, keeps_zeros: bool) -> EdgeList:
    from scipy.io import mminfo, mmread
    from scipy.sparse import coo_array, tril

    text = "".join(chunk for _, chunk in source.chunks()).strip().encode(errors="replace") + b"\n"
    with _refusing(source, "Matrix Market"):
        size, _, entries, _, _, symmetry = mminfo(io.BytesIO(text))
        if size > MOST_NODES or entries > min(len(text), 2 * MOST_LINKS):
            raise ValueError("it declares more than it holds, or than a graph may have")
        matrix = coo_array(mmread(io.BytesIO(text)))
    is_symmetric = symmetry == "symmetric"
    graph = from_matrix(tril(matrix) if is_symmetric else matrix, source.name, keeps_zeros)
    return replace(graph, names=None, directed=not is_symmetric)


def from_matrix(matrix: "sparray", name: str, keeps_zeros: bool) -> EdgeList:
    """With `keeps_zeros`, a stored zero is an edge of no weight, as in `scipy.sparse.csgraph`."""
    if len(matrix.shape) != 2 or matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"{name}: a graph's matrix must be square, not {matrix.shape}")
    entries = matrix.tocoo(copy=True)
    entries.sum_duplicates()
    if not keeps_zeros or matrix.format in _PADDED:
        entries.eliminate_zeros()
    elif zeros := int((entries.data == 0).sum()):
        doubt = "%s: %d stored zeros are edges of weight 0; eliminate_zeros() would remove them"
        log.warning(doubt, name, zeros)
    ends = np.stack([entries.row, entries.col], 1).astype(np.int32)
    names = list(range(matrix.shape[0]))
    return EdgeList(len(names), ends, _as_weights(entries.data, name), names, directed=True)


def from_networkx(
    graph: "Graph", name: str, weight_from: str | None
) -> tuple[EdgeList, str | None]:
    """It comes with the attribute that gave the weights."""
    numbers = {vertex: number for number, vertex in enumerate(graph.nodes)}
    edges = list(graph.edges(data=True))
    values = [{str(key): value for key, value in own.items()} for *_, own in edges]
    names = list(dict.fromkeys(key for own in values for key in own))
    numeric = [x for x in names if any(NUMBER.fullmatch(str(own.get(x))) for own in values)]
    try:
        attribute = choose_weight(names, numeric, weight_from) if edges else None
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    weights = [1 if attribute is None else own.get(attribute) for own in values]
    if missing := sum(weight is None for weight in weights):
        raise InputError(
            f"{name}: {missing} of {len(edges)} edges have no {attribute!r}. Give each one, or "
            f"count all edges as 1 with --weight-from (task.weight_from) {NO_WEIGHTS}"
        )
    ends = np.array([(numbers[tail], numbers[head]) for tail, head, _ in edges], np.int32)
    parts = ends.reshape(-1, 2), _as_weights(weights, name), list(numbers), graph.is_directed()
    return EdgeList(len(numbers), *parts), attribute


def _as_weights(values: Sequence[object] | NDArray[np.number], name: str) -> NDArray[np.float64]:
    try:
        if np.asarray(values).dtype.kind == "c":
            raise TypeError("it is complex")
        weights = np.array(values, np.float64)
        if weights.ndim != 1:
            raise TypeError("it is a list")
    except (OverflowError, TypeError, ValueError) as error:
        raise InputError(f"{name}: an edge's weight is not a number: {error}") from None
    return weights
