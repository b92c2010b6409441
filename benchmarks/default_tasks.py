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
    first_seed: int = 1_000_000


OUTSIDE = {
    "half_cheetah": Task("HalfCheetah-v5", 50_000, 5),
    "hopper": Task("Hopper-v5", 50_000, 8, 3000),
    "walker": Task("Walker2d-v5", 50_000, 8, 3000),
    "pendulum": Task("Pendulum-v1", 10_000, 50),
    "lunar_lander": Task("LunarLander-v3", 100_000, 30),
    "mountain_car": Task("MountainCar-v0", 100_000, 50),
    "door_key": Task("benchmarks.tasks:door_key", 100_000, 100, 0.95),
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
_MINIGRID = "benchmarks.tasks:minigrid"
SPARSE = {
    name: Task(_MINIGRID, 100_000, 100, enough, json.dumps({"name": level}))
    for name, level, enough in (
        ("empty_room", "Empty-Random-6x6", 0.96),
        ("lava_gap", "LavaGapS5", 0.93),
        ("obstacles", "Dynamic-Obstacles-5x5", 0.88),
    )
}
# A module `applied` with these classes must be on the path. The seeds are those of its baselines.
APPLIED = {
    "battery": Task("applied:Battery", 100_000, 50, first_seed=1000),
    "continuous_battery": Task("applied:Battery", 50_000, 50, None, '{"continuous": true}', 1000),
    "job_shop": Task("applied:JobShop", 200_000, 100, first_seed=1000),
}
# No setting was chosen with these in view.
HELD_OUT = {
    "inverted_double_pendulum": Task("InvertedDoublePendulum-v5", 20_000, 10),
    "reacher": Task("Reacher-v5", 20_000, 100),
    "cliff_walking": Task("benchmarks.tasks:slippery_cliff", 50_000, 100),
}
TASKS = OUTSIDE | SMALL | SPARSE | APPLIED | HELD_OUT


def make(task: Task) -> gymnasium.Env:
    """The environment that `--env` stands for, without this package."""
    module, _, name = task.env.rpartition(":")
    if name.startswith("MinAtar/"):
        importlib.import_module("minatar.gym").register_envs()
    factory = getattr(importlib.import_module(module), name, None) if module else None
    return factory(**json.loads(task.kwargs or "{}")) if factory else gymnasium.make(name)


def play(env: gymnasium.Env, episodes: int, act, reset=lambda: None, first_seed=1_000_000) -> dict:
    """The returns of `act(observation, mask)` on fixed episodes, their mean and its error."""
    returns = []
    for episode in range(episodes):
        reset()
        (observation, info), total, over = env.reset(seed=first_seed + episode), 0.0, False
        while not over:
            seen = env.state if type(env).__name__ == "OpenSpielEnv" else observation
            observation, reward, *ends, info = env.step(act(seen, info.get("action_mask")))
            total, over = total + float(reward), any(ends)
        returns.append(total)
    return {
        "score": statistics.mean(returns),
        "error": statistics.stdev(returns) / episodes**0.5,
        "returns": returns,
    }
