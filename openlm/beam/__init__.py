"""Beam search over the states of any task."""

from openlm.beam.solver import beam_trajectory

__all__ = ["beam_trajectory"]
