"""Trains Stable-Baselines3's SAC on HalfCheetah-v5 until it scores 2,500, and prints one JSON line.

The settings are those of the RL Baselines3 Zoo for this task: the defaults, with no updates in the
first 10,000 steps. Evaluations are left out of the CPU time, which favours this side.
"""

import argparse
import json
import time

import torch
from stable_baselines3 import SAC
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

ENV_ID, TARGET_RETURN = "HalfCheetah-v5", 2500
MAX_ENV_STEPS, EVAL_EVERY_STEPS, EVAL_EPISODES = 150_000, 2500, 4


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    torch.set_num_threads(1)
    # These checks run on every action and change no result.
    torch.distributions.Distribution.set_default_validate_args(False)
    fused = dict(optimizer_kwargs=dict(fused=True))  # One kernel for all of Adam's arithmetic.
    settings = dict(learning_starts=10_000, policy_kwargs=fused, seed=args.seed)
    model = SAC("MlpPolicy", ENV_ID, **settings, device="cpu")
    envs = make_vec_env(ENV_ID, EVAL_EPISODES, seed=args.seed + 10_000)
    curve, evaluating = [], 0.0
    while model.num_timesteps < MAX_ENV_STEPS and not (curve and curve[-1][2] >= TARGET_RETURN):
        model.learn(EVAL_EVERY_STEPS, reset_num_timesteps=False)
        began = time.process_time()
        score = evaluate_policy(model, envs, EVAL_EPISODES)[0]
        curve.append([model.num_timesteps, round(began - evaluating, 1), round(float(score), 1)])
        evaluating += time.process_time() - began
    steps, cpu, score = curve[-1]
    print(json.dumps({"steps": steps, "cpu": cpu, "score": score, "curve": curve}))


if __name__ == "__main__":
    main()
