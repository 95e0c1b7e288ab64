"""What the policy sees, how it chooses, and what it learns from."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from openlm.core.encoding import Encoded
from openlm.core.network import Edges, Memory, Output, Policy, run
from openlm.core.noise import Noise
from openlm.core.overrides import overridden_after


def choose(logits: Tensor, uniform: Tensor | None) -> Tensor:
    """int64 [rows]: the first best operator, or the one whose share of [0, 1) holds `uniform`."""
    if uniform is None:
        # Over just two, a comparison is many times quicker than argmax.
        return torch.lt(*logits.unbind(-1)).long() if logits.shape[-1] == 2 else logits.argmax(-1)
    bounds = logits.softmax(-1).cumsum(-1)
    # Dividing by the total keeps rounding from ever reaching an operator of probability zero.
    return (bounds[..., :-1] / bounds[..., -1:] <= uniform[..., None]).sum(-1)


@dataclass(frozen=True)
class Observation:
    """What the policy sees of each row's state.

    With `features` [rows, features] the network gives one logit per operator. With [rows,
    operators, features] it has one output, and scores each operator on its own. An operator that is
    not `available` is never chosen. `edges` go to a network that takes them.

    A network that has encoded the instance may also take a `state`: any tensors with their rows
    first, such as the number of the node that it is at.
    """

    features: Tensor
    available: Tensor | None = None  # bool [rows, operators]; None when all are
    edges: Edges | None = None  # for a network that takes them
    state: object = None

    def evaluate(self, policy: Policy, memory: Memory = None) -> Output:
        """Run `policy` with its `memory`. Unavailable operators get a logit that bars them."""
        if isinstance(policy, Encoded):
            logits, memory, value = policy(self.features, self.available, self.state, memory)
        else:
            logits, memory, value = run(policy, self.features, self.edges, memory)
        logits = logits.flatten(1).float()
        if self.available is not None:
            logits = torch.where(self.available, logits, -1e30)
        return Output(logits, memory, value)

    def logits(self, policy: Policy) -> Tensor:
        """float [rows, operators]: the logits of `policy`, as `evaluate` gives them."""
        return self.evaluate(policy).logits

    def decide(
        self, policy: Policy, memory: Memory, uniform: Tensor | None
    ) -> tuple[Tensor, Memory]:
        """The operators that `policy` chooses, and its `memory` for the next step.

        They are sampled with `uniform`, one number for each row, or greedy if that is None.
        """
        output = self.evaluate(policy, memory)
        return choose(output.logits, uniform), output.memory


class RandomChoice(ABC):
    """An observation that decides in a way of its own, and says how `solver=random` would."""

    @abstractmethod
    def choose_at_random(self, noise: Noise) -> Tensor: ...


class LossTerm(Protocol):
    """Something to learn from, which becomes a loss once it is given the policy."""

    def loss(self, policy: Policy) -> Tensor: ...


class Measured(ABC):
    """A loss term that also says how undecided the policy is."""

    @abstractmethod
    def figures(self, policy: Policy) -> dict[str, Tensor]:
        """The "loss", and the mean "entropy" of the choices that it is about."""

    def loss(self, policy: Policy) -> Tensor:
        """The loss of `policy` alone."""
        return self.figures(policy)["loss"]


def figures_of(term: LossTerm, policy: Policy) -> dict[str, Tensor]:
    if isinstance(term, Measured) and not overridden_after(term, "figures", ["loss"]):
        return term.figures(policy)
    return {"loss": term.loss(policy)}


class Scheduled(ABC):
    """A loss term that changes as training goes on."""

    @abstractmethod
    def at(self, progress: Tensor) -> LossTerm:
        """The term when this share of the training is done."""


@dataclass(frozen=True)
class Examples(Measured):
    """What to learn from: an `observation`, and `weights` on each row's operators.

    The loss is minus the weighted sum of the operators' log-probabilities.
    """

    observation: Observation
    weights: Tensor  # float [rows, operators]

    @classmethod
    def of_choices(
        cls, observation: Observation, chosen: Tensor, weights: Tensor, operators: int
    ) -> "Examples":
        """Examples that teach the operator `chosen` for each row of `observation`.

        `weights` is [rows], and `operators` is how many there are to choose from.
        """
        is_chosen = chosen[:, None] == torch.arange(operators, device=chosen.device)
        return cls(observation, is_chosen * weights[:, None])

    def figures(self, policy: Policy) -> dict[str, Tensor]:
        """The loss of `policy`, and its entropy on the rows, each counted by its weight."""
        logs = self.observation.logits(policy).log_softmax(-1)
        with torch.no_grad():
            shares = self.weights.abs().sum(-1, keepdim=True)
            entropy = -(logs.exp() * logs * shares).sum() / shares.sum().clamp(min=1e-30)
        return {"loss": -(self.weights * logs).sum(), "entropy": entropy}


@dataclass(frozen=True)
class Episodes:
    """Sampled rollouts, with their `rewards` and, where the task has its own, their `scores`.

    `credit` turns advantages, shaped as `rewards`, into the loss term of the choices that were
    made.
    """

    rewards: Tensor  # float [rows, rewards], as `Task.reward` gives them
    credit: Callable[[Tensor], LossTerm]
    scores: Tensor | None = None  # as `Task.rollout_score`, where the task has its own
