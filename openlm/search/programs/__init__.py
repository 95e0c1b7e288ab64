"""Local search on binary programs, with row weights and a policy that is a table."""
