"""The default recipe on unlike tasks, given nothing but `--env`, `--seed` and `--max_env_steps`.

    pip install ".[benchmarks]"
    python -m benchmarks.defaults hopper taxi --parallel=2 --peer_python=.venv-peers/bin/python

Each run has one core, and is scored through `load().act`. Results are kept in `--output`, so the
same command goes on where it stopped.
"""

import argparse
import concurrent.futures
import json
import queue
import subprocess
import sys
import time
from pathlib import Path

import psutil

import muzero_tf
from benchmarks import default_tasks
from benchmarks.default_tasks import OUTSIDE, SMALL, TASKS
from benchmarks.speed.pairs import heading


def measure(name: str, seed: int, run_dir: Path, stop_early: bool, agent: str) -> dict:
    """Trains in this process, and scores the saved agent and its policy alone."""
    task = TASKS[name]
    flags = dict(env=task.env, env_kwargs=task.kwargs, seed=seed, max_env_steps=task.steps)
    stop = task.early_stop if stop_early else None
    run = muzero_tf.fit(**flags, agent=agent, stop_at_return=stop, run_dir=run_dir, quiet=True)
    result = {"steps": run.env_steps, "cpu": time.process_time()}
    env = muzero_tf.make_env(task.env, task.kwargs)

    def played(lines: int | None) -> dict:
        saved = muzero_tf.load(run, num_simulations=lines)
        return default_tasks.play(env, task.episodes, saved.act, saved.reset, task.first_seed)

    from muzero_tf.core.contract import Paired  # It imports TensorFlow, which is now set up.

    result |= played(None)
    if run.planning and run.planning["horizon"] is not None:
        gain = Paired.of(result["returns"], played(0)["returns"])
        result |= {"horizon": run.planning["horizon"], "gain": gain.lead, "gain_error": gain.error}
    return result


def run_on_a_core(cores: queue.Queue, command: list[str], path: Path) -> dict:
    """The JSON object that a command prints, or else the one that is kept at `path`."""
    if not path.exists():
        core = cores.get()
        try:
            with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
                psutil.Process(child.pid).cpu_affinity([core])
                output = child.communicate()[0]
        finally:
            cores.put(core)
        if child.returncode:
            raise subprocess.CalledProcessError(child.returncode, command)
        # MuJoCo prints its warnings there too.
        path.write_text([line for line in output.splitlines() if line.startswith("{")][-1])
    return json.loads(path.read_text())


def row(name: str, side: str, results: list[dict]) -> str:
    """One line of the table."""

    def gain(x: dict) -> str:
        if "gain" not in x:
            return "none"
        lead, error = float(f"{x['gain']:.3g}"), float(f"{x['gain_error']:.2g}")
        return f"{lead:,g} ± {error:,g} ({x['horizon']})"

    cells = [name, side, "; ".join(f"{x['score']:,.4g}" for x in results)]
    cells += ["; ".join(map(gain, results))]
    cells += [f"{max(x[key] for x in results):,.0f}" for key in ("steps", "cpu")]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("names", nargs="*", help=", ".join(TASKS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--stop_early", action="store_true", help="end runs that pass their goal")
    parser.add_argument("--agents", nargs="+", default=["lookahead"], help="or muzero, or both")
    parser.add_argument("--parallel", type=int, default=1, help="how many cores to use")
    parser.add_argument("--peer_python", help="also run Stable-Baselines3, with this interpreter")
    parser.add_argument("--output", type=Path, default=Path("runs/defaults"))
    parser.add_argument("--one", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.one:
        name, seed = args.names[0], args.seeds[0]
        run_dir = args.output / f"{name}_{seed}_{args.agents[0]}"
        print(json.dumps(measure(name, seed, run_dir, args.stop_early, args.agents[0])))
        return

    args.output.mkdir(parents=True, exist_ok=True)
    own = [sys.executable, "-m", "benchmarks.defaults", "--one", f"--output={args.output}"]
    own += ["--stop_early"] * args.stop_early
    sides = {agent: [*own, f"--agents={agent}"] for agent in args.agents}
    if args.peer_python:
        sides["sb3"] = [args.peer_python, "-m", "benchmarks.peers.sb3_defaults"]
    cores = queue.Queue()
    for core in psutil.Process().cpu_affinity()[: args.parallel]:
        cores.put(core)
    heading("Task", "Agent", "Scores", "Planning adds (horizon)", "Steps", "CPU, s")
    with concurrent.futures.ThreadPoolExecutor(args.parallel) as pool:
        jobs = {
            (name, side): [
                pool.submit(
                    run_on_a_core,
                    cores,
                    [*command, name, f"--seeds={seed}"],
                    args.output / f"{name}_{seed}_{side}.json",
                )
                for seed in args.seeds
            ]
            for name in args.names or OUTSIDE | SMALL
            for side, command in sides.items()
        }
        for (name, side), futures in jobs.items():
            print(row(name, side, [future.result() for future in futures]), flush=True)


if __name__ == "__main__":
    main()
