"""Tasks that need a memory, and games that need a mixed strategy or a team.

    pip install ".[benchmarks]"
    python -m benchmarks.hidden kuhn t_maze --parallel=2

Each run has one core, and is scored through `load()`. Results are kept in `--output`, so the same
command goes on where it stopped. `pump` needs the module `applied` on the path.
"""

import argparse
import concurrent.futures
import json
import queue
import statistics
import sys
import time
from pathlib import Path

import numpy as np
import psutil

import muzero_tf
from benchmarks import default_tasks
from benchmarks.defaults import run_on_a_core
from benchmarks.speed.pairs import heading, row

_OWN = "benchmarks.hidden_tasks"
_POPGYM = {
    "repeat_previous": "RepeatPreviousEasy",
    "repeat_first": "RepeatFirstEasy",
    "noisy_cartpole": "NoisyPositionOnlyCartPoleEasy",
}


def _blind(name: str, **flags) -> dict:
    return dict(env=f"{_OWN}:without_velocities", env_kwargs={"name": name}, **flags)


def _popgym(name: str, **flags) -> dict:
    return dict(env=f"popgym.envs:{name}", max_env_steps=30_000, **flags)


# Beside the environment and a budget, a task gets only what turns a memory on.
TASKS = {
    "pump": dict(env="applied:Pump", max_env_steps=40_000),
    "cartpole": _blind("CartPole-v1", stop_at_return=500),
    "pendulum": _blind("Pendulum-v1", max_env_steps=8000),
    "t_maze": dict(env=f"{_OWN}:TMaze", memory=True, stop_at_return=3.95),
    **{k: _popgym(x, memory=True) for k, x in _POPGYM.items()},
    **{f"{k}_appo": _popgym(x, agent="appo", lstm_size=64) for k, x in _POPGYM.items()},
    "kuhn": dict(env="openspiel/kuhn_poker"),
    "leduc": dict(env="openspiel/leduc_poker"),
    "kuhn_for_three": dict(env="openspiel/kuhn_poker(players=3)"),
    "biased_rps": dict(env="openspiel/matrix_brps"),
    "spread": dict(env=f"{_OWN}:spread", max_env_steps=300_000),
}


def nash_conv(agent, name: str) -> float:
    """By OpenSpiel's own Python code, from nothing but `agent.policy`."""
    import pyspiel
    from open_spiel.python import policy
    from open_spiel.python.algorithms import exploitability

    table = policy.TabularPolicy(game := pyspiel.load_game(name))
    table.action_probability_array[:] = [agent.policy(state) for state in table.states]
    return exploitability.nash_conv(game, table)


def distance_from_equilibrium(agent) -> float:
    """The largest error of a probability, in either seat."""
    import pyspiel

    state = pyspiel.load_game("matrix_brps").new_initial_state()
    odds = [agent.policy(state, player=seat) for seat in range(2)]
    return float(np.abs(odds - np.array([1, 10, 5]) / 16).max())


def measure(name: str, seed: int, run_dir: Path) -> dict:
    """Trains in this process, and scores the saved agent."""
    flags = TASKS[name]
    run = muzero_tf.fit(**flags, seed=seed, run_dir=run_dir, quiet=True)
    result, agent = {"steps": run.env_steps, "cpu": time.process_time()}, muzero_tf.load(run)
    game = flags["env"].removeprefix("openspiel/")
    if name == "biased_rps":
        return result | {"score": distance_from_equilibrium(agent)}
    if game != flags["env"]:  # For two players, exploitability is half of NashConv.
        return result | {"score": nash_conv(agent, game) / (1 if "three" in name else 2)}
    if name == "spread":
        lead = agent.evaluate(baseline="random")["baseline"]
        return result | {"score": lead["difference"], "error": lead["standard_error"]}
    env = muzero_tf.make_env(flags["env"], flags.get("env_kwargs"))
    played = default_tasks.play(env, 100, agent.act, agent.reset, first_seed=1000)
    if name == "t_maze":  # Only the right turn pays.
        played["score"] = float(np.mean(np.array(played["returns"]) > 0))
    return result | played


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("tasks", nargs="+", choices=TASKS)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--parallel", type=int, default=1, help="runs at a time")
    parser.add_argument("--output", type=Path, default=Path("runs/hidden"))
    parser.add_argument("--seed", type=int, help=argparse.SUPPRESS)  # Makes that one run.
    args = parser.parse_args()
    if args.seed is not None:
        (name,) = args.tasks
        print(json.dumps(measure(name, args.seed, args.output / f"{name}_{args.seed}")))
        return

    args.output.mkdir(parents=True, exist_ok=True)
    cores = queue.Queue()
    for core in psutil.Process().cpu_affinity()[: args.parallel]:
        cores.put(core)

    def result(name: str, seed: int) -> dict:
        command = [sys.executable, "-m", "benchmarks.hidden", name, f"--output={args.output}"]
        path = args.output / f"{name}_{seed}.json"
        return run_on_a_core(cores, [*command, f"--seed={seed}"], path)

    heading("Task", "Scores", "Median", "Steps", "CPU, s")
    with concurrent.futures.ThreadPoolExecutor(args.parallel) as pool:
        pending = {x: [pool.submit(result, x, seed) for seed in args.seeds] for x in args.tasks}
        for name, futures in pending.items():
            runs = [future.result() for future in futures]
            scores = [x["score"] for x in runs]
            most = (f"{max(x[key] for x in runs):,.0f}" for key in ("steps", "cpu"))
            row(
                name,
                "; ".join(f"{x:.4g}" for x in scores),
                f"{statistics.median(scores):.4g}",
                *most,
            )


if __name__ == "__main__":
    main()
