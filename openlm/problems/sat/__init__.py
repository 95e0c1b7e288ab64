"""CNF formulas."""
