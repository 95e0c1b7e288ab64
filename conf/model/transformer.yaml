_target_: openlm.networks.transformer.Transformer
hidden_dim: 64
blocks: 2
decoder_blocks: 1
heads: 4
