"""What searching longer buys: a run's score against simulations, with the same weights.

    python -m benchmarks.planning RUN --episodes=200

Each column plays the same episodes through `load().act`. One simulation leaves the search no choice
but the policy's own move, so it stands for no search.
"""

import argparse

import muzero_tf
from benchmarks import default_tasks
from muzero_tf.storage.run_directory import RunDirectory

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run_dir")
    parser.add_argument("--episodes", type=int, default=100)
    parser.add_argument("--simulations", type=int, nargs="+", default=[1, 4, 16, 64])
    args = parser.parse_args()
    flags = RunDirectory.existing(args.run_dir).checkpoints.read_latest()["flags"]
    env, cells = muzero_tf.make_env(flags["env"], flags["env_kwargs"]), [flags["env"]]
    for simulations in args.simulations:
        agent = muzero_tf.load(args.run_dir, num_simulations=simulations)
        result = default_tasks.play(env, args.episodes, agent.act, agent.reset)
        cells.append(f"{result['score']:,.1f} ± {result['error']:,.1f}")
    print(f"| {' | '.join(cells)} |")
