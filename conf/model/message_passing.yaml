_target_: openlm.networks.message_passing.MessagePassing
hidden_dim: 1 # numbers that each node holds
message_dim: 16 # the width of the hidden layer that makes a message
aggregation: min # or sum, mean
bias: false
residual: true # a message adds something of at least 0 to its tail's numbers
