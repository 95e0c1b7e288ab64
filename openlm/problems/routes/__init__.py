"""Routing problems without torch: their instances, their files, and an exact check."""
