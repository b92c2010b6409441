"""The tasks that the default recipe is measured on, and how one is played."""

import importlib
import json
import statistics
from typing import NamedTuple

import gymnasium

_RESCALED = "benchmarks.tasks:rescaled_cartpole"


class Task(NamedTuple):
    """With an `early_stop`, a run may end once it is clearly past its goal."""

    env: str
    steps: int
    episodes: int
    early_stop: float | None = None
    kwargs: str = ""


OUTSIDE = {
    "half_cheetah": Task("HalfCheetah-v5", 30_000, 5),
    "hopper": Task("Hopper-v5", 50_000, 10),
    "pendulum": Task("Pendulum-v1", 10_000, 50),
    "lunar_lander": Task("LunarLander-v3", 100_000, 30),
    "mountain_car": Task("MountainCar-v0", 100_000, 50),
    "door_key": Task("benchmarks.tasks:door_key", 100_000, 100),
    "newsvendor": Task("or_gym_inventory:or_gym_inventory/Newsvendor-v0", 100_000, 200),
    "breakout": Task("MinAtar/Breakout-v1", 400_000, 50),
}
SMALL = {
    "acrobot": Task("Acrobot-v1", 200_000, 100, -90),
    "frozen_lake": Task("FrozenLake-v1", 200_000, 1000),
    "blackjack": Task("Blackjack-v1", 200_000, 20_000),
    "taxi": Task("Taxi-v4", 200_000, 500, 7),
    "large_rewards": Task(_RESCALED, 200_000, 20, 499_000, '{"reward": 1000}'),
    "small_rewards": Task(_RESCALED, 200_000, 20, 0.499, '{"reward": 0.001}'),
    "large_observations": Task(_RESCALED, 200_000, 20, 499, '{"observation": 1000, "shift": 5000}'),
    "inventory": Task("examples.inventory:Inventory", 200_000, 300),
}
# No setting was chosen with these in view.
HELD_OUT = {
    "inverted_double_pendulum": Task("InvertedDoublePendulum-v5", 20_000, 10),
    "reacher": Task("Reacher-v5", 20_000, 100),
    "cliff_walking": Task("benchmarks.tasks:slippery_cliff", 50_000, 100),
}
TASKS = OUTSIDE | SMALL | HELD_OUT


def make(task: Task) -> gymnasium.Env:
    """The environment that `--env` stands for, without this package."""
    module, _, name = task.env.rpartition(":")
    if name.startswith("MinAtar/"):
        importlib.import_module("minatar.gym").register_envs()
    factory = getattr(importlib.import_module(module), name, None) if module else None
    return factory(**json.loads(task.kwargs or "{}")) if factory else gymnasium.make(name)


def play(
    env: gymnasium.Env, episodes: int, act, reset=lambda: None, first_seed=1_000_000
) -> dict[str, float]:
    """The mean return of `act(observation, mask)` on fixed episodes, and its standard error."""
    returns = []
    for episode in range(episodes):
        reset()
        (observation, info), total, over = env.reset(seed=first_seed + episode), 0.0, False
        while not over:
            seen = env.state if type(env).__name__ == "OpenSpielEnv" else observation
            observation, reward, *ends, info = env.step(act(seen, info.get("action_mask")))
            total, over = total + float(reward), any(ends)
        returns.append(total)
    return {"score": statistics.mean(returns), "error": statistics.stdev(returns) / episodes**0.5}
