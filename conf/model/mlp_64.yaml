hidden_dim: 64
depth: ${mlp_depth} # hidden layers
embedding_dim: 64
