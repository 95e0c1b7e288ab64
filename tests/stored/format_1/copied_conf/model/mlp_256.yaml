hidden_dim: 256
depth: 2 # hidden layers
embedding_dim: 64
