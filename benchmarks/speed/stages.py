"""Where a run spends its time, from the stage times that every run logs."""

import tempfile
from pathlib import Path

from benchmarks import processes
from benchmarks.speed.pairs import heading, row

# Without overlap the stages add up. The first report falls just after the first update.
RUNS = {
    "cartpole": dict(stop_at_return="none", max_env_steps=5000, log_every_steps=576, overlap=False),
    "connect4": dict(max_env_steps=20_000, log_every_steps=2304),
}
STAGES = {"collect": "acting", "learn": "learning", "evaluate": "evaluating"}


def seconds_by_stage(preset):
    with tempfile.TemporaryDirectory() as folder:
        whole = processes.train(Path(folder), config=preset, **RUNS[preset]).seconds
        first, *later = (x for x in processes.metrics(Path(folder)) if "updates" in x)

    def spent(stage, rows):
        return sum(each.get(f"time/{stage}_seconds", 0) for each in rows)

    parts = {
        "imports and building": first["wall_seconds"] - sum(spent(x, [first]) for x in STAGES),
        "compiling the search, and the warm-up": spent("collect", [first]),
        "compiling the train step": spent("learn", [first]),
        **{name: spent(stage, later) for stage, name in STAGES.items()},
    }
    return parts | {"the last score, logs, saves and exit": whole - sum(parts.values())}


def profile(_):
    columns = [seconds_by_stage(preset) for preset in RUNS]
    names = (f"`{name}`, {flags['max_env_steps']:,} steps" for name, flags in RUNS.items())
    heading("Stage", *names)
    for stage in columns[0]:
        row(stage, *(f"{x[stage]:.1f} ({x[stage] / sum(x.values()):.0%})" for x in columns))
