_target_: actor_critic.ActorCritic
width: 16
