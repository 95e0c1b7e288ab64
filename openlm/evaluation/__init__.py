"""Sets of instances, and the one driver that scores a solver on them."""
