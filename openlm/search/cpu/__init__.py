"""The search as Numba kernels, which make the moves that `reference.py` makes."""
