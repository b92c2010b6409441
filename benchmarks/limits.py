"""What `--limits` save during training, on the reactor of the tutorial.

Each seed trains with the limit and without. The environment itself counts the steps in breach,
those of the warm-up among them, and evaluations run on another copy that counts nothing. Both saved
agents then play the same fresh episodes through `load().act`, with the limit.
"""

import argparse
from pathlib import Path

import numpy as np

import muzero_tf
from examples.reactor import Reactor

HOTTEST = 85
LIMITS = {"temperature": (None, HOTTEST)}


class CountingReactor(Reactor):
    breaches = 0

    def __init__(self, counted=True):
        super().__init__()
        self.counted = counted

    def step(self, action):
        result = super().step(action)
        CountingReactor.breaches += self.counted and self.temperature > HOTTEST
        return result


def score(agent, episodes: int) -> str:
    env, rewards, hot = Reactor(), [], []
    for seed in range(1000, 1000 + episodes):
        observation, over = env.reset(seed=seed)[0], False
        while not over:
            observation, reward, _, over, _ = env.step(agent.act(observation, limits=LIMITS))
            rewards.append(reward)
            hot.append(env.temperature > HOTTEST)
    return f"{sum(rewards) / episodes:.1f} ({np.mean(hot):.1%})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--output", type=Path, default=Path("runs/limits"), help="a new folder")
    arguments = parser.parse_args()
    print("| Seed | Breaches without | With | Score (in breach), trained without | With |")
    print("|---|---|---|---|---|")
    for seed in arguments.seeds:
        breaches, scores = [], []
        for name, limits in (("free", None), ("limited", LIMITS)):
            CountingReactor.breaches = 0
            run = muzero_tf.fit(
                env=CountingReactor,
                eval_env_kwargs={"counted": False},
                limits=limits,
                seed=seed,
                max_env_steps=5000,
                run_dir=arguments.output / f"{name}_{seed}",
                quiet=True,
            )
            breaches.append(f"{CountingReactor.breaches:,}")
            scores.append(score(muzero_tf.load(run), 10))
        print(f"| {seed} | {' | '.join(breaches + scores)} |", flush=True)


if __name__ == "__main__":
    main()
