"""The working memory of a thread that runs searches."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from openlm.core.compiling import Floats, Indices, f32, u32
from openlm.kernels.nogoods.real_columns import NUM_FEATURES


class Scratch(NamedTuple):
    """One thread's working memory."""

    moves: Indices  # uint32 [choices, 3]
    features: Floats  # float32 [choices, NUM_FEATURES]
    odds: Floats  # float32 [choices]: their probabilities, not normalised
    activations: Floats  # float32 [2, width]
    changed: Indices  # uint32 [the most occurrences + 1]

    @classmethod
    def of(cls, choices: int, width: int, occurrences: int) -> "Scratch":
        def own_lines(dtype: type, *shape: int) -> NDArray:
            """Zeros that share no cache line with another thread's."""
            return np.zeros(np.prod(shape) + 64, dtype)[32:-32].reshape(shape)

        return cls(
            moves=own_lines(u32, choices, 3),
            features=own_lines(f32, choices, NUM_FEATURES),
            odds=own_lines(f32, choices),
            activations=own_lines(f32, 2, width),
            changed=own_lines(u32, occurrences + 1),
        )
