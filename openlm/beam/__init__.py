"""Beam search over the states of any task."""
