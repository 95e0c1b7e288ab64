"""Graph colouring on the search engine."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import TYPE_CHECKING, Annotated, Self, cast

import numpy as np
import torch
from numpy.typing import NDArray

from openlm.core.abilities import Picture
from openlm.core.anytime import Answer, Runner
from openlm.core.budget import Budget
from openlm.core.errors import InputError
from openlm.core.problem import Line, Record
from openlm.core.settings import Setting
from openlm.core.usage import GENERATING, GENERATING_TO_TRAIN
from openlm.files.edges import EdgeList
from openlm.files.graph_settings import GraphSettings
from openlm.files.graphs import GraphReader
from openlm.files.sources import Source
from openlm.kernels.nogoods.indexed import Values
from openlm.kernels.nogoods.indexing import MOST_VALUES
from openlm.problems.built_in import BUILT_IN
from openlm.problems.search_settings import PartlyEncoded
from openlm.search import Nogoods, SearchTask
from openlm.search.problems import Answers, NogoodBatch
from openlm.search.tries import first_best_values
from openlm.tasks import graphs
from openlm.tasks.coloring.bounds import clique_size
from openlm.tasks.coloring.fewest import Descent, colors_in
from openlm.tasks.coloring.instance import FEW_NOGOODS, Instance, most_nogoods
from openlm.tasks.graphs import FAMILIES

if TYPE_CHECKING:
    from matplotlib.figure import Figure

log = logging.getLogger(__name__)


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
    formats, file_suffixes = BUILT_IN[name].formats, BUILT_IN[name].suffixes
    default_seconds = 10
    open_fields = ("colors",)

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

    def answers_within(self, record: Record, budget: Budget, runner: Runner) -> Iterator[Answer]:
        """With the colours allowed, or if they are open, with as few as are found."""
        graph = record.data.graph if isinstance(record.data, Instance) else record.data
        descent = Descent(self, replace(record, data=graph), budget, runner)
        if self.colors is None:
            yield from descent.fewer_and_fewer()
            return
        instance = Instance(graph, min(self.colors, max(1, graph.vertices)))
        if instance.nogoods > FEW_NOGOODS and not isinstance(record.data, Instance):
            for answer in descent.greedy_answers():
                if colors_in(answer) <= self.colors:
                    yield answer
                    return
            if not descent.needs_nogoods:
                record = replace(record, data=replace(instance, is_encoded=False))
        yield from super().answers_within(record, budget, runner)

    def record_to_tune_on(self, record: Record, budget: Budget, runner: Runner) -> Record:
        """A graph is to be coloured with as few colours as the present policy soon finds."""
        if self.colors is not None:
            return record
        *_, best = self.answers_within(record, budget, runner)
        colors = max(1, colors_in(best))
        log.info("%s is to be coloured with %d colours", record.id, colors)
        return replace(record, data=Instance(record.data, colors))

    def figures_of_lines(self, lines: Sequence[Line]) -> dict[str, float | None]:
        used = [len(set(cast(list[int], x["colors"]))) for x in lines if x["status"] == "solved"]
        return {"mean_colors": fmean(used) if used else None}

    def remark_on(self, answer: Answer) -> str:
        if not answer.solved:
            return f"not coloured; {answer.cost} conflicts are left with {self.colors} colours"
        how = ", by the greedy rule that runs before any search" * ("found_by" in answer.line)
        return f"coloured with {colors_in(answer)} colours{how}"

    def draw(self, instances: NogoodBatch, answers: Answers) -> "Figure | None":
        instance, values = first_best_values(self, instances, answers)
        conflicts = _conflicts(instance.graph, values)
        title = f"{len(set(values.tolist()))} colours, {conflicts.sum()} conflicts (red)"
        return graphs.draw_partition(instance.graph, values, conflicts, title)


def _conflicts(graph: EdgeList, colors: Values) -> NDArray[np.bool_]:
    return np.equal(colors[..., graph.ends[:, 0]], colors[..., graph.ends[:, 1]])
