hidden_dim: 128
depth: 2 # hidden layers
embedding_dim: 64
