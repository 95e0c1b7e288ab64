# Arguments of lightning.Trainer. Add any other with a plus: +trainer.profiler=simple
accelerator: auto
devices: 1
num_nodes: 1
strategy: auto
precision: 32-true
max_steps: 400
max_time: null
accumulate_grad_batches: 1
gradient_clip_val: null
val_check_interval: 100
limit_val_batches: null
num_sanity_val_steps: 0
log_every_n_steps: 10
enable_progress_bar: true
deterministic: null
