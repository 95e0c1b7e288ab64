"""`objective=self_imitation`."""

from dataclasses import dataclass
from typing import Annotated, cast

from torch import Tensor

from openlm.beam import beam_trajectory
from openlm.core.batch import Batch, Context
from openlm.core.observation import figures_of
from openlm.core.settings import Setting, check_settings
from openlm.core.usage import is_null
from openlm.learn.reinforce import PolicyGradient
from openlm.rollout import explore


@dataclass(frozen=True)
class SelfImitation(PolicyGradient):
    """The policy imitates its own best try at each instance, or the answer of its own beam."""

    tries: Annotated[
        int,
        Setting(
            "The rollouts of each instance, of which the best is imitated.",
            low=2,
            used_only_when=(is_null("objective.width"),),
        ),
    ] = 32
    width: Annotated[
        int | None, Setting("The width of a beam whose answer is imitated instead.", low=1)
    ] = None

    def __post_init__(self) -> None:
        check_settings(self, "objective")

    def __call__(self, context: Context, batch: Batch) -> dict[str, Tensor]:
        if self.width is not None:
            path = beam_trajectory(context, batch, self.width)
            chosen = path.log_probabilities(path.evaluate(context.policy).logits)
            return {"loss": -(chosen * path.ran).sum(0).mean(), "reward": path.scores.mean()}
        episodes = explore(context, batch.repeat(context.task, self.tries))
        scores = cast(Tensor, episodes.scores).view(-1, self.tries)
        # Tries that tie for the best share the credit. Where all tie, there is nothing to learn.
        is_best = (scores == scores.amax(1, True)) & (scores > scores.amin(1, True))
        shares = is_best / is_best.sum(1, True).clamp(min=1) / len(scores)
        term = episodes.credit(shares.view(-1, 1) * ~episodes.rewards.isnan())
        return figures_of(term, context.policy) | {"reward": scores.mean()}
