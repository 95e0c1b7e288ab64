_target_: openlm.networks.message_passing.MessagePassing
hidden_dim: 1
message_dim: 16
aggregation: min
bias: false
residual: true
