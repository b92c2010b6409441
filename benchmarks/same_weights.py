"""Checks that this tree and a release end short runs with the same weights, bit for bit.

    git worktree add ../release aca9009
    python -m benchmarks.same_weights --release=../release

The release trains each case. This tree then trains from that run's `config.flags`.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from benchmarks import processes
from muzero_tf.storage.run_directory import RunDirectory

_SHORT = dict(max_env_steps=640, eval_every_steps=320, log_every_steps=160, eval_episodes=2, seed=1)
_SHORT |= dict(histogram_every_steps=10**6, max_eval_episode_steps=50)
_ON_POLICY = _SHORT | dict(hidden_size=8, num_envs=4, segment_steps=8, batch_size=16, epochs=2)
_REPLAY = _SHORT | dict(hidden_size=8, num_envs=4, segment_steps=4, batch_size=8, warmup_steps=64)
_REPLAY |= dict(steps_per_update=4, replay_capacity=2000)
_MUZERO = _REPLAY | dict(agent="muzero", head_size=8, num_simulations=4)
_PRIMA = dict(people=12, channels=8, fresh_instances=8, steps_per_update=2, solved_share=0.9)
_EFFICIENT_ZERO = dict(augment_shift=1, augment_intensity=0.05, reanalyse_share=0.5, history=1)

CASES = {
    "discrete": _MUZERO | dict(env="CartPole-v1"),
    "paper": _MUZERO | dict(config="cartpole", stop_at_return="none"),
    "chance": _MUZERO | dict(env="examples.inventory:Inventory"),
    "box": _MUZERO | dict(env="Pendulum-v1", reanalyse_share=0.25),
    "game": _MUZERO | dict(env="openspiel/tic_tac_toe", eval_simulations=6),
    "pixels": _MUZERO | _EFFICIENT_ZERO | dict(env="MinAtar/Breakout-v1", consistency_weight=1),
    "subclass": _MUZERO | dict(env="CartPole-v1", agent="examples.gated_muzero:GatedMuZero"),
    "dqn": _REPLAY | dict(env="CartPole-v1", agent="dqn", dueling=True, priority_alpha=0.5),
    "ppo": _ON_POLICY | dict(env="Pendulum-v1", agent="ppo"),
    "appo": _ON_POLICY | dict(env="CartPole-v1", agent="appo"),
    "prima": _PRIMA | dict(agent="prima", tasks="has_father", max_env_steps=1600, eval_episodes=4),
}


def train(tree: Path, run_dir: Path, **flags: object) -> dict[str, np.ndarray]:
    """The last weights of a run by the code in `tree`. A finished run is not repeated."""
    command = processes.command("train", run_dir=run_dir, quiet=True, **flags)
    subprocess.run(command, cwd=tree, env=os.environ | {"PYTHONPATH": str(tree)}, check=True)
    return RunDirectory(run_dir).checkpoints.read_latest()["weights"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--release", type=Path, required=True, help="A checkout of the release.")
    parser.add_argument("--output", type=Path, default=Path("runs/same_weights"))
    parser.add_argument("--cases", default=",".join(CASES))
    args = parser.parse_args()
    different = []
    for name in args.cases.split(","):
        folder = args.output.resolve()
        old = train(args.release.resolve(), folder / "release" / name, **CASES[name])
        stored = folder / "release" / name / "config.flags"
        new = train(Path(__file__).parents[1], folder / "tree" / name, config=stored)
        same = old.keys() == new.keys() and all(old[k].tobytes() == new[k].tobytes() for k in old)
        print(f"{name}: {len(old)} arrays, {'identical' if same else 'DIFFERENT'}", flush=True)
        different += [] if same else [name]
    sys.exit(bool(different))


if __name__ == "__main__":
    main()
