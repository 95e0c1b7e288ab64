hidden_dim: 256
depth: ${mlp_depth} # hidden layers
embedding_dim: 64
