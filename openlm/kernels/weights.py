"""Networks as the kernels read them."""

from typing import NamedTuple

from numpy.typing import NDArray


class KernelWeights(NamedTuple):
    """Those of one network, or of each member of a population.

    Over named features a network is its table, which holds each move's probability up to a common
    factor. Over real ones it is an MLP, and `tables` has blocks x (features + 2) x BLOCK numbers:
    the first layer, its bias, and the output layer.
    """

    tables: NDArray  # [members, any]: float32 for nogoods, and float64 for programs
    # float32 [members, an MLP's further layers, width + 1, width]. For programs, any chooser.
    hidden: NDArray
    logs: NDArray  # float32: log(1 + count), rounded as the tensors round it
    controls: NDArray  # [members, any]: the outputs that set a program search's `Controls`
