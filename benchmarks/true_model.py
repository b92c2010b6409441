"""One row of the table that sets the true model beside the learned one.

    python -m benchmarks.true_model CartPole-v1 simulator --steps=15000 --episodes=5
    python -m benchmarks.true_model CartPole-v1 learned --seconds=107 --episodes=5

The run has its default recipe, and is scored through `load().act` on fixed episodes.
"""

import argparse
import functools
import tempfile

import muzero_tf
from benchmarks import default_tasks

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("env")
    parser.add_argument("model", choices=("simulator", "learned"))
    budget = parser.add_mutually_exclusive_group(required=True)
    budget.add_argument("--steps", type=int)
    budget.add_argument("--seconds", type=float)
    parser.add_argument("--episodes", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    flags = dict(max_env_steps=args.steps) if args.steps else dict(max_minutes=args.seconds / 60)
    with tempfile.TemporaryDirectory() as run_dir:
        run = muzero_tf.fit(
            env=args.env, model=args.model, seed=args.seed, run_dir=run_dir, quiet=True, **flags
        )
        agent, env = muzero_tf.load(run), muzero_tf.make_env(args.env)
    act = functools.partial(agent.act, simulator=env if args.model == "simulator" else None)
    result = default_tasks.play(env, args.episodes, act, agent.reset)
    cells = [args.env, args.model, f"{run.env_steps:,}", f"{run.wall_seconds:.0f}"]
    print(f"| {' | '.join(cells)} | {result['score']:,.1f} ± {result['error']:,.1f} |")
