"""Shortest paths from one source, behind the task interface."""

import logging
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated

import torch
from torch import Tensor

from openlm.core.abilities import FileFormat, Picture, Repair, Teacher
from openlm.core.errors import InputError, check_int, check_number
from openlm.core.noise import Noise
from openlm.core.problem import Line, Record
from openlm.core.settings import Setting, check_settings
from openlm.core.task import Task
from openlm.core.usage import GENERATING, GENERATING_TO_TRAIN, NETWORK_RUNS, READING, TEACHING
from openlm.files.edges import EdgeList
from openlm.files.graph_settings import GraphSettings
from openlm.files.graphs import GraphReader
from openlm.files.sources import Source
from openlm.problems.built_in import BUILT_IN
from openlm.tasks.graphs import MOST_DRAWN, named
from openlm.tasks.shortest_path import graphs, verifier
from openlm.tasks.shortest_path.graphs import WEIGHTINGS, Graphs
from openlm.tasks.shortest_path.operator import NONE, UNSETTLED, GraphObservation, RightArcs

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from torchmetrics import Metric

log = logging.getLogger(__name__)

_RELAXED = 64  # nodes; up to here the teacher makes a fixed number of steps, which a GPU can replay


@dataclass(frozen=True)
class ShortestPath(
    Task[Graphs, Tensor],
    Teacher[Graphs],
    FileFormat[Graphs],
    Picture[Graphs],
    Repair[Graphs],
    GraphSettings,
):
    """A rollout is one step, in which the network is iterated and every node names its predecessor.

    The state is those predecessors, int64 [nodes].
    """

    source: Annotated[
        int | str | None,
        Setting(
            "The number or name of the vertex that paths start from. null is the first.",
            used_only_when=(READING,),
        ),
    ] = None
    graphs: Annotated[
        str,
        Setting(
            "Random graphs, or grids of about sqrt(length) nodes a side.",
            choices=("uniform", "grid"),
            used_only_when=(GENERATING,),
        ),
    ] = "uniform"
    weights: Annotated[
        str,
        Setting(
            "The weights of generated arcs: uniform in (0, 1], all 1, or with many near ties.",
            choices=WEIGHTINGS,
            used_only_when=(GENERATING,),
        ),
    ] = "uniform"
    train_weights: Annotated[
        str,
        Setting(
            "The same as weights, in training.",
            choices=WEIGHTINGS,
            used_only_when=(GENERATING_TO_TRAIN,),
        ),
    ] = "near_ties"
    iterations: Annotated[
        int | None,
        Setting(
            "How often the network is applied. null is until nothing changes.",
            low=1,
            used_only_when=(NETWORK_RUNS,),
        ),
    ] = None
    train_iterations: Annotated[
        int,
        Setting("How often the network is applied in training.", low=1, used_only_when=(TEACHING,)),
    ] = 10
    sharpening: Annotated[
        float,
        Setting(
            "How many times larger the logits' scale is when training ends.",
            low=1,
            high=1e9,
            used_only_when=(TEACHING,),
        ),
    ] = 1e6

    name = "shortest_path"
    formats, file_suffixes = BUILT_IN[name].formats, BUILT_IN[name].suffixes
    headline = "node_accuracy"
    batch_budget = 2**19
    ignores_padding = True
    samples_operators = False

    def __post_init__(self) -> None:
        check_settings(self, "task")
        self.settle_graph_settings()

    @property
    def network_shape(self) -> tuple[int, int]:
        return 1, 1

    @property
    def uses_density(self) -> bool:
        return self.graphs != "grid"

    def check_size(self, length: int, density: float, prefix: str) -> None:
        check_int(f"{prefix}length (nodes)", length, 2, 10_000_000)
        check_number(f"{prefix}density (the mean degree)", density, 0, 10**8 // length)

    def size(self, length: int, density: float) -> int:
        return round(length * (1 + (4 if self.graphs == "grid" else density)))

    def for_training(self) -> "ShortestPath":
        return replace(self, weights=self.train_weights)

    def generate(self, noise: Noise, length: int, density: float) -> Graphs:
        return graphs.generate(noise, self.graphs, length, density, self.weights)

    def select(self, instances: Graphs, rows: Tensor) -> Graphs:
        return instances[rows]

    def start(self, instances: Graphs, noise: Noise) -> Tensor:
        return torch.full_like(instances.owner, NONE)

    def observe(self, instances: Graphs, state: Tensor) -> GraphObservation:
        return GraphObservation.of(instances, self.iterations)

    def apply(self, instances: Graphs, state: Tensor, operator: Tensor) -> Tensor:
        return operator

    def step_limit(self, instances: Graphs) -> int:
        return 1

    def answers(self, instances: Graphs, state: Tensor) -> Tensor:
        return state

    def verify(self, instances: Graphs, answers: Tensor) -> verifier.Verdicts:
        return verifier.verify(instances, answers)

    def repaired(self, instances: Graphs, answers: Tensor) -> tuple[Tensor, list[Line]]:
        """Each wrong node gets Dijkstra's predecessor, which may close a cycle of no length."""
        exact = torch.from_numpy(verifier.dijkstra(instances)[1]).to(answers.device)
        tree = torch.where(answers == UNSETTLED, exact, answers)
        while (
            is_wrong := self.verify(instances, tree).wrong.to(tree.device) & (tree != exact)
        ).any():
            tree = torch.where(is_wrong, exact, tree)
        changed = instances.per_graph(instances.owner, (tree != answers).long())
        if changed.any():
            log.info("Dijkstra has repaired %d of the network's predecessors", changed.sum())
        return tree, [{"repaired_nodes": count} for count in changed.tolist()]

    def reward(self, instances: Graphs, state: Tensor) -> Tensor:
        verdicts = self.verify(instances, state)
        return (verdicts.right / verdicts.judged.clamp(min=1)).float()

    def demonstrate(self, instances: Graphs) -> RightArcs:
        """The arcs that lie on a shortest path. The distances that show it stay here."""
        distances = _distances(instances)
        through = distances[instances.tails] + instances.weights
        right = (
            through <= distances[instances.heads] * (1 + verifier.TOLERANCE)
        ) & through.isfinite()
        observation = GraphObservation.of(instances, None)
        right &= ~instances.is_source[instances.heads]
        return RightArcs(observation, right, self.train_iterations, self.sharpening)

    def metrics(self) -> dict[str, "Metric"]:
        from openlm.tasks.shortest_path import metrics  # torchmetrics is slow to import

        own = {"excess_length": metrics.ExcessLength(), "unsettled": metrics.Unsettled()}
        return {"node_accuracy": metrics.NodeAccuracy(), **super().metrics(), **own}

    def predictions(
        self, instances: Graphs, answers: Tensor, verdicts: verifier.Verdicts
    ) -> Iterator[Line]:
        local = (answers.cpu() - instances.firsts[instances.owner].cpu()).masked_fill(
            answers.cpu() < 0, NONE
        )
        for row, own in enumerate(local.split(instances.sizes.tolist())):
            listed = named(instances.names[row] if instances.names else None)
            names = listed.get("vertices", range(1, len(own) + 1))
            if not verdicts.settled[row]:
                yield {"predecessors": None, "status": "did_not_settle"}
                continue
            yield {
                "predecessors": [None if node < 0 else names[node] for node in own.tolist()],
                **listed,
                "wrong_nodes": int(verdicts.judged[row] - verdicts.right[row]),
                "status": "solved" if verdicts.solved[row] else "wrong",
            }

    def parse(self, source: Source) -> Iterator[Record]:
        graph = GraphReader(self, _check_weight, keeps_zeros=True).read(source)
        _check_total(graph, source.name)
        self._source_of(graph, source.name)
        yield Record(source.id, graph.size, graph)

    def adopt(self, value: object) -> EdgeList:
        graph = GraphReader(self, _check_weight, keeps_zeros=True).adopt(value)
        _check_total(graph, "the graph")
        return graph

    def collate(self, records: Sequence[Record], device: torch.device) -> Graphs:
        sources = [self._source_of(record.data, "the graph") for record in records]
        return graphs.collate([record.data for record in records], sources, device)

    def _source_of(self, graph: EdgeList, name: str) -> int:
        names = range(1, graph.vertices + 1) if graph.names is None else graph.names
        source: object = self.source
        text = str(tuple(source) if isinstance(source, list) else source)  # settings have no tuples
        wanted = (n for n, own in enumerate(names) if source is None or str(own) == text)
        if (number := next(wanted, None)) is None:
            vertex = "vertex" if self.source is None else f"vertex {self.source}"
            raise InputError(f"{name} has no {vertex} to be the source")
        return number

    def draw(self, instances: Graphs, answers: Tensor) -> "Figure | None":
        if instances.sizes[0] > MOST_DRAWN:
            return None
        from openlm.tasks.shortest_path.picture import draw_tree  # matplotlib is slow

        return draw_tree(instances[0], answers[: instances.sizes[0]])


def _distances(batch: Graphs) -> Tensor:
    if batch.names or batch.nodes > _RELAXED * len(batch):
        return torch.from_numpy(verifier.dijkstra(batch)[0]).to(batch.owner.device)
    distances = batch.weights.new_full((batch.nodes,), torch.inf).masked_fill(batch.is_source, 0)
    for _ in range(batch.nodes // len(batch) - 1):
        distances = distances.scatter_reduce(
            0, batch.heads, distances[batch.tails] + batch.weights, "amin"
        )
    return distances


def _check_weight(weight: float) -> str | None:
    return "is negative, which shortest paths here do not take" if weight < 0 else None


def _check_total(graph: EdgeList, name: str) -> None:
    """A path is no longer than all edges together, and its length must be a finite float."""
    if (graph.weights / sys.float_info.max).sum() >= 1:
        raise InputError(
            f"{name}: the weights add up to more than 1.8e308, so a path's length could overflow"
        )
