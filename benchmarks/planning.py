"""What searching longer buys: a run's score against simulations, with the same weights.

    python -m benchmarks.planning RUN --episodes=200

Each column plays the same episodes through `load().act`. One simulation leaves the search no choice
but the policy's own move, so it stands for no search.
"""

import argparse

import muzero_tf
from benchmarks import default_tasks
from benchmarks.speed.pairs import heading, row
from muzero_tf.storage.run_directory import RunDirectory

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run_dirs", nargs="+")
    parser.add_argument("--episodes", type=int, default=100)
    parser.add_argument("--simulations", type=int, nargs="+", default=[1, 4, 16, 64])
    args = parser.parse_args()
    heading(
        "Environment", *(f"{count} simulation{'s' * (count > 1)}" for count in args.simulations)
    )
    for run_dir in args.run_dirs:
        flags = RunDirectory.existing(run_dir).checkpoints.read_latest()["flags"]
        env, cells = muzero_tf.make_env(flags["env"], flags["env_kwargs"]), [flags["env"]]
        for simulations in args.simulations:
            agent = muzero_tf.load(run_dir, num_simulations=simulations)
            result = default_tasks.play(env, args.episodes, agent.act, agent.reset)
            cells.append(f"{result['score']:,.0f} ± {result['error']:,.0f}")
        row(*cells)
