"""What only some tasks have. A task gains an ability by inheriting its class."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self

from openlm.core.errors import InputError
from openlm.core.problem import InstancesT, Line, Record

if TYPE_CHECKING:
    import torch
    from matplotlib.figure import Figure
    from torch import Tensor

    from openlm.core.encoding import Encoded
    from openlm.core.network import Policy
    from openlm.core.noise import Noise
    from openlm.core.observation import Episodes, LossTerm, Observation
    from openlm.files.sources import Source


class Teacher(Generic[InstancesT]):
    """The ability to say which operators are right, which `objective=imitation` needs."""

    def demonstrate(self, instances: InstancesT) -> LossTerm:
        """The teacher's choices on a batch of `instances`, usually as `Examples`."""
        raise NotImplementedError


class Description(Generic[InstancesT]):
    """The ability to describe an instance to a network's `encode`, which reads it once.

    All the tries and steps of the instance share the result.
    """

    @property
    def has_description(self) -> bool:
        """False if, with its present settings, the task is for networks that encode nothing."""
        return True

    @property
    def views(self) -> int:
        """How many descriptions each instance has. Its tries are shared equally among them."""
        return 1

    @property
    def encoded_size(self) -> int:
        """How many times more of `batch_budget` a try takes than `Task.size` says, once encoded."""
        return 1

    def describe(self, instances: InstancesT) -> object:
        """A tensor or a dataclass of them, with `views` rows for each of the `instances`."""
        raise NotImplementedError


class NumberedTries(Generic[InstancesT]):
    """The ability to begin each try of an instance in a way of its own.

    A single try, and a beam, begin at `Task.start`.
    """

    def attempts_at(self, instances: InstancesT) -> int | None:
        """The tries that evaluation makes at each of these `instances`. None is `attempts()`."""
        return None

    def with_one_start(self) -> Self:
        """The task for a solver that makes no rollouts, such as a beam or a baseline."""
        return self

    def start_try(self, instances: InstancesT, noise: Noise, numbers: Tensor, tries: int) -> object:
        """As `Task.start` on `instances` and `noise`, for tries with these int64 `numbers`.

        Each instance has `tries` rows side by side, which are numbered from 0.
        """
        raise NotImplementedError


class FileFormat(Generic[InstancesT]):
    """The ability to take a user's instances. Define `collate`, and `read` or `parse`."""

    file_suffixes: ClassVar[tuple[str, ...]] = ()  # what to read in a folder
    formats: ClassVar[tuple[str, ...]] = ()  # from `openlm.files.formats`, to go by content

    def read(self, path: Path) -> Iterator[Record]:
        """The instances of the plain file at `path`. Compression and archives are undone first."""
        raise InputError(f"{type(self).__name__} has no file format, so it cannot read {path}")

    def parse(self, source: Source) -> Iterator[Record]:
        """As `read`, but streamed from `source`, which is an `openlm.files.sources.Source`."""
        raise NotImplementedError

    def adopt(self, value: object) -> object:
        """The `data` of a record for another library's `value`, such as a NetworkX graph."""
        raise InputError(f"{type(self).__name__} cannot take a {type(value).__name__}")

    def collate(self, records: Sequence[Record], device: torch.device) -> InstancesT:
        """One batch on `device`, with a row for each of `records`."""
        raise NotImplementedError

    def check_fits_policy(self, record: Record) -> None:
        """Raise an `InputError` if this task's policy cannot take the `record`."""
        return


class FastRollout(Generic[InstancesT]):
    """A faster path than the step loop, with the same operators and the same gradient.

    It is not taken for a subclass that overrides one of the methods that it stands in for.
    """

    def rollout_path(self, requested: str, instances: InstancesT, sample: bool) -> str:
        """Either "step", or the name of the path that `fast_rollout` takes.

        `requested` is the `rollout` setting, and `sample` is false for greedy rollouts of the
        `instances`.
        """
        if requested not in ("auto", "step"):
            raise InputError(f"rollout must be auto or step for this task, not {requested}")
        return "step"

    def bypasses_forward(self, policy: Policy) -> bool:
        """Whether the fast path would compute the `policy` without calling its `forward`."""
        return False

    def fast_rollout(
        self, policy: Policy, instances: InstancesT, noise: Noise, sample: bool
    ) -> object:
        """The answers that the step loop would give with this `policy` on these `instances`.

        If `sample` is true, step t of a row is sampled with number t of that row's `noise`.
        """
        raise NotImplementedError

    def explore(self, policy: Policy, instances: InstancesT, noise: Noise) -> Episodes | None:
        """Rollouts of the `policy` on the `instances`, sampled with `noise`, to learn from.

        None leaves them to the step loop.
        """
        return None

    def score_population(
        self, policies: Sequence[Policy], instances: InstancesT, noise: Noise
    ) -> Tensor | None:
        """float [policies, rows]: the scores of all `policies` on the same `instances` and `noise`.

        With None, they are scored one at a time.
        """
        return None


