_target_: openlm.networks.residual.Residual
first_dim: 512
hidden_dim: 128
blocks: 2
value_scale: 10.0
