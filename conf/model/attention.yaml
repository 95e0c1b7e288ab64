_target_: openlm.networks.attention.Attention
hidden_dim: 64
blocks: 3
heads: 4
decoder_dim: 32
prior: true
