"""`make reproduce`: Table 3, an ablation, and the claims of the paper, measured."""
