"""Shortest paths by a learned operator, which is iterated to its fixed point."""
