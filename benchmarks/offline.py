"""Learns the inventory from 300 logged episodes of its reorder rule, with no simulator at all.

    python -m benchmarks.offline --random_share=0.5 --seeds 0 1 2
    python -m benchmarks.offline --random_share=0 --agent=dqn

The run is given only the spaces, so no evaluation picks its checkpoint. It and the rules are then
scored on the same fresh episodes.
"""

import argparse
import tempfile

import gymnasium

import muzero_tf
from benchmarks import default_tasks
from examples import inventory

EPISODES = 300


class Spaces(gymnasium.Env):
    observation_space = inventory.Inventory().observation_space
    action_space = inventory.Inventory.action_space


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--random_share", type=float, default=0.5)
    parser.add_argument("--agent", default="lookahead")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    args, others = parser.parse_known_args()
    flags = dict(flag.removeprefix("--").split("=") for flag in others)
    env = inventory.Inventory()
    rule = default_tasks.play(env, EPISODES, lambda seen, _: inventory.reorder(seen))["score"]
    for seed in args.seeds:
        logs = inventory.log_rule(range(1000 * seed, 1000 * seed + EPISODES), args.random_share)
        with tempfile.TemporaryDirectory() as run_dir:
            asked = dict(agent=args.agent, seed=seed, run_dir=run_dir, quiet=True, **flags)
            run = muzero_tf.fit(env=Spaces, dataset=logs, max_env_steps=0, **asked)
            agent = muzero_tf.load(run)
        result = default_tasks.play(env, EPISODES, agent.act)
        print(
            f"{args.agent}, seed {seed}: {result['score']:,.0f} ± {result['error']:.0f} after "
            f"{run.updates:,} updates in {run.wall_seconds:.0f} s. The logs earned "
            f"{inventory.mean_profit(logs):,.0f}, and the clean rule earns {rule:,.0f}.",
            flush=True,
        )
