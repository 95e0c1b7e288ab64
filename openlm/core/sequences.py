"""Instances as sequences, and teaching a network to write their answers step by step."""

from dataclasses import dataclass

import torch
from torch import Tensor

from openlm.core.encoding import Encoded
from openlm.core.network import Policy
from openlm.core.observation import Examples, Measured, Observation
from openlm.core.overrides import overridden_after


@dataclass(frozen=True)
class Tokens:
    """The description that `model=transformer` encodes. Step t of a rollout is about token t.

    Attributes:
        features: float32 [rows, tokens, features], with as many features as a state has.
        present: bool [rows, tokens], false for the padding at a row's end.
    """

    features: Tensor
    present: Tensor


@dataclass(frozen=True)
class TeacherForcing(Measured):
    """At each step the network is shown the state that the teacher's own choices have led to."""

    description: object
    features: Tensor  # float32 [rows, steps, features]
    weights: Tensor  # float [rows, steps, operators], as those of `Examples`

    def figures(self, policy: Policy) -> dict[str, Tensor]:
        encoded = Encoded.of(policy, self.description)
        at_once = getattr(policy, "forward_sequence", None)
        if at_once and not overridden_after(policy, "forward_sequence", ["forward"]):
            logits = at_once(self.features, encoded.encoding)
        else:
            steps, memory = [], None
            for features in self.features.unbind(1):
                output = encoded(features, memory=memory)
                steps.append(output.logits)
                memory = output.memory
            logits = torch.stack(steps, 1)
        examples = Examples(Observation(logits.flatten(0, 1)), self.weights.flatten(0, 1))
        return examples.figures(torch.nn.Identity())
