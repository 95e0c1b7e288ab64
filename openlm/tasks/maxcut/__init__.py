"""Max-Cut by local search: a move sends one end of an uncut edge to the other side."""
