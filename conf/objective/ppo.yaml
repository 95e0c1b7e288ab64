_target_: openlm.learn.ppo.PPO
epochs: 4 # training steps that learn from one batch of rollouts
tries: 1 # rollouts of each instance
clip: 0.2
discount: 1.0
gae_lambda: 0.95
value_weight: 0.5
entropy_weight: 0.0
critic_dim: 32 # the width of the critic, which a network's own value head replaces