class FastDecisions(Generic[InstancesT]):
    """A faster path than the step loop for one kind of network that encodes.

    It is not taken for a subclass that has a state or a step of its own.
    """

    def decides_fast(self, network: Policy, instances: InstancesT) -> bool:
        raise NotImplementedError

    def fast_decisions(
        self,
        policy: Encoded,
        instances: InstancesT,
        state: Any,
        noise: Noise | None,
        record: Callable[[Observation, Tensor, Tensor | None], object] | None,
    ) -> object:
        """The state that the step loop would reach from `state`, and the calls of `record`."""
        raise NotImplementedError


class FastPredictions(Generic[InstancesT]):
    """The ability to write many predictions without making a dictionary for each."""

    def prediction_text(
        self, ids: Sequence[str | int], instances: InstancesT, answers: Any, verdicts: Any
    ) -> Iterator[bytes | memoryview]:
        """The lines of `predictions` with their ids, as pieces of a JSON Lines file."""
        raise NotImplementedError


class Picture(Generic[InstancesT]):
    """The ability to draw an answer, for a run's folder, W&B and `openlm solve --picture`."""

    draws_for_wandb_only: ClassVar[bool] = False

    def draw(self, instances: InstancesT, answers: Any) -> Figure | None:
        """A picture of the first of the `instances` and `answers`, or None if it is too large."""
        return None


class BeamHints:
    """What a task may tell `solver=beam`, which needs none of it."""

    # If true, an instance's search ends with its first solution, as no later one scores better.
    first_solution_is_best: ClassVar[bool] = False
    beam_by_default: ClassVar[bool] = False  # whether `openlm solve` uses a beam unless told not to

    @property
    def beam_value_weight(self) -> float | None:
        """What a network's value counts beside a log-probability. None leaves the value unused."""
        return None


def beams_by_default(kind: type) -> bool:
    return issubclass(kind, BeamHints) and kind.beam_by_default


class OwnBeam:
    """A beam search of the task's own, which `solver=beam` then stands for."""

    own_beam_class: ClassVar[str]


class Repair(Generic[InstancesT]):
    """The ability to make a network's answers right. A score is always of the network alone."""

    def repaired(self, instances: InstancesT, answers: Tensor) -> tuple[object, list[Line]]:
        """Right answers to the `instances`, and for each the fields that say what was changed."""
        raise NotImplementedError


class Variants:
    """A task with several variants, each of which has a policy of its own, as puzzles have."""

    variant_field: ClassVar[str]  # the setting that chooses one

    @classmethod
    def variant_of(cls, lines: Iterable[tuple[int, str]]) -> str | None:
        """The variant that a file with these numbered `lines` is for, if its content tells."""
        return None

    @classmethod
    def solver_for_variant(cls, variant: str | None) -> str | None:
        """The name of the solver for a `variant` that needs no network."""
        return None


class Proof:
    """The ability to prove that a policy is always right."""

    def certify(self, policy: Policy, device: torch.device) -> bool | None:
        """Whether the greedy `policy`, which is on `device`, solves every satisfiable instance.

        None means that this cannot be decided.
        """
        return None


@dataclass(frozen=True)
class Reply:
    """A language model's answer to a prompt."""

    content: str  # without any reasoning that the server sent apart
    cut_off: bool = False  # by the token limit
    refused: bool = False  # in the server's own field for that


class Prompts(Generic[InstancesT]):
    """The ability to put instances to a language model, which `solver=llm` needs."""

    failure_kinds: ClassVar[tuple[str, ...]] = ()  # of replies that are no attempt

    def prompter(self, template: Path | None) -> Callable[[InstancesT], list[str]]:
        """What writes a batch's prompts, from the user's template if there is one."""
        raise NotImplementedError

    def read_replies(
        self, instances: InstancesT, given: Sequence[Reply | None]
    ) -> tuple[object, list[str]]:
        """Answers for the verifier, and each reply's kind. None stands for one that never came."""
        raise NotImplementedError
