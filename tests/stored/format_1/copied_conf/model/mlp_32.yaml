hidden_dim: 32
depth: 2 # hidden layers
embedding_dim: 64
