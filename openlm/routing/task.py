"""What `task=tsp` and `task=cvrp` share."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Self

import torch
from torch import Tensor
from torch.nn.functional import pad

from openlm.core.abilities import Description, FastDecisions, NumberedTries, Picture
from openlm.core.anytime import Answer, Anytime, Runner, as_cost
from openlm.core.budget import Budget
from openlm.core.defaults import attempts_at
from openlm.core.encoding import Encoded
from openlm.core.errors import InputError, check_int
from openlm.core.network import Policy
from openlm.core.noise import Noise
from openlm.core.observation import Observation
from openlm.core.overrides import defining_class
from openlm.core.problem import Line, Record
from openlm.core.result import Result
from openlm.core.settings import Setting, check_settings
from openlm.core.task import Task
from openlm.core.usage import GENERATING, NETWORK_RUNS
from openlm.networks.attention import Nodes
from openlm.problems.routes.files import MOST_CUSTOMERS
from openlm.problems.routes.instance import routes_of
from openlm.problems.routes.problem import RoutingProblem
from openlm.rollout.step import Recorder
from openlm.routing import answering, compiled, generator, steps, verifier
from openlm.routing.batch import Instances
from openlm.routing.steps import State

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from torchmetrics import Metric

MOST_IN_ONE_PASS = 2_000  # customers, as the network holds a score for every two
_OF_THE_PROBLEM = ("start", "observe", "apply", "running", "answers", "verify", "reward", "collate")


@dataclass(frozen=True)
class Routing(
    Anytime,
    Task[Instances, State],
    Description[Instances],
    NumberedTries[Instances],
    FastDecisions[Instances],
    Picture[Instances],
    RoutingProblem,
):
    """An answer is int64 [rows, any]: the nodes in turn, where a 0 ends a route or is padding."""

    layout: Annotated[
        str,
        Setting(
            "uniform is the field's usual generator. varied adds clusters, grids, other places of "
            "the depot, other demands, and routes of 3 to 25 customers.",
            choices=("uniform", "varied"),
            used_only_when=(GENERATING,),
        ),
    ] = "uniform"
    starts: Annotated[
        int | None,
        Setting(
            "The first customers that are tried. null is all, and 1 leaves it to the policy.",
            low=1,
            used_only_when=(NETWORK_RUNS,),
        ),
    ] = None
    symmetries: Annotated[
        int,
        Setting(
            "The views of an instance, mirrored and turned, in each of which every start is tried.",
            low=1,
            high=8,
            used_only_when=(NETWORK_RUNS,),
        ),
    ] = 1

    default_seconds = 10.0
    headline = "cost"
    network_shape = (steps.FEATURES, 1)
    ignores_padding = True
    batch_budget = 2**18

    def __post_init__(self) -> None:
        check_settings(self, "task")

    @property
    def uses_density(self) -> bool:
        return False

    @property
    def views(self) -> int:
        return self.symmetries

    @property
    def encoded_size(self) -> int:
        return self.symmetries

    def for_training(self) -> Self:
        return replace(self, symmetries=1)

    def with_one_start(self) -> Self:
        return replace(self, starts=1)

    def check_size(self, length: int, density: float, prefix: str) -> None:
        check_int(f"{prefix}length", length, 1, MOST_CUSTOMERS)

    def size(self, length: int, density: float) -> int:
        return (length + 1) ** 2

    def generate(self, noise: Noise, length: int, density: float) -> Instances:
        is_varied = self.layout == "varied"
        points = (generator.varied_points if is_varied else generator.uniform_points)(noise, length)
        if self.is_tour:
            return Instances.generated(points, 0 * points[..., 0], torch.ones_like(noise.keys))
        make_demands = generator.varied_demands if is_varied else generator.uniform_demands
        return Instances.generated(points, *make_demands(noise, length))

    def describe(self, instances: Instances) -> Nodes:
        _check_fits_one_pass(instances)
        return steps.describe(instances, self.symmetries, self.is_tour)

    def attempts_at(self, instances: Instances) -> int:
        if self.starts != 1:
            _check_fits_one_pass(instances)
        customers = instances.width - 1
        return min(self.starts or customers, customers) * self.symmetries

    def start(self, instances: Instances, noise: Noise) -> State:
        state = steps.start(instances, self.is_tour)
        return steps.visit(instances, state, state.here) if self.is_tour else state

    def start_try(self, instances: Instances, noise: Noise, numbers: Tensor, tries: int) -> State:
        """The tries of a view begin at customers whose numbers are evenly spread."""
        if self.starts == 1:
            return self.start(instances, noise)
        in_view = max(1, tries // self.symmetries)
        first = 1 + numbers % in_view * (instances.counts - 1) // in_view
        state = steps.visit(instances, steps.start(instances, self.is_tour), first)
        return replace(state, home=first) if self.is_tour else state

    def observe(self, instances: Instances, state: State) -> Observation:
        return (steps.observe_tour if self.is_tour else steps.observe_routes)(instances, state)

    def apply(self, instances: Instances, state: State, operator: Tensor) -> State:
        return steps.visit(instances, state, operator)

    def running(self, instances: Instances, state: State) -> Tensor:
        return state.nodes_left > 0

    def step_limit(self, instances: Instances) -> int:
        customers = instances.width - 1
        return customers if self.is_tour else 2 * customers - 1

    def decides_fast(self, network: Policy, instances: Instances) -> bool:
        return compiled.suits(network, instances)

    def fast_decisions(
        self,
        policy: Encoded,
        instances: Instances,
        state: State,
        noise: Noise | None,
        record: Recorder | None,
    ) -> State:
        return compiled.roll_out(policy, instances, state, noise, self.is_tour, record)

    def answers(self, instances: Instances, state: State) -> Tensor:
        return steps.from_the_depot(instances, state) if self.is_tour else state.visits

    def verify(self, instances: Instances, answers: Tensor) -> verifier.RouteVerdicts:
        return verifier.verify(instances, answers, self.is_tour)

    def reward(self, instances: Instances, state: State) -> Tensor:
        """Minus the length of the way so far, and of the way home."""
        places = torch.arange(state.visits.shape[1], device=state.home.device)
        path = torch.where(places < state.length[:, None], state.visits, state.home[:, None])
        path = path if self.is_tour else pad(path, (1, 0))
        return -verifier.path_length(instances, path).float()

    def metrics(self) -> dict[str, "Metric"]:
        from openlm.routing import metrics  # torchmetrics is slow to import

        return super().metrics() | {"cost": metrics.Cost(), "mean_cost": metrics.MeanCost()}

    def predictions(
        self, instances: Instances, answers: Tensor, verdicts: verifier.RouteVerdicts
    ) -> Iterator[Line]:
        tries = attempts_at(self, instances)
        costs = verdicts.cost.masked_fill(~verdicts.solved, torch.inf).view(-1, tries)
        for number, best in enumerate(costs.argmin(1).tolist()):
            row = number * tries + best
            demand, customer = instances.demands[row].max(0)
            if demand > instances.capacity[row]:
                reason = f"the demand of customer {customer} is above the capacity"
                yield {"routes": None, "cost": None, "status": "unsatisfiable", "reason": reason}
                continue
            cost, routes = float(verdicts.cost[row]), routes_of(answers[row].cpu().numpy())
            if not verdicts.solved[row]:
                yield {"routes": routes, "cost": None, "status": "wrong"}
                continue
            is_whole = bool(instances.rounding[row, 0])
            yield {"routes": routes, "cost": int(cost) if is_whole else cost, "status": "solved"}

    def collate(self, records: Sequence[Record], device: torch.device) -> Instances:
        return Instances.of([record.data for record in records], device)

    def draw(self, instances: Instances, answers: Tensor) -> "Figure | None":
        """The best of the first instance's tries."""
        from openlm.routing.picture import draw_routes  # matplotlib is slow to import

        tries = min(len(answers), attempts_at(self, instances))
        first = self.select(instances, torch.arange(tries, device=answers.device))
        verdicts = self.verify(first, answers[:tries])
        best = answers[verdicts.cost.masked_fill(~verdicts.solved, torch.inf).argmin()]
        return draw_routes(instances.instance(0, self.is_tour), routes_of(best.cpu().numpy()))

    # Within a budget.

    @property
    def obstacle_to_parts(self) -> str | None:
        """Parts are cut and joined as this class defines the problem, not as a subclass may."""
        own = [name for name in _OF_THE_PROBLEM if defining_class(type(self), name) is not Routing]
        return f"would skip {type(self).__name__}'s own {' and '.join(own)}" if own else None

    def answers_within(self, record: Record, budget: Budget, runner: Runner) -> Iterator[Answer]:
        return answering.answers_within(self, record, budget, runner)

    def best_answer(self, record: Record, result: Result) -> Answer:
        line = next(result.lines())
        cost = as_cost(x) if isinstance(x := line.get("cost"), int | float) else None
        return Answer(line, bool(result.verdicts.solved.any()), record, cost, result=result)

    def remark_on(self, answer: Answer) -> str:
        return answering.remark_on(answer)


def _check_fits_one_pass(instances: Instances) -> None:
    if instances.width > MOST_IN_ONE_PASS + 1:
        raise InputError(
            f"a policy builds routes for at most {MOST_IN_ONE_PASS:,} customers in one pass, not "
            f"{instances.width - 1:,}: give it a time limit, or use solver=rerouting"
        )
