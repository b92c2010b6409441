"""`metrics.jsonl`: one JSON object a line, and one line for each step count."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from muzero_tf import files


class MetricsLog:
    """Appends rows. A row for the step count of the last line is merged into that line."""

    def __init__(
        self, path: Path, resume_at: int, require_lease: Callable[[], None] = lambda: None
    ) -> None:
        """Drops lines past `resume_at` steps, which the run will live again, and a torn one."""
        self._path, self._require_lease = path, require_lease
        with files.explaining("written", path):
            path.touch()
        self._last, self._last_start, self._end = truncate_log(path, resume_at)

    def write(self, env_steps: int, values: Mapping[str, Any]) -> dict[str, Any]:
        """Writes a row through to the file, and returns a copy of its line."""
        if not self._last or step_of(self._last) != step_of({"env_steps": env_steps, **values}):
            self._last, self._last_start = {"env_steps": env_steps}, self._end
        self._last |= values
        self._require_lease()
        with files.explaining("written", self._path), self._path.open("r+b") as file:
            file.seek(self._last_start)
            file.write(json.dumps(self._last).encode() + b"\n")
            self._end = file.truncate()
        return dict(self._last)


def step_of(row: Mapping[str, Any]) -> int:
    """A run's step count is its environment steps, and its updates on a dataset before play."""
    return row.get("env_steps", 0) + row.get("dataset_updates", 0)


def truncate_log(path: Path, last_step: int) -> tuple[dict[str, Any], int, int]:
    """Ends a log with its last whole row up to `last_step`. Returns that, and its start and end.

    A damaged line before that row stays, and costs no other.
    """
    last, position = (dict[str, Any](), 0, 0), 0
    with files.explaining("read", path), path.open("r+b") as file:
        for line in file:
            if line.endswith(b"\n") and (row := _parse(line)) and step_of(row) <= last_step:
                last = row, position, position + len(line)
            position += len(line)
        file.truncate(last[2])
    return last


def read_rows(path: Path) -> list[dict[str, Any]]:
    """The whole lines of a log, which may be missing or still being written."""
    with files.explaining("read", path):
        lines = path.read_bytes().splitlines() if path.exists() else []
    return [row for row in map(_parse, lines) if "env_steps" in row]


def _parse(line: bytes) -> dict[str, Any]:
    try:
        row = json.loads(line)
    except ValueError:
        return {}
    return row if isinstance(row, dict) else {}
