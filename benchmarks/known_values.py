"""Each agent's values after 40,000 steps at its defaults, where the true values are known."""

import argparse
import functools
import itertools
import tempfile

import gymnasium
import numpy as np

import muzero_tf
from tests.tiny_envs import ThreeEndings


def three_endings(reward):
    """A time limit, termination, or both, as the observation says."""
    return gymnasium.wrappers.TransformReward(ThreeEndings(), lambda paid: paid * reward)


class Treadmill(gymnasium.Env):
    """Always shows the same, pays the same, and ends by a time limit."""

    observation_space = gymnasium.spaces.Box(0, 2, (2,))
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, reward):
        self.reward, self.steps = reward, 0

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return np.ones(2, np.float32), {}

    def step(self, action):
        self.steps += 1
        return np.ones(2, np.float32), self.reward, False, self.steps == 20, {}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--agents", nargs="+", default=["lookahead", "muzero", "dqn", "ppo", "appo"]
    )
    parser.add_argument("--cases", nargs="+", default=["0.8,-2", "0.99,1"], help="discount,reward")
    args = parser.parse_args()
    for name, case, env in itertools.product(args.agents, args.cases, (three_endings, Treadmill)):
        discount, reward = map(float, case.split(","))
        flags = dict(agent=name, discount=discount, max_env_steps=40_000, quiet=True)
        with tempfile.TemporaryDirectory() as run_dir:
            muzero_tf.fit(env=functools.partial(env, reward), run_dir=run_dir, **flags)
            # No action changes the return here, so the best checkpoint is a matter of chance.
            agent = muzero_tf.load(run_dir, checkpoint="latest")
        endless = reward / (1 - discount)
        truths = (
            enumerate([endless, reward, reward]) if env is three_endings else [([1, 1], endless)]
        )
        found = ", ".join(f"{agent.value(seen):.2f} of {truth:.3g}" for seen, truth in truths)
        print(f"{name}, {env.__name__}, discount {discount}: {found}", flush=True)


if __name__ == "__main__":
    main()
