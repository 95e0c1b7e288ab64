"""Trained policies that ship with the package. `make bundle` rebuilds them."""
