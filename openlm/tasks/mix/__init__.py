"""Several search tasks in one run."""
