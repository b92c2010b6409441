"""Environments with the habits of real simulators, given no settings but a budget.

    python -m benchmarks.messy FOLDER --agent=lookahead

FOLDER holds `messy_envs.py`, whose docstrings give the right results. Each run stops at its best
possible score, or after 30,000 steps, and is scored through `load().act`.
"""

import argparse
import contextlib
import functools
import importlib
import io
import os
import sys
import tempfile
from typing import NamedTuple

import muzero_tf
from benchmarks import default_tasks

EPISODES = 50


class Case(NamedTuple):
    """`warning` must be said, and no other. `scored_on` names another environment to serve."""

    goal: float
    stop: float | None = None
    warning: str = ""
    scored_on: str = ""


PERFECT = Case(9.9, 10)
CASES = {
    **dict.fromkeys(("Match", "HugePenalty", "PriceTable", "Gauge", "Lamps"), PERFECT),
    **dict.fromkeys(("stacked_pictures", "Wanderer", "NumberedMachines", "Clocks"), PERFECT),
    "RewardSpike": Case(9.9, 10, "reward was 1e+09"),
    "SensorSpike": Case(9.9, 10, "was 1e+09"),
    "Wage": Case(1009.9, 1010),
    "Order": Case(-1.0, -0.7),
    "Orchard": Case(10, 10),
    "Gamble": Case(0.5),
    "Corridor": Case(-30, None, "act(sample=True)"),
    "normalised": Case(9.9, 10, "NormalizeObservation and NormalizeReward", "Gauge"),
    "SharedRig": Case(9.9, 10, "share one simulator"),
    "OneLicence": Case(9.9, 10, "second copy"),
}


def row(name: str, agent: str, envs) -> str:
    case, said = CASES[name], io.StringIO()
    steps = 30_000 if case.stop is not None else 10_000
    with contextlib.redirect_stderr(said):
        flags = dict(max_env_steps=steps, stop_at_return=case.stop, quiet=True)
        run = muzero_tf.fit(env=f"messy_envs:{name}", agent=agent, run_dir=name, **flags)
    loaded, notes = muzero_tf.load(name), []  # By the relative path, which must still lead there.
    act = functools.partial(loaded.act, sample=name == "Corridor")
    with contextlib.chdir("."), contextlib.closing(getattr(envs, case.scored_on or name)()) as env:
        score = default_tasks.play(env, EPISODES, act, loaded.reset)["score"]
    right = score >= case.goal
    if name == "Gamble" and agent in ("lookahead", "muzero"):
        values = loaded.plan(0).q_values
        notes.append(f"first actions are worth {values[0]:.2f} and {values[1]:.2f}")
        right &= bool(abs(values - [0.5, 0.3]).max() < 0.1)
    if name == "NumberedMachines":
        notes.append(f"exports {len(loaded.export('model')['example']['inputs'])} inputs")
    if name in ("Lamps", "stacked_pictures"):
        right &= "--network=conv" in (run.run_dir / "config.flags").read_text()
        notes.append("convolutions")
    warnings = [line for line in said.getvalue().splitlines() if line.startswith("Warning")]
    right &= any(case.warning in x for x in warnings) if case.warning else not warnings
    notes += [x.removeprefix("Warning: ")[:60] + "…" for x in warnings]
    cells = name, f"{run.env_steps:,}", f"{score:.5g}", "; ".join(notes), "yes" if right else "NO"
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("names", nargs="*", default=list(CASES))
    parser.add_argument("--agent", default="lookahead")
    args = parser.parse_args()
    sys.path.append(os.path.abspath(args.folder))
    module = importlib.import_module("messy_envs")
    print("| Environment | Steps | Score | Notes and warnings | Right |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for each in args.names:
            print(row(each, args.agent, module), flush=True)
