"""`objective=preference`."""

from dataclasses import dataclass
from typing import Annotated

from torch import Tensor
from torch.nn.functional import logsigmoid

from openlm.core.batch import Batch, Context
from openlm.core.network import Policy
from openlm.core.settings import Setting, check_settings
from openlm.learn.reinforce import PolicyGradient
from openlm.rollout import Trajectory


@dataclass
class Preference(PolicyGradient):
    """Of two tries at an instance, the better becomes likelier (Pan and others, 2025).

    Only the order of the tries' scores counts, so instances of any scale teach equally much.
    """

    tries: Annotated[
        int, Setting("The rollouts of each instance, of which every two are compared.", low=2)
    ] = 16
    sharpness: Annotated[
        float,
        Setting("What a difference of 1 between two tries' log-probabilities counts.", low=0),
    ] = 0.05

    def __post_init__(self) -> None:
        check_settings(self, "objective")

    def __call__(self, context: Context, batch: Batch) -> dict[str, Tensor]:
        task = context.task.for_training()
        batch = batch.repeat(task, self.tries)
        trajectory = Trajectory.sample(task, context.policy, batch, context.rollout)
        return self.figures(trajectory, context.policy) | {"reward": trajectory.scores.mean()}

    def figures(self, trajectory: Trajectory, policy: Policy) -> dict[str, Tensor]:
        """The loss and the entropy, for a `trajectory` with `tries` rows for each instance."""
        chosen = trajectory.log_probabilities(trajectory.evaluate(policy).logits)
        likelihoods = (chosen * trajectory.ran).sum(0).view(-1, self.tries)
        scores = trajectory.scores.view(-1, self.tries)
        # Tries that differ only in the order of a sum are a tie.
        is_better = scores[:, :, None] - scores[:, None] > 1e-6 * scores[:, None].abs()
        leads = self.sharpness * (likelihoods[:, :, None] - likelihoods[:, None])
        loss = -(is_better * logsigmoid(leads)).mean()
        return {"loss": loss, "entropy": trajectory.entropy(chosen)}
