"""Trains a peer until it reaches a score or its CPU time is up, and prints one JSON line.

The settings are those of the RL Baselines3 Zoo for MuJoCo, but for two that save time on a CPU.
CrossQ's critics have 256 units in place of 2,048, and SBX takes 8 updates in each compiled call.
Evaluations are left out of the CPU time, which favours this side.
"""

import argparse
import json
import time

import torch
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

EVAL_EVERY_STEPS, EVAL_EPISODES = 2496, 8


def sb3_sac(env: str, seed: int):
    from stable_baselines3 import SAC

    # These checks run on every action and change no result.
    torch.distributions.Distribution.set_default_validate_args(False)
    fused = dict(optimizer_kwargs=dict(fused=True))  # One kernel for all of Adam's arithmetic.
    return SAC("MlpPolicy", env, learning_starts=10_000, policy_kwargs=fused, seed=seed)


def sbx_sac(env: str, seed: int):
    from sbx import SAC

    return SAC("MlpPolicy", env, learning_starts=10_000, train_freq=8, gradient_steps=8, seed=seed)


def sbx_crossq(env: str, seed: int):
    from sbx import CrossQ

    zoo = dict(learning_rate=1e-3, learning_starts=5000, policy_delay=3)
    quick = dict(policy_kwargs=dict(net_arch=[256, 256]), train_freq=8, gradient_steps=8)
    return CrossQ("MlpPolicy", env, **zoo, **quick, seed=seed)


PEERS = {x.__name__: x for x in (sbx_crossq, sbx_sac, sb3_sac)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("env")
    parser.add_argument("goal", type=float)
    parser.add_argument("seconds", type=float)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    torch.set_num_threads(1)
    model = PEERS[args.peer](args.env, args.seed)
    envs = make_vec_env(args.env, EVAL_EPISODES, seed=args.seed + 10_000)
    curve, evaluating = [], 0.0
    while not curve or (curve[-1][1] < args.seconds and curve[-1][2] < args.goal):
        model.learn(EVAL_EVERY_STEPS, reset_num_timesteps=False)
        began = time.process_time()
        score = evaluate_policy(model, envs, EVAL_EPISODES)[0]
        curve.append([model.num_timesteps, round(began - evaluating, 1), round(float(score), 1)])
        evaluating += time.process_time() - began
    print(json.dumps({"curve": curve}))


if __name__ == "__main__":
    main()
