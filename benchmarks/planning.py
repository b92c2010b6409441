"""What planning costs and buys: a run's score against the time of a move, with the same weights.

    python -m benchmarks.planning RUN --episodes=200 --plot=planning.png

Each column plays the same episodes through `load().act`. With 0 simulations, or lines, the policy
plays alone. The time is the median of a move's CPU time.
"""

import argparse
import statistics
import time
from pathlib import Path

import muzero_tf
from benchmarks import default_tasks
from benchmarks.speed.pairs import heading, row
from muzero_tf.reporting import figures
from muzero_tf.storage.run_directory import RunDirectory


def measure(run_dir: str, env, simulations: int, episodes: int) -> dict:
    agent, seconds = muzero_tf.load(run_dir, num_simulations=simulations), []

    def timed_act(*seen):
        began = time.process_time()
        action = agent.act(*seen)
        seconds.append(time.process_time() - began)
        return action

    result = default_tasks.play(env, episodes, timed_act, agent.reset)
    return result | {"milliseconds": 1000 * statistics.median(seconds), "simulations": simulations}


def draw(results: dict[str, list[dict]], path: Path) -> None:
    figure = figures.new_figure(8, 2.7)
    for axes, (env, points) in zip(
        figure.subplots(1, len(results), squeeze=False)[0], results.items(), strict=True
    ):
        x, y, error = ([each[key] for each in points] for key in ("milliseconds", "score", "error"))
        axes.errorbar(x, y, error, marker="o")
        for each, place in zip(points, zip(x, y, strict=True), strict=True):
            label = each["simulations"] or "policy"
            axes.annotate(label, place, xytext=(5, -11), textcoords="offset points", size=8)
        axes.set(title=env, xlabel="milliseconds a move")
        axes.margins(0.18)
    figure.axes[0].set_ylabel("score")
    figures.save(figure, path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run_dirs", nargs="+")
    parser.add_argument("--episodes", type=int, default=100)
    parser.add_argument("--simulations", type=int, nargs="+", default=[0, 8, 32, 128])
    parser.add_argument("--plot", type=Path, help="where to draw the scores")
    args = parser.parse_args()
    heading(
        "Environment",
        *(f"{count} lines" if count else "Policy alone" for count in args.simulations),
    )
    results = {}
    for run_dir in args.run_dirs:
        flags = RunDirectory.existing(run_dir).checkpoints.read_latest()["flags"]
        env = muzero_tf.make_env(flags["env"], flags["env_kwargs"])
        results[flags["env"]] = points = [
            measure(run_dir, env, x, args.episodes) for x in args.simulations
        ]
        row(
            flags["env"],
            *(f"{x['score']:,.0f} ± {x['error']:,.0f}, {x['milliseconds']:.1f} ms" for x in points),
        )
    if args.plot:
        draw(results, args.plot)
