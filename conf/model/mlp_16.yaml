# Small enough for a search to afford at every step.
hidden_dim: 16
depth: 1
embedding_dim: null
