"""How good the learned policies are, beside hand-made algorithms."""
