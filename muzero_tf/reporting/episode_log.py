"""`--log_episodes`: a line for each training episode, on the console and in `episodes.jsonl`."""

import json
import logging
from collections.abc import Iterable
from pathlib import Path

from muzero_tf import files
from muzero_tf.reporting.metrics_log import truncate_log

_log = logging.getLogger(__name__)


class EpisodeLog:
    """An episode is logged under the step count at the end of the segment in which it ended."""

    def __init__(self, path: Path, resume_at: int, is_on: bool) -> None:
        """Drops the lines past `resume_at` environment steps, which the run will live again."""
        self._path, self._is_on = path, is_on
        if path in files.listed(path.parent):
            truncate_log(path, resume_at)

    def write(self, env_steps: int, first: int, episodes: Iterable[tuple[float, int]]) -> None:
        """Takes returns with their lengths. `first` is the number of the first among them."""
        if not self._is_on:
            return
        with files.explaining("written", self._path), self._path.open("a") as file:
            for number, (score, length) in enumerate(episodes, first):
                row = {"env_steps": env_steps, "episode": number, "return": score, "length": length}
                file.write(json.dumps(row) + "\n")
                _log.info("Episode %d: return %.6g in %d steps", number, score, length)
