"""What a verifier says of a batch of answers."""

from dataclasses import dataclass

from torch import Tensor


@dataclass(frozen=True)
class Verdicts:
    """What the verifier found. Subclass it to add what your metrics need, such as a cost.

    Attributes:
        solved: bool [rows], true where the answer is valid.
    """

    solved: Tensor
