"""What only some tasks have. A task gains an ability by inheriting its class."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import torch
from torch import Tensor

from openlm.core.errors import InputError
from openlm.core.network import Policy
from openlm.core.noise import Noise
from openlm.core.observation import Episodes, LossTerm

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def defines(task: object, method: Callable[..., Any]) -> bool:
    """Whether the task has its own version of an ability's method, such as `Picture.draw`."""
    return getattr(type(task), method.__name__, method) is not method


@dataclass(frozen=True)
class Record:
    """One instance read from a file."""

    id: str | int
    size: int  # as `Task.size`
    data: Any
    kind: int = 0  # records of different kinds never share a batch


class Teacher:
    def demonstrate(self, instances: Any) -> LossTerm:
        """A teacher's choices, for `objective=imitation`: usually `Examples`."""
        raise NotImplementedError


class FileFormat:
    """Define `collate`, and `read` or `parse`."""

    file_suffixes: ClassVar[tuple[str, ...]] = ()  # what to read in a folder
    formats: ClassVar[tuple[str, ...]] = ()  # from `openlm.files.formats`, to go by content

    def read(self, path: Path) -> Iterator[Record]:
        """The instances of a plain file. Compression, archives and pipes are undone first."""
        raise InputError(f"{type(self).__name__} has no file format, so it cannot read {path}")

    def parse(self, source: Any) -> Iterator[Record]:
        """As `read`, but streamed from an `openlm.files.sources.Source`."""
        raise NotImplementedError

    def adopt(self, value: Any) -> Any:
        """The `data` of a record for another library's object, such as a NetworkX graph."""
        raise InputError(f"{type(self).__name__} cannot take a {type(value).__name__}")

    def collate(self, records: Sequence[Record], device: torch.device) -> Any:
        raise NotImplementedError

    def check_fits_policy(self, record: Record) -> None:
        """Refuse an instance that this task's policy cannot take."""
        return


class FastRollout:
    """A faster path than the step loop, with the same operators and the same gradient."""

    def rollout_path(self, requested: str, instances: Any, sample: bool) -> str:
        """The path that `rollout=requested` takes: "step", or one that `fast_rollout` runs."""
        if requested not in ("auto", "step"):
            raise InputError(f"rollout must be auto or step for this task, not {requested}")
        return "step"

    def would_skip(self, policy: Policy) -> bool:
        """Whether the fast path would compute this network without calling its `forward`."""
        return False

    def fast_rollout(self, policy: Policy, instances: Any, noise: Noise, sample: bool) -> Any:
        """The step loop's answers, sooner."""
        raise NotImplementedError

    def explore(self, policy: Policy, instances: Any, noise: Noise) -> Episodes | None:
        """Sampled rollouts to learn from. None leaves them to the step loop."""
        return None

    def score_population(
        self, policies: Sequence[Policy], instances: Any, noise: Noise
    ) -> Tensor | None:
        """float [policies, rows]: every policy's scores on the same noise. None: one at a time."""
        return None


class FastPredictions:
    def prediction_text(
        self, ids: Sequence[str | int], instances: Any, answers: Any, verdicts: Any
    ) -> Iterator[Any]:
        """The bytes of `predictions` as JSON Lines with their ids, in pieces, sooner."""
        raise NotImplementedError


class Picture:
    draws_for_wandb_only: ClassVar[bool] = False

    def draw(self, instances: Any, answers: Any) -> "Figure | None":
        """A picture of the first instance's answer."""
        return None


class Proof:
    def certify(self, policy: Policy, device: torch.device) -> bool | None:
        """Whether the greedy policy solves every satisfiable instance. None: cannot be decided."""
        return None


@dataclass(frozen=True)
class Reply:
    """A language model's answer to a prompt."""

    content: str  # without any reasoning that the server sent apart
    cut_off: bool = False  # by the token limit
    refused: bool = False  # in the server's own field for that


class Prompts:
    """For `solver=llm`."""

    failure_kinds: ClassVar[tuple[str, ...]] = ()  # of replies that are no attempt

    def prompter(self, template: Path | None) -> Callable[[Any], list[str]]:
        """What writes a batch's prompts, from the user's template if there is one."""
        raise NotImplementedError

    def read_replies(self, instances: Any, given: Sequence[Reply | None]) -> tuple[Any, list[str]]:
        """Answers for the verifier, and each reply's kind. None stands for one that never came."""
        raise NotImplementedError
