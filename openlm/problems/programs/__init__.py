"""Linear programs over whole numbers, and MaxSAT."""
