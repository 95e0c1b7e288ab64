"""Weighted partial MaxSAT, as a binary program whose rows are clauses."""
