"""Stable-Baselines3 on one of `benchmarks.default_tasks`: SAC for Box actions, and else PPO.

It keeps its own defaults, as MuZero does. PPO gets 8 environments and running normalisation, and
like MuZero each is scored with the best weights of its periodic evaluations.
"""

import argparse
import copy
import json
import time

import gymnasium
import torch
from stable_baselines3 import PPO, SAC
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from benchmarks import default_tasks

_EVALUATIONS, _EPISODES = 10, 8


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name")
    parser.add_argument("--seeds", type=int, default=0)
    args = parser.parse_args()
    task = default_tasks.TASKS[args.name]
    torch.set_num_threads(1)
    torch.distributions.Distribution.set_default_validate_args(False)

    def make() -> gymnasium.Env:
        env = gymnasium.wrappers.FlattenObservation(default_tasks.make(task))
        return gymnasium.wrappers.DtypeObservation(env, "float32")

    env = make()
    if isinstance(env.action_space, gymnasium.spaces.Box):
        envs = VecNormalize(DummyVecEnv([make]), norm_reward=False)
        model = SAC("MlpPolicy", envs, seed=args.seeds, device="cpu")
    else:
        envs = VecNormalize(DummyVecEnv([make] * 8))
        model = PPO("MlpPolicy", envs, n_steps=128, seed=args.seeds, device="cpu")

    def act(observation, _):
        action = model.predict(envs.normalize_obs(observation), deterministic=True)[0]
        return action if action.ndim else int(action)

    best = (-float("inf"),)
    for i in range(_EVALUATIONS):
        steps = (i + 1) * task.steps // _EVALUATIONS - model.num_timesteps
        model.learn(steps, reset_num_timesteps=False)
        score = default_tasks.play(env, _EPISODES, act, first_seed=1000 * i)["score"]
        if score >= best[0]:
            best = score, copy.deepcopy(model.policy.state_dict()), copy.deepcopy(envs.obs_rms)
    result = {"steps": model.num_timesteps, "cpu": time.process_time()}
    model.policy.load_state_dict(best[1])
    envs.obs_rms = best[2]
    print(json.dumps(result | default_tasks.play(env, task.episodes, act)))


if __name__ == "__main__":
    main()
