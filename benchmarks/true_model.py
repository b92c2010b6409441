"""The true model beside the learned one, after the same steps and after the same seconds.

    python -m benchmarks.true_model examples.inventory:Inventory --steps=10000 --episodes=30

Each run has its default recipe, and is scored through `load().act` on the same episodes.
"""

import argparse
import functools
import tempfile
from typing import Any

import muzero_tf
from benchmarks import default_tasks


def measure(name: str, episodes: int, **flags: Any) -> float:
    """Prints a row of the table, and returns the run's seconds."""
    with tempfile.TemporaryDirectory() as run_dir:
        run = muzero_tf.fit(env=name, **flags, run_dir=run_dir, quiet=True)
        agent, env = muzero_tf.load(run), muzero_tf.make_env(name)
    act = functools.partial(agent.act, simulator=env if flags["model"] == "simulator" else None)
    result = default_tasks.play(env, episodes, act, agent.reset)
    cells = [name, flags["model"], f"{run.env_steps:,}", f"{run.wall_seconds:.0f}"]
    print(f"| {' | '.join(cells)} | {result['score']:,.1f} ± {result['error']:,.1f} |", flush=True)
    return run.wall_seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("env")
    parser.add_argument("--steps", type=int, default=10_000)
    parser.add_argument("--episodes", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    row = functools.partial(measure, args.env, args.episodes, seed=args.seed)
    seconds = row(model="simulator", max_env_steps=args.steps)
    row(model="learned", max_env_steps=args.steps)
    row(model="learned", max_minutes=seconds / 60)
