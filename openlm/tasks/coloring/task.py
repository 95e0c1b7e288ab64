"""Graph colouring on the search engine."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Self

import numpy as np
import torch
from numpy.typing import NDArray

from openlm.core.abilities import Picture, Record
from openlm.core.errors import InputError
from openlm.core.problem import Line
from openlm.core.settings import Setting
from openlm.core.usage import GENERATING, GENERATING_TO_TRAIN
from openlm.files import formats
from openlm.files.edges import EdgeList
from openlm.files.graph_settings import GraphSettings
from openlm.files.graphs import GraphReader, graph_formats
from openlm.files.sources import Source
from openlm.kernels.nogoods.indexing import MOST_VALUES
from openlm.problems.search_settings import PartlyEncoded
from openlm.search import Nogoods, SearchTask
from openlm.search.problems import Answers, NogoodBatch, Values
from openlm.search.tries import first_best_try
from openlm.tasks import graphs
from openlm.tasks.coloring.bounds import clique_size
from openlm.tasks.coloring.fewest import FewestColors
from openlm.tasks.coloring.instance import FEW_NOGOODS, Instance, most_nogoods
from openlm.tasks.graphs import FAMILIES

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Coloring(SearchTask, Picture[NogoodBatch], GraphSettings, PartlyEncoded):
    """A generated graph has `length` vertices, of mean degree `density`."""

    tries: int = 4
    max_flips: int | None = 2_000_000
    train_flips: int | None = None
    colors: Annotated[
        int | None,
        Setting(
            "The colours that are allowed. With a time limit, null is as few as are found.",
            low=1,
            high=MOST_VALUES,
        ),
    ] = 3
    graphs: Annotated[
        str,
        Setting("The family of generated graphs.", choices=FAMILIES, used_only_when=(GENERATING,)),
    ] = "uniform"
    variety: Annotated[
        float,
        Setting(
            "The share of generated graphs that are of any family, with 4 to 20 colours.",
            low=0,
            high=1,
            used_only_when=(GENERATING,),
        ),
    ] = 0.0
    train_variety: Annotated[
        float,
        Setting(
            "The same as variety, in training.",
            low=0,
            high=1,
            used_only_when=(GENERATING_TO_TRAIN,),
        ),
    ] = 0.5

    name = "coloring"
    anytime_strategy = FewestColors()  # which lowers the colours only if `colors` is None
    file_suffixes = (".col",)
    formats = graph_formats(formats.COL)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.settle_graph_settings()

    def check_size(self, length: int, density: float, prefix: str) -> None:
        graphs.check_size(length, density, prefix)

    def size(self, length: int, density: float) -> int:
        return 1 + round(length * self._fixed_colors() * (1 + density))

    def for_training(self) -> Self:
        return replace(super().for_training(), variety=self.train_variety)

    def instance(self, rng: np.random.Generator, length: int, density: float) -> Instance:
        if rng.random() >= self.variety:
            return Instance(
                graphs.random_graph(rng, self.graphs, length, density), self._fixed_colors()
            )
        # A step with more colours costs more, so these graphs are smaller. Their degree is near
        # the most that so many colours can cope with.
        colors = round(4 * 5 ** rng.random())
        family = rng.choice(["uniform", "uniform", *graphs.FAMILIES])
        vertices = max(8 * colors, 3 * length // (2 * colors))
        degree = colors * math.log(colors) * rng.uniform(1.35, 1.6) * (1 - 1.2 * colors / vertices)
        if family == "uniform":
            return Instance(graphs.random_graph(rng, family, vertices, degree), colors)
        graph = graphs.random_graph(
            rng, family, vertices, 0.65 * degree if family == "heavy_tailed" else 1.3 * colors
        )
        return Instance(graph, max(colors * (family == "heavy_tailed"), clique_size(graph)))

    def encode(self, instance: Instance) -> Nogoods:
        """For each edge and colour: both ends have it."""
        colors = np.arange(instance.colors, dtype=np.int32)[:, None]
        ends = instance.graph.ends if instance.is_encoded else instance.graph.ends[:0]
        return Nogoods(instance.graph.vertices, instance.colors, ends[:, None, :], colors)

    def check_encoded(self, instance: Instance) -> None:
        if not instance.is_encoded:
            raise InputError(
                f"this solver needs a nogood for each edge and colour. Here that makes "
                f"{instance.nogoods:,}, and there is room for {most_nogoods():,}: use "
                "solver=tabucol or dsatur, which need none"
            )

    def violations(self, instance: Instance, assignments: Values) -> NDArray[np.integer]:
        if assignments.size and not 0 <= assignments.min() <= assignments.max() < instance.colors:
            raise ValueError(f"an answer uses more than its {instance.colors} colours")
        return _conflicts(instance.graph, assignments).sum(-1)

    def line(self, instance: Instance, values: Values, violated: int) -> Line:
        return {
            "colors": values.tolist(),
            "conflicts": violated,
            **graphs.named(instance.graph.names),
        }

    def parse(self, source: Source) -> Iterator[Record]:
        graph = graphs.simple_graph(GraphReader(self).read(source), source.name)
        yield Record(source.id, graph.size * (self.colors or 1), graph)

    def adopt(self, value: object) -> EdgeList:
        return graphs.simple_graph(GraphReader(self).adopt(value), "the graph")

    def collate(self, records: Sequence[Record], device: torch.device) -> NogoodBatch:
        return NogoodBatch.of([self._as_instance(one.data) for one in records], self.encode, device)

    def _as_instance(self, data: EdgeList | Instance) -> Instance:
        if isinstance(data, Instance):  # a generated one has its own number of colours
            return data
        # No graph needs more colours than it has vertices, or one more than its largest degree.
        instance = Instance(data, min(self._fixed_colors(), max(1, data.vertices)))
        if instance.nogoods > FEW_NOGOODS:
            enough = 1 + int(np.bincount(data.ends.ravel()).max())
            instance = replace(instance, colors=min(instance.colors, enough))
        return replace(instance, is_encoded=instance.nogoods <= most_nogoods())

    def _fixed_colors(self) -> int:
        if self.colors is None:
            raise InputError(
                "task.colors=null asks for the fewest colours within a limit: use openlm solve, or "
                "give time_limit to openlm.predict or openlm.evaluate"
            )
        return self.colors

    def draw(self, instances: NogoodBatch, answers: Answers) -> "Figure | None":
        problem, _, values = first_best_try(self.violations, self.tries, instances, answers)
        instance = instances.sources[problem]
        conflicts = _conflicts(instance.graph, values)
        title = f"{len(set(values.tolist()))} colours, {conflicts.sum()} conflicts (red)"
        return graphs.draw_partition(instance.graph, values, conflicts, title)


def _conflicts(graph: EdgeList, colors: Values) -> NDArray[np.bool_]:
    return np.equal(colors[..., graph.ends[:, 0]], colors[..., graph.ends[:, 1]])
