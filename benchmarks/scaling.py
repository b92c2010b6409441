"""Measures runs on Ray: `slow`, `local` or `lost_node`."""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import gymnasium

from benchmarks import processes
from tests.training.two_nodes import two_nodes

SEGMENT = 256  # Steps, in the recipe's 32 environments.


class SlowCartPole(gymnasium.Wrapper):
    def __init__(self) -> None:
        super().__init__(gymnasium.make("CartPole-v1"))

    def step(self, action):
        time.sleep(0.02)
        return super().step(action)


def steps_per_second(run_dir: Path, parallel: int, **flags: object) -> float:
    """The rate in the run's second half, when every process has started. The learner learns.

    Actors hand in their segments at about the same time, so each report waits for one from all.
    """
    steps_per_report = SEGMENT * parallel
    processes.train(
        run_dir,
        env="benchmarks.scaling:SlowCartPole",
        agent="muzero",
        memory=False,  # Finding that out would take a minute of random play.
        max_env_steps=8 * steps_per_report,
        warmup_steps=64,
        log_every_steps=steps_per_report,
        eval_every_steps=10**9,
        eval_episodes=1,
        eval_min_steps=0,
        max_eval_episode_steps=5,  # No score is wanted, and every step sleeps.
        **flags,
    )
    rows = processes.metrics(run_dir)
    first, last = rows[len(rows) // 2], rows[-2]
    return (last["env_steps"] - first["env_steps"]) / (last["wall_seconds"] - first["wall_seconds"])


def slow(folder: Path) -> None:
    one = steps_per_second(folder / "1", 1, num_actors=1)
    four = steps_per_second(folder / "4", 4, num_actors=4)
    print(f"1 actor: {one:.1f} steps/s; 4 actors: {four:.1f} steps/s, {four / one:.2f} times")
    pooled = steps_per_second(folder / "pooled", 4, env_processes=4)
    print(f"no Ray, 4 subprocesses: {pooled:.1f} steps/s")


def report(run_dir: Path) -> None:
    summary, score = processes.summary(run_dir), processes.evaluate(run_dir)["mean_return"]
    print(f"{summary['stop_reason']} at {summary['env_steps']:,} steps; return {score:.1f}")


def local(folder: Path) -> None:
    processes.train(folder, config="cartpole", num_actors=2)
    report(folder)


def lost_node(folder: Path) -> None:
    with two_nodes() as (address, lose_a_node, _):
        flags = dict(config="cartpole", num_actors=2, ray_address=address, quiet=True)
        with subprocess.Popen(processes.command("train", run_dir=folder, **flags)) as run:
            log = folder / "metrics.jsonl"
            while run.poll() is None and not (log.exists() and log.stat().st_size):
                time.sleep(0.1)
            lose_a_node()
            print(f"lost the worker node at step {processes.metrics(folder)[-1]['env_steps']:,}")
    report(folder)


if __name__ == "__main__":
    cases = {case.__name__: case for case in (slow, local, lost_node)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=cases)
    with tempfile.TemporaryDirectory() as temporary:
        cases[parser.parse_args().case](Path(temporary))
