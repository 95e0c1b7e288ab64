"""Graphs as people bring them: in files of several formats, or as objects of NetworkX and SciPy."""

import logging
import math
from dataclasses import dataclass, replace

import numpy as np

from openlm.core.errors import InputError
from openlm.files import formats, library_graphs, numbered_graphs
from openlm.files.column_names import NO_WEIGHTS
from openlm.files.edge_lists import read_edge_list
from openlm.files.edges import EdgeList, Edges, WeightRule
from openlm.files.graph_settings import FORMATS, GraphSettings
from openlm.files.sources import Source

log = logging.getLogger(__name__)

_NUMBERED = {
    formats.COL: numbered_graphs.read_col,
    formats.BINARY_COL: numbered_graphs.read_binary_col,
    formats.GR: numbered_graphs.read_gr,
    formats.GSET: numbered_graphs.read_gset,
    formats.METIS: numbered_graphs.read_metis,
}
_THROUGH_NETWORKX = {
    formats.GML: library_graphs.read_gml,
    formats.GRAPHML: library_graphs.read_graphml,
}
_BINARY_AS_TOLD = formats.COL, formats.BINARY_COL
_BY_SUFFIX = {"col": formats.COL, "gr": formats.GR}


def graph_formats(own: str) -> tuple[str, ...]:
    """All that a task on graphs reads, with its own first."""
    every = own, *_NUMBERED, *_THROUGH_NETWORKX, formats.MATRIX_MARKET, formats.EDGE_LIST
    return tuple(dict.fromkeys(every))


@dataclass(frozen=True)
class GraphReader:
    """Each read says in one line what it understood."""

    settings: GraphSettings = GraphSettings()  # noqa: RUF009 - it is frozen
    check_weight: WeightRule | None = None  # None: the task has no use for weights
    keeps_zeros: bool = False  # whether a zero that a matrix stores is an edge

    def read(self, source: Source) -> EdgeList:
        settings = self.settings
        kind, edges = self._format_of(source), Edges(source, self._weight_problem)
        if kind == formats.EDGE_LIST:
            graph, how = read_edge_list(source, edges, settings, self._weight_from)
            return self._finished(graph, source.name, how)
        if settings.columns is not None:
            raise InputError(f"{source.name} is {kind}, so --columns (task.columns) is not for it")
        if kind in _THROUGH_NETWORKX:
            return self._from_networkx(_THROUGH_NETWORKX[kind](source), source.name, kind)
        self._refuse_weight_from(source.name, kind)
        if kind == formats.MATRIX_MARKET:
            graph = library_graphs.read_matrix_market(source, self.keeps_zeros)
        else:
            graph = _NUMBERED[kind](source, edges)
        return self._finished(graph, source.name, kind)

    def adopt(self, value: object) -> EdgeList:
        """A NetworkX graph, or a SciPy sparse matrix."""
        name = "the graph"
        if hasattr(value, "is_directed"):
            return self._from_networkx(value, name, "a NetworkX graph")
        if not hasattr(value, "tocoo"):
            raise InputError(
                "a graph is a NetworkX graph or a SciPy sparse matrix, "
                f"not a {type(value).__name__}"
            )
        self._refuse_weight_from(name, "a matrix")
        graph = library_graphs.from_matrix(value, name, self.keeps_zeros)
        return self._finished(graph, name, "a SciPy matrix")

    def _format_of(self, source: Source) -> str:
        if self.settings.format is not None:
            told = FORMATS[self.settings.format]
            return formats.BINARY_COL if (told, source.format) == _BINARY_AS_TOLD else told
        if self.settings.columns is not None and source.format in (*formats.GUESSED, formats.METIS):
            return formats.EDGE_LIST
        kind = source.format or _BY_SUFFIX.get(source.plain_name.lower().rpartition(".")[2], "")
        return kind if kind in graph_formats(formats.COL) else formats.EDGE_LIST

    @property
    def _weight_from(self) -> str | None:
        return self.settings.weight_from or (NO_WEIGHTS if self.check_weight is None else None)

    def _from_networkx(self, graph: object, name: str, kind: str) -> EdgeList:
        edges, attribute = library_graphs.from_networkx(graph, name, self._weight_from)
        return self._finished(
            edges, name, f"{kind} (weight = {attribute!r})" if attribute else kind
        )

    def _refuse_weight_from(self, name: str, kind: str) -> None:
        if self.settings.weight_from not in (None, NO_WEIGHTS):
            raise InputError(f"{name} is {kind}, which has no names for task.weight_from to choose")

    def _weight_problem(self, weight: float) -> str | None:
        if not math.isfinite(weight):
            return "is not a number"
        return None if self.check_weight is None else self.check_weight(weight)

    def _finished(self, graph: EdgeList, name: str, how: str) -> EdgeList:
        if self._weight_from == NO_WEIGHTS:
            graph = replace(graph, weights=np.ones(len(graph.ends)))
        for weight in (graph.weights.min(initial=0), graph.weights.max(initial=0)):
            if problem := self._weight_problem(weight):
                raise InputError(f"{name}: the weight {weight:g} {problem}")
        if self.settings.directed is not None:
            graph = replace(graph, directed=self.settings.directed)
        direction = "directed" if graph.directed else "undirected"
        counts = f"{graph.vertices:,} vertices and {len(graph.ends):,} edges"
        log.info("%s: read as %s; %s; %s", name, how, direction, counts)
        return graph
