"""Runs a measurement's commands, and keeps what they print in `data/`."""

import json
import os
import platform
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import psutil

ROOT = Path(__file__).parents[2]
DATA = Path(__file__).parent / "data"


class Measurement(NamedTuple):
    """One section of the page.

    Attributes:
        name: of its file in `data/`.
        title: its heading.
        method: what was done, in plain sentences. It holds no measured figure.
        script: shell commands, whose standard output is the result.
        cores: how many the commands may use.
        is_timed: whether nothing else may run meanwhile.
        summary: from the output, the sentences that the page shows in its place.
    """

    name: str
    title: str
    method: str
    script: str
    cores: int = 1
    is_timed: bool = False
    summary: Callable[[str], str] | None = None


def read(measurement: Measurement) -> dict | None:
    """The stored result, unless there is none or it came from other commands."""
    path = DATA / f"{measurement.name}.json"
    record = json.loads(path.read_text("utf-8")) if path.exists() else {}
    return record if record.get("script") == measurement.script else None


def measure(measurement: Measurement) -> None:
    """Nothing is stored unless every command succeeds."""
    commit = subprocess.check_output(["git", "rev-parse", "--short", "HEAD"], cwd=ROOT, text=True)
    cores = ",".join(map(str, psutil.Process().cpu_affinity()[: measurement.cores]))
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    command = ["taskset", "--cpu-list", cores, "bash", "-euo", "pipefail", "-c", measurement.script]
    output = subprocess.check_output(command, cwd=ROOT, env=os.environ | {"PATH": path}, text=True)
    record = {
        "script": measurement.script,
        "commit": commit.strip(),
        "machine": _machine(cores.count(",") + 1),
        "output": output.strip("\n").replace(f"{ROOT}/", "").splitlines(),
    }
    text = json.dumps(record, indent=1, ensure_ascii=False) + "\n"
    (DATA / f"{measurement.name}.json").write_text(text, "utf-8")


def _machine(cores: int) -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    processor = next(x.partition(": ")[2] for x in lines if x.startswith("model name"))
    counted = "one core" if cores == 1 else f"{cores} cores"
    return f"{counted} of an {processor}, with Python {platform.python_version()}"
