"""How long `act` takes for an agent loaded with `milliseconds`. Run nothing else meanwhile."""

import argparse
import json
import time
from pathlib import Path

import numpy as np

import muzero_tf
from muzero_tf.storage.run_directory import RunDirectory

BUDGETS, MOVES = (2, 10, 50), 200


def measure(run_dir: Path, milliseconds: float) -> str:
    flags = RunDirectory(run_dir).stored_flags()
    env = muzero_tf.make_env(flags["env"], json.loads(flags["env_kwargs"] or "{}"))
    agent = muzero_tf.load(run_dir, milliseconds=milliseconds)
    observation, taken = env.reset(seed=0)[0], []
    for _ in range(MOVES):
        began = time.perf_counter()
        action = agent.act(observation)
        taken.append(1000 * (time.perf_counter() - began))
        observation, _, terminated, truncated, _ = env.step(action)
        observation = env.reset()[0] if terminated or truncated else observation
    within = np.mean(np.array(taken) <= 1.5 * milliseconds)
    return f"{agent.num_simulations} lines, {np.median(taken):.1f} ms, {within:.1%}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run_dirs", nargs="+", type=Path)
    run_dirs = parser.parse_args().run_dirs
    print(f"| Run | {' | '.join(f'{x} ms' for x in BUDGETS)} |\n|---|---|---|---|")
    for run_dir in run_dirs:
        print(
            f"| {run_dir.name} | {' | '.join(measure(run_dir, x) for x in BUDGETS)} |", flush=True
        )
