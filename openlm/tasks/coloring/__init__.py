"""Graph colouring by local search: a move gives one end of a conflicting edge another colour."""
