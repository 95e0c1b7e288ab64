"""Max-Cut on the search engine."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Self, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from openlm.core.abilities import Picture
from openlm.core.anytime import Answer, Runner
from openlm.core.budget import Budget
from openlm.core.errors import InputError
from openlm.core.network import Policy
from openlm.core.noise import Noise
from openlm.core.problem import Line, Record
from openlm.core.result import Result
from openlm.core.settings import Setting
from openlm.core.usage import GENERATING, GENERATING_TO_TRAIN
from openlm.files import formats
from openlm.files.edges import EdgeList
from openlm.files.graph_settings import GraphSettings
from openlm.files.graphs import GraphReader
from openlm.files.sources import Source
from openlm.kernels.nogoods.indexed import Values
from openlm.kernels.programs.controls import NUM_CONTROLS
from openlm.kernels.weights import KernelWeights
from openlm.problems.built_in import BUILT_IN
from openlm.problems.nogoods import NogoodProblem
from openlm.problems.programs.program import exact_sum
from openlm.problems.search_settings import PartlyEncoded
from openlm.search import Nogoods, SearchTask
from openlm.search.policy_table import scores_moves_alone
from openlm.search.problems import Answers, NogoodBatch, allowed_steps
from openlm.search.tries import first_best_values, tries_of
from openlm.search.weights import for_programs
from openlm.tasks import graphs
from openlm.tasks.graphs import FAMILIES
from openlm.tasks.maxcut.reading import check_weight, graph_to_cut
from openlm.tasks.maxcut.verdicts import Verdicts, as_number
from openlm.tasks.maxcut.weights import (
    as_answers,
    is_weighted,
    program_features,
    score_as_programs,
    search_as_programs,
    see_weights,
    whole_weights,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from torchmetrics import Metric


@dataclass(frozen=True)
class MaxCut(SearchTask, PartlyEncoded, Picture[NogoodBatch], GraphSettings):
    """A generated graph has `length` vertices, of mean degree `density`."""

    tries: int = 20
    max_flips: int | None = None
    train_flips: int | None = None
    train_flips_per_variable: int = 100
    graphs: Annotated[
        str,
        Setting("The family of generated graphs.", choices=FAMILIES, used_only_when=(GENERATING,)),
    ] = "uniform"
    variety: Annotated[
        float,
        Setting(
            "The share of generated graphs that are of any family and degree, some with "
            "weights of -1.",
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
    ] = 0.9
    weights: Annotated[
        str,
        Setting(
            "The weights of generated graphs: 1 or -1, or those times a size that is normal.",
            choices=("unit", "normal"),
            used_only_when=(GENERATING,),
        ),
    ] = "unit"
    repeats: Annotated[
        str | None,
        Setting(
            "Whether an edge that is listed again adds its weight. null refuses such a graph.",
            choices=("sum", "once"),
        ),
    ] = None
    ignore_loops: Annotated[
        bool, Setting("Whether weights on the diagonal are self-loops, and not a QUBO's.")
    ] = False

    name = "maxcut"
    formats, file_suffixes = BUILT_IN[name].formats, BUILT_IN[name].suffixes
    headline = "best_cut"
    sees_progress = True
    default_seconds = 10

    def __post_init__(self) -> None:
        super().__post_init__()
        self.settle_graph_settings()

    def check_size(self, length: int, density: float, prefix: str) -> None:
        graphs.check_size(length, density, prefix)

    def for_training(self) -> Self:
        return replace(super().for_training(), variety=self.train_variety)

    def instance(self, rng: np.random.Generator, length: int, density: float) -> EdgeList:
        graph = self._signed_graph(rng, length, density)
        if self.weights == "unit":
            return graph
        sizes = np.ceil(1000 * abs(rng.standard_normal(len(graph.ends))))
        return replace(graph, weights=graph.weights * sizes)

    def _signed_graph(self, rng: np.random.Generator, length: int, density: float) -> EdgeList:
        if rng.random() >= self.variety:
            return graphs.random_graph(rng, self.graphs, length, density)
        family = rng.choice(["uniform", *graphs.FAMILIES])
        degree = 2 * 25 ** rng.random()
        graph = graphs.random_graph(rng, family, length, degree)
        signed = rng.random() < (0.7 if family == "toroidal" else 0.25)
        return replace(graph, weights=rng.choice([-1.0, 1.0], len(graph.ends))) if signed else graph

    def encode(self, instance: EdgeList) -> Nogoods:
        """For each edge, the two ways of not cutting it, or for a weight of -1, of cutting it."""
        sides = np.arange(2, dtype=np.int8)[:, None] ^ (instance.weights < 0)[
            :, None, None
        ] * np.array([0, 1], np.int8)
        return Nogoods(instance.vertices, 2, instance.ends[:, None, :], sides)

    def violations(self, instance: EdgeList, assignments: Values) -> NDArray[np.integer]:
        """The weight that is lost, in the unit of `whole_weights`."""
        is_lost = _is_cut(instance, assignments) != (instance.weights > 0)
        return is_lost @ abs(whole_weights(instance)) if is_weighted(instance) else is_lost.sum(-1)

    def verify(self, instances: NogoodBatch, answers: Answers) -> Verdicts:
        verdicts = super().verify(instances, answers)
        if not any(map(is_weighted, instances.sources)):
            most = instances.by_row([int((graph.weights > 0).sum()) for graph in instances.sources])
            return Verdicts(**vars(verdicts), cut=most - verdicts.violated)
        graphs_by_row = (instances.sources[number] for number in instances.problem.tolist())
        cuts = list(map(_weight_of_cut, graphs_by_row, answers.assignment.numpy()))
        cut = torch.tensor(cuts, dtype=torch.float64, device=instances.device)
        return Verdicts(**vars(verdicts), cut=cut)

    # A policy over the features of a binary program sees weights. It has that search's kernel.

    @property
    def network_shape(self) -> tuple[int, int]:
        features, outputs = super().network_shape
        return features, outputs + (NUM_CONTROLS if see_weights(self.features) else 0)

    def check_encoded(self, instance: EdgeList) -> None:
        if see_weights(self.features):
            raise InputError(
                "a policy that sees weights runs only in its kernel, sampled: use rollout=auto and "
                "decoding=sample, and train it with objective=cmaes or es"
            )
        if is_weighted(instance):
            raise InputError(
                "this graph has weights other than 1 and -1, which this search would ignore. Use "
                "solver=annealing, or ckpt_path=bundled, which then picks a policy that sees them"
            )

    def bypasses_forward(self, policy: Policy) -> bool:
        if not see_weights(self.features):
            return super().bypasses_forward(policy)
        return not scores_moves_alone(program_features(self.features), policy)

    def kernel_weights(self, network: Policy, device: torch.device) -> KernelWeights:
        if not see_weights(self.features):
            return super().kernel_weights(network, device)
        return for_programs(program_features(self.features), [network], device)

    def fast_rollout(
        self, policy: Policy, instances: NogoodBatch, noise: Noise, sample: bool
    ) -> Answers:
        if not see_weights(self.features):
            return super().fast_rollout(policy, instances, noise, sample)
        limits = [(steps, None) for steps in allowed_steps(self, instances).tolist()]
        return as_answers(instances, search_as_programs(self, [policy], instances, noise, limits))

    def score_population(
        self, policies: Sequence[Policy], instances: NogoodBatch, noise: Noise
    ) -> Tensor:
        if not see_weights(self.features):
            return super().score_population(policies, instances, noise)
        return score_as_programs(self, policies, instances, noise)

    def metrics(self) -> dict[str, "Metric"]:
        from openlm.tasks.maxcut.metrics import BestCut, MeanCut  # torchmetrics is slow to import

        return {
            "best_cut": BestCut(self.tries),
            "mean_cut": MeanCut(),
            "flips": super().metrics()["flips"],
        }

    def predictions(
        self,
        instances: NogoodBatch,
        answers: Answers,
        verdicts: Verdicts,  # type: ignore[override]
    ) -> Iterator[Line]:
        for place, tries in enumerate(tries_of(self.tries, instances, answers, verdicts)):
            graph, sides = cast(EdgeList, tries.instance), tries.assignments[tries.best]
            row = place * self.tries + tries.best
            status = "solved" if verdicts.solved[row] else "best_found"
            yield {
                "sides": sides.tolist(),
                "cut": as_number(verdicts.cut[row]),
                **graphs.named(graph.names),
                "status": status,
            }

    def bundled_ckpt_for(self, record: Record) -> str:
        return "maxcut_weighted" if is_weighted(record.data) else self.bundled_ckpt_name

    def answers_within(self, record: Record, budget: Budget, runner: Runner) -> Iterator[Answer]:
        if see_weights(self.features):  # such a policy is a tabu search, and does not anneal
            return NogoodProblem.answers_within(self, record, budget, runner)
        return super().answers_within(record, budget, runner)

    def best_answer(self, record: Record, result: Result) -> Answer:
        return replace(super().best_answer(record, result), solved=True)  # any cut is an answer

    def remark_on(self, answer: Answer) -> str:
        return f"cut {answer.line['cut']}"

    def parse(self, source: Source) -> Iterator[Record]:
        listed = GraphReader(self, check_weight).read(source)
        # DIMACS defines an edge that is listed again as the same edge.
        repeats = self.repeats or ("once" if source.format == formats.COL else None)
        graph = graph_to_cut(listed, source.name, repeats, self.ignore_loops)
        yield Record(source.id, 4 * graph.size, graph)

    def adopt(self, value: object) -> EdgeList:
        listed = GraphReader(self, check_weight).adopt(value)
        return graph_to_cut(listed, "the graph", self.repeats, self.ignore_loops)

    def draw(self, instances: NogoodBatch, answers: Answers) -> "Figure | None":
        graph, sides = first_best_values(self, instances, answers)
        cut = _is_cut(graph, sides)
        title = f"A cut of {_weight_of_cut(graph, sides):.12g}; the red edges lose weight"
        return graphs.draw_partition(
            graph, sides, (cut != (graph.weights > 0)) & (graph.weights != 0), title
        )


def _is_cut(graph: EdgeList, sides: Values) -> NDArray[np.bool_]:
    return np.not_equal(sides[..., graph.ends[:, 0]] > 0, sides[..., graph.ends[:, 1]] > 0)


def _weight_of_cut(graph: EdgeList, sides: Values) -> float:
    return float(exact_sum(graph.weights[_is_cut(graph, sides)]))
