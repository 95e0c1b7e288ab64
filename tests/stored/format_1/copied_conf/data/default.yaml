_target_: data_modules.InstanceDataModule

# The training stream, and the validation set, which has the same length and density.
length: 512
density: 0.01 # checkpoints per position
batch_size: 64 # instances a step, on each rank
train_size: null # null: fresh instances without end; a number: cycle through that many
val_size: 256

test_length: 2048
test_density: 0.01
test_size: 1000
test_seed: ${seed}

# After training, accuracy is also measured at these lengths, for the report.
curve_lengths: [128, 512, 2048, 8192]
curve_size: 256

# A file, or a folder of files, in place of generated instances.
train_path: null
val_path: null
test_path: null
