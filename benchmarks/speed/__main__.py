"""Prints timings as tables. Run it with nothing else running."""

import argparse
import shutil
import subprocess
import sys

from benchmarks.speed import agents, products, replay, searches, stages, startup

PARTS = {
    "mctx": searches.against_mctx,
    "short": searches.short_searches,
    "overhead": searches.tree_overhead,
    "long": searches.long_searches,
    "replay": replay.large_replay,
    "planner": products.plan,
    "throughput": agents.throughput,
    "cartpole": agents.time_to_score,
    "first_action": startup.first_action,
    "profile": stages.profile,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", help=f"some of {', '.join(PARTS)}; by default all")
parser.add_argument("--peer_python", default=".venv-peers/bin/python")
arguments = parser.parse_args()
if unknown := set(arguments.parts) - PARTS.keys():
    sys.exit(f"There is no part {unknown.pop()}. The parts are: {', '.join(PARTS)}.")
if {"mctx", "short", "throughput", "cartpole"} & set(arguments.parts or PARTS):
    python = arguments.peer_python
    probe = [python, "-c", "import mctx, stable_baselines3"]
    if not shutil.which(python) or subprocess.run(probe, capture_output=True).returncode:
        sys.exit(f"--peer_python={python} does not have the peers. `make peers` installs them.")
for name in arguments.parts or PARTS:
    PARTS[name](arguments.peer_python)
