"""When a row holds. Verifiers, searches and proofs all go by this one rule."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Reals = NDArray[np.float64]

TOLERANCE = 1e-6


def allowed_sums(
    matrix: "csr_array", lower: Reals, upper: Reals, is_continuous: NDArray[np.bool_] | bool = False
) -> tuple[Reals, Reals]:
    """The least and the most that each row may add up to.

    A row of whole numbers holds exactly, unless it `is_continuous` in a variable. Any other may
    miss a bound by `TOLERANCE` times the size of that bound, or times 1 if that is more, as in MIP
    solvers. Where all coefficients are below 1, the largest takes the place of the 1, so that a row
    of tiny numbers still binds.
    """
    has_fraction = by_row(np.logical_or, matrix.data != np.round(matrix.data), matrix.indptr)
    has_fraction |= (lower != np.round(lower)) | (upper != np.round(upper)) | is_continuous
    unit = np.minimum(1, by_row(np.maximum, abs(matrix.data), matrix.indptr))
    below, above = (has_fraction * margin_of(bounds, unit) for bounds in (lower, upper))
    return lower - below, upper + above


def margin_of(bounds: Reals, unit: Reals | float) -> Reals:
    """So that a budget in cents binds, a size past 1,000 counts as 1,000, or as its thousandth."""
    size = np.where(np.isfinite(bounds), abs(bounds), 0)
    return TOLERANCE * size.clip(unit, np.maximum(1000, size / 1000))


def by_row(operation: np.ufunc, values: NDArray, starts: NDArray) -> NDArray:
    """The reduction of each row's `values`, and 0 for a row that has none."""
    is_filled = np.diff(starts) > 0
    reduced = operation.reduceat(values, starts[:-1][is_filled])
    results = np.zeros(len(is_filled), reduced.dtype)
    results[is_filled] = reduced
    return results
