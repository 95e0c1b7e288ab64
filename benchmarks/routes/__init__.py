"""Routing beside RL4CO, PyVRP and OR-Tools."""
