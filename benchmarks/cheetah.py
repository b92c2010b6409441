"""CPU time to a score of 2,500 on HalfCheetah: lookahead, and Stable-Baselines3's SAC.

    pip install ".[benchmarks]" && make peers
    python -m benchmarks.cheetah --plot=runs/half_cheetah.png

Each run has one core. Ours is given nothing but the environment, the seed and the score to stop
at. Its time is the whole process's, with no stored programs, and its saved agent is then scored
through `load().act`. Results are kept in `--output`, so the same command goes on where it stopped.
"""

import argparse
import json
import math
import queue
import shutil
import statistics
import sys
import time
from pathlib import Path

import psutil

import muzero_tf
from benchmarks import default_tasks
from benchmarks.defaults import run_on_a_core
from benchmarks.speed.pairs import heading, row
from muzero_tf.reporting import figures

ENV, GOAL, EPISODES = "HalfCheetah-v5", 2500, 5
SIDES = {"muzero": "muzero_tf, with no settings", "sac": "Stable-Baselines3's SAC"}


def measure(seed: int, run_dir: Path) -> dict:
    """Trains in this process. The curve has each evaluation's steps, CPU seconds and score."""
    shutil.rmtree(run_dir, ignore_errors=True)  # A resumed run would not count its earlier time.
    by_step = {}  # The closing report repeats the last evaluation.

    def note(report: dict) -> None:
        if "eval_return" in report:
            step = report["env_steps"]
            by_step.setdefault(step, [step, time.process_time(), report["eval_return"]])

    flags = dict(env=ENV, seed=seed, stop_at_return=GOAL)
    run = muzero_tf.fit(**flags, run_dir=run_dir, quiet=True, callback=note)
    result = {"steps": run.env_steps, "cpu": time.process_time(), "curve": [*by_step.values()]}
    return result | default_tasks.play(muzero_tf.make_env(ENV), EPISODES, muzero_tf.load(run).act)


def seconds_to_goal(run: dict) -> float:
    """Infinite if no evaluation reached it."""
    return run["cpu"] if run["curve"][-1][2] >= GOAL else math.inf


def ratio(own: float, peer: float) -> str:
    return f"{own / peer:.2f}" if math.isfinite(own + peer) else "not reached"


def draw(results: dict[str, list[dict]], path: Path) -> None:
    figure = figures.new_figure(8, 2.9)
    panels = figure.subplots(1, 2, sharey=True)
    for colour, (side, runs) in enumerate(results.items()):
        for i, run in enumerate(runs):
            steps, seconds, scores = zip(*run["curve"], strict=True)
            style = dict(color=f"C{colour}", label=None if i else SIDES[side])
            panels[0].plot([x / 60 for x in seconds], scores, **style)
            panels[1].plot([x / 1000 for x in steps], scores, **style)
    for axes, label in zip(panels, ("minutes on one core", "thousand steps"), strict=True):
        axes.axhline(GOAL, color="0.6", linestyle=":")
        axes.set_xlabel(label)
    panels[0].set_ylabel(f"score on {ENV}")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    figures.save(figure, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--peer_python", default=".venv-peers/bin/python")
    parser.add_argument("--output", type=Path, default=Path("runs/cheetah"))
    parser.add_argument("--plot", type=Path, help="where to draw the curves")
    parser.add_argument("--seed", type=int, help=argparse.SUPPRESS)  # Makes that one run.
    args = parser.parse_args()
    if args.seed is not None:
        print(json.dumps(measure(args.seed, args.output / f"run_{args.seed}")))
        return

    args.output.mkdir(parents=True, exist_ok=True)
    commands = {
        "muzero": [sys.executable, "-m", "benchmarks.cheetah", f"--output={args.output}"],
        "sac": [args.peer_python, "-m", "benchmarks.peers.sb3_sac_cheetah"],
    }
    cores = queue.Queue()
    cores.put(psutil.Process().cpu_affinity()[0])
    results = {
        side: [
            run_on_a_core(cores, [*command, f"--seed={seed}"], args.output / f"{side}_{seed}.json")
            for seed in args.seeds
        ]
        for side, command in commands.items()
    }
    heading("Seed", "CPU, s", "Steps", "Saved agent's score", "SAC's CPU, s", "Its steps", "Ratio")
    for seed, own, peer in zip(args.seeds, *results.values(), strict=True):
        cells = own["cpu"], own["steps"], own["score"], peer["cpu"], peer["steps"]
        row(seed, *(f"{x:,.0f}" for x in cells), ratio(seconds_to_goal(own), seconds_to_goal(peer)))
    own, peer = (statistics.median(map(seconds_to_goal, runs)) for runs in results.values())
    row("median", f"{own:,.0f}", "", "", f"{peer:,.0f}", "", ratio(own, peer))
    if args.plot:
        draw(results, args.plot)


if __name__ == "__main__":
    main()
