"""CPU time to a score on HalfCheetah and Hopper: lookahead, SBX's CrossQ and SAC, and SB3's SAC.

    pip install ".[benchmarks]" && make peers
    python -m benchmarks.race --plot=runs/race.png

Each run has one core. Ours is given nothing but the environment, the seed and the score to stop
at, and its saved agent is then scored through `load().act`. Results are kept in `--output`, so the
same command goes on where it stopped.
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

GOALS = {"HalfCheetah-v5": 4000, "Hopper-v5": 2000}
PEERS = {"sbx_crossq": "SBX's CrossQ", "sbx_sac": "SBX's SAC", "sb3_sac": "SB3's SAC"}
NAMES = {"lookahead": "lookahead"} | PEERS
EPISODES, PEER_SECONDS = 5, 540


def measure(env: str, seed: int, run_dir: Path) -> dict:
    """Trains in this process. The curve has each evaluation's steps, CPU seconds and score."""
    shutil.rmtree(run_dir, ignore_errors=True)  # A resumed run would not count its earlier time.
    by_step = {}  # The closing report repeats the last evaluation.

    def note(report: dict) -> None:
        if "eval_return" in report:
            step = report["env_steps"]
            by_step.setdefault(step, [step, time.process_time(), report["eval_return"]])

    flags = dict(env=env, seed=seed, stop_at_return=GOALS[env])
    run = muzero_tf.fit(**flags, run_dir=run_dir, quiet=True, callback=note)
    result = {"cpu": time.process_time(), "curve": [*by_step.values()]}
    return result | default_tasks.play(muzero_tf.make_env(env), EPISODES, muzero_tf.load(run).act)


def seconds_to(goal: float, run: dict) -> float:
    """Infinite if no evaluation reached it."""
    return next((seconds for _, seconds, score in run["curve"] if score >= goal), math.inf)


def report(env: str, side: str, runs: list[dict]) -> None:
    def listed(numbers) -> str:
        return "; ".join(f"{x:,.0f}" if math.isfinite(x) else "not reached" for x in numbers)

    times = [seconds_to(GOALS[env], run) for run in runs]
    cells = times, [statistics.median(times)], [run["curve"][-1][0] for run in runs]
    ends = [max(score for *_, score in run["curve"]) for run in runs]
    closing = ([run[key] for run in runs if key in run] for key in ("cpu", "score"))
    row(env, NAMES[side], *map(listed, (*cells, ends, *closing)))


def draw(results: dict[str, dict[str, list[dict]]], path: Path) -> None:
    figure = figures.new_figure(8, 2.9)
    for axes, (env, sides) in zip(figure.subplots(1, len(results)), results.items(), strict=True):
        for colour, (side, runs) in enumerate(sides.items()):
            for i, run in enumerate(runs):
                _, seconds, scores = zip(*run["curve"], strict=True)
                axes.plot(seconds, scores, color=f"C{colour}", label=None if i else NAMES[side])
        axes.axhline(GOALS[env], color="0.6", linestyle=":")
        axes.set(xlabel="seconds on one core", ylabel=f"score on {env}")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=len(sides))
    figures.save(figure, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--one_seed", nargs="*", choices=PEERS, default=[], help="for slow peers")
    parser.add_argument("--peer_python", default=".venv-peers/bin/python")
    parser.add_argument("--output", type=Path, default=Path("runs/race"))
    parser.add_argument("--plot", type=Path, help="where to draw the curves")
    parser.add_argument("--env", help=argparse.SUPPRESS)  # With --seed, makes that one run.
    parser.add_argument("--seed", type=int, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.env:
        print(json.dumps(measure(args.env, args.seed, args.output / f"{args.env}_{args.seed}")))
        return

    args.output.mkdir(parents=True, exist_ok=True)
    cores = queue.Queue()
    cores.put(psutil.Process().cpu_affinity()[0])

    def result(env: str, side: str, seed: int) -> dict:
        own = [sys.executable, "-m", "benchmarks.race", f"--env={env}", f"--output={args.output}"]
        peer = [args.peer_python, "-m", "benchmarks.peers.off_policy", side, env]
        command = [*peer, str(GOALS[env]), str(PEER_SECONDS)] if side in PEERS else own
        path = args.output / f"{env}_{side}_{seed}.json"
        return run_on_a_core(cores, [*command, f"--seed={seed}"], path)

    columns = ["Seconds to the goal", "Median", "Steps", "Best evaluation"]
    heading("Task", "Agent", *columns, "Seconds to the run's end", "Saved agent's score")
    results = {env: {} for env in GOALS}
    for env, sides in results.items():
        for side in NAMES:
            seeds = args.seeds[:1] if side in args.one_seed else args.seeds
            sides[side] = [result(env, side, seed) for seed in seeds]
            report(env, side, sides[side])
    if args.plot:
        draw(results, args.plot)


if __name__ == "__main__":
    main()
