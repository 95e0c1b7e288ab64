_target_: data_modules.InstanceDataModule

length: 512
density: 0.01
batch_size: 64
train_size: null
curriculum: null
val_size: 256

test_length: 2048
test_density: 0.01
test_size: 1000
test_seed: ${seed}

curve_lengths: [128, 512, 2048, 8192]
curve_size: 256

train_path: null
val_path: null
test_path: null
