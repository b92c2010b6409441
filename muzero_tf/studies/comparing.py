"""The runs that `compare` makes: every agent, with every variant, on every seed."""

import concurrent.futures
import hashlib
import itertools
import logging
import os
import re
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from muzero_tf import files
from muzero_tf.config import flagfile
from muzero_tf.config.options import as_text
from muzero_tf.envs.vector.subprocesses import python_path_to_package
from muzero_tf.errors import UserError
from muzero_tf.studies.config import CompareConfig
from muzero_tf.training import launch
from muzero_tf.training.setup import request

_log = logging.getLogger(__name__)


def plan_runs(
    config: CompareConfig, variants: Sequence[str], shared: Mapping[str, Any], output: Path
) -> dict[Path, dict[str, Any]]:
    """By folder, each run's flags. All are checked before the first is made."""
    agents = [name.strip() for name in config.agents.split(",")]
    groups = []
    for agent, variant in itertools.product(agents, variants or [""]):
        texts = {**shared, **({"agent": agent} if agent else {})}
        lines = flagfile.parse(variant, f"--variant={variant}")
        flags = request.resolve(texts | {x.name: True if x.text is None else x.text for x in lines})
        if "run_dir" in flags:
            raise UserError(
                "`compare` names the runs' folders itself. Give --output, not --run_dir."
            )
        with files.keeping_the_working_folder():
            groups.append((variant, flags, launch.new_run(flags).settings.run.agent))
    # A variant with a flag that only MuZero has must not be set against another agent unasked.
    chosen = {agent for _, flags, agent in groups if "agent" not in flags}
    planned: dict[Path, dict[str, Any]] = {}
    for variant, flags, agent in groups:
        flags = {"agent": "muzero" if "muzero" in chosen else agent} | flags
        name, first = _folder_name(flags["agent"], variant), flags.get("seed", 0)
        for seed in range(first, first + config.seeds):
            planned[output / name / f"seed_{seed}"] = flags | {"seed": seed}
    # Seed by seed, so that a study which is cut short still has something of every group.
    return dict(sorted(planned.items(), key=lambda item: item[1]["seed"]))


def _folder_name(agent: str, variant: str) -> str:
    name = re.sub(r"[^\w.]+", "_", f"{agent} {variant}").strip("_.")[:50]
    return f"{name}-{hashlib.sha256(variant.encode()).hexdigest()[:6]}" if variant else name


def make_runs(planned: Mapping[Path, Mapping[str, Any]], parallel: int) -> dict[Path, int]:
    """Trains or resumes each in a process of its own. Returns the statuses of those that failed."""

    def make(number: int, run_dir: Path) -> int:
        _log.info("Run %d of %d: %s", number, len(planned), run_dir)
        flags = {**planned[run_dir], "run_dir": run_dir, "quiet": True}
        words = [f"--{name}={as_text(value)}" for name, value in flags.items()]
        command = [sys.executable, "-m", "muzero_tf.train", *words]
        return subprocess.run(command, stdout=sys.stderr, env=environment).returncode

    environment = os.environ | python_path_to_package()
    pool = concurrent.futures.ThreadPoolExecutor(parallel)
    try:
        statuses = list(pool.map(make, itertools.count(1), planned))
    finally:
        pool.shutdown(cancel_futures=True)  # Ctrl-C reaches the live runs too, and they save.
    return {run_dir: status for run_dir, status in zip(planned, statuses, strict=True) if status}
