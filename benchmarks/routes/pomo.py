"""Train RL4CO's POMO on one core, and print its costs on some instances as a line of JSON.

    python pomo.py INSTANCES.npz '{"seconds": 60, "seed": 0, "lr": 0.001, "batch": 24, "tries": 16}'

It imports nothing of OpenLM, so that RL4CO can have an environment of its own.
"""

import json
import sys
import time

import numpy as np
import torch
from rl4co.envs import CVRPEnv
from rl4co.models import POMO
from tensordict import TensorDict

SAME_SIZE = {"embed_dim": 64, "num_encoder_layers": 3, "num_heads": 4, "feedforward_hidden": 128}


def main(path: str, seconds: float, seed: int, lr: float, batch: int, tries: int) -> None:
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    points, shares = (torch.from_numpy(np.load(path)[key]).float() for key in ("points", "shares"))
    customers = points.shape[1] - 1
    env = CVRPEnv(generator_params={"num_loc": customers}, check_solution=False)
    model = POMO(env, policy_kwargs=SAME_SIZE, num_starts=tries)
    model.log_metrics = lambda *args, **kwargs: {}  # it has no Trainer, whose overhead it is spared
    optimizer = torch.optim.Adam(model.parameters(), lr, fused=True)

    started, steps = time.perf_counter(), 0
    while (spent := time.perf_counter() - started) < seconds:
        steps += 1
        optimizer.param_groups[0]["lr"] = lr * min(1, steps / 20, 2.02 - 2 * spent / seconds)
        optimizer.zero_grad()
        model.shared_step(env.generator(batch), 0, "train")["loss"].backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()

    given = {"depot": points[:, 0], "locs": points[:, 1:], "demand": shares[:, 1:]}
    state = env.reset(TensorDict(given, batch_size=[len(points)]))
    with torch.no_grad():
        rewards = model.policy.eval()(state, env, phase="test", num_starts=customers)["reward"]
    costs = -rewards.view(customers, -1).amax(0)
    weights = sum(weight.numel() for weight in model.parameters())
    print(
        json.dumps({"steps": steps, "seconds": spent, "weights": weights, "costs": costs.tolist()})
    )


if __name__ == "__main__":
    main(sys.argv[1], **json.loads(sys.argv[2]))
