"""Compares runs in a table and in plots, and makes them first if need be.

python -m muzero_tf.compare runs/a runs/b
python -m muzero_tf.compare --env=CartPole-v1 --agents=muzero,ppo --seeds=5 --max_env_steps=30000
python -m muzero_tf.compare --config=cartpole --variant=--td_steps=5 --variant=--td_steps=30

Any flag of `train` applies to all the runs that are made. With folders alone, --eval_env,
--eval_env_kwargs, --info_metrics and --baseline score those runs again.
"""

import json
from typing import Any

from muzero_tf import files
from muzero_tf.cli import catalogue, command_line, messages
from muzero_tf.errors import UserError
from muzero_tf.reporting import comparison, console, curves, figures
from muzero_tf.studies import comparing, rescoring
from muzero_tf.studies.config import CompareConfig
from muzero_tf.studies.records import read_records


def main(flags: dict[str, Any], folders: list[str]) -> None:
    """Prints the table, and writes it and the plots to `--output`."""
    variants = flags.pop("variant", [])
    config = CompareConfig.parse(flags)
    shared = {name: value for name, value in flags.items() if name not in config.options()}
    output, failed = files.local_path("output", config.output), {}
    only_scores = folders and shared.keys() <= rescoring.FLAGS
    makes_runs = variants or config.agents or (shared and not only_scores)
    if not (folders or makes_runs):
        raise UserError(
            "Name the runs' folders, or say what to run: --env=... --agents=... --seeds=N."
        )
    if "seeds" in flags and not (makes_runs and (shared or variants)):
        raise UserError("--seeds is for making runs, which needs --env or --config too.")
    figures.new_figure(1, 1)  # A missing extra is named before hours of training.
    read_records(folders)
    with console.reserving_stdout():
        if makes_runs:
            planned = comparing.plan_runs(config, variants, shared, output / "runs")
            failed = comparing.make_runs(planned, config.parallel)
            folders = folders + [str(path) for path in planned if (path / "config.flags").exists()]
        records = read_records(folders)
        if shared and not makes_runs:
            records = [rescoring.rescored(each, shared, config.episodes) for each in records]
    if groups := comparison.grouped(records):
        rows = [group.row() for group in groups]
        with console.showing_logs():
            plot = curves.draw_curves(groups, output / "curves.png")
        table = messages.table_lines(rows)
        files.write(output / "table.md", f"{table}\n".encode())
        result = {"groups": rows, "plot": str(plot)}
        print(json.dumps(result) if config.json else f"{table}\n\nPlots: {plot}")
    if failed:
        raise UserError(f"These runs failed, as they said above: {', '.join(map(str, failed))}.")


if __name__ == "__main__":
    command_line.run(
        main, __doc__, catalogue.COMPARE, repeated=["variant"], takes_folders=True, trains=True
    )
