"""SAT by local search: the state is an assignment, and an operator flips one variable."""
