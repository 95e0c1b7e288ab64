"""A feature's traced arithmetic as tensors, and as C++."""

from pathlib import Path

import torch
from torch import Tensor

from openlm.kernels.tracing import Expression


def _floor_divide(dividend: Tensor, divisor: Tensor) -> Tensor:
    """Division by zero gives zero, since a kernel cannot raise an error."""
    return dividend // (divisor + (divisor == 0)) * (divisor != 0)


def _bit_length(x: Tensor) -> Tensor:
    return (x.abs()[..., None] >> torch.arange(63, device=x.device) > 0).sum(-1)


def _log2_eighths(x: Tensor) -> Tensor:
    size = x.abs().clamp(min=1)
    octaves = _bit_length(size) - 1
    return 8 * octaves + (size << 63 - octaves >> 60 & 7)


TENSOR_FUNCTIONS = {
    "add": torch.add,
    "subtract": torch.sub,
    "multiply": torch.mul,
    "minimum": torch.minimum,
    "maximum": torch.maximum,
    "floor_divide": _floor_divide,
    "bit_length": _bit_length,
    "log2_eighths": _log2_eighths,
}


def evaluate(expression: Expression, values: dict[str, Tensor], like: Tensor) -> Tensor:
    """The expression on int64 `values`, with the shape and the device of `like`."""

    def as_int64(x: Tensor | int) -> Tensor:
        return x.long() if isinstance(x, Tensor) else torch.full_like(like, x)

    # The text is made of `tracing.py`'s own templates, of names and of whole numbers.
    return eval(expression.text, {**TENSOR_FUNCTIONS, "i64": as_int64, **values})


def cuda_definitions(index: str) -> str:
    """The C++ that gives a kernel a table's index, as the macro TABLE_INDEX."""
    return f"{Path(__file__).with_suffix('.cuh').read_text()}#define TABLE_INDEX {index}"
