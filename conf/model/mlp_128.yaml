hidden_dim: 128
depth: ${mlp_depth} # hidden layers
embedding_dim: 64
