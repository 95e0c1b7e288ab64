hidden_dim: 32
depth: ${mlp_depth} # hidden layers
embedding_dim: 64
