hidden_dim: 64
depth: 2 # hidden layers
embedding_dim: 64
