"""TensorBoard event files, written with `tf.summary`. The step axis counts environment steps."""

import contextlib
import errno
import logging
import os
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import tensorflow as tf

from muzero_tf import files

_EVENT_FILES = "events.out.tfevents.*"

_log = logging.getLogger(__name__)


class Summaries:
    """Writes to a new event file."""

    def __init__(self, directory: Path, sizes: Mapping[str, int]) -> None:
        """Cuts the existing files back to `sizes`, as they were at the checkpoint being resumed.

        Every reader then sees each step once, whether or not it discards orphaned events.
        """
        self._directory = directory
        with self._explaining():
            for path in files.listed(directory, _EVENT_FILES):
                try:
                    if path.name not in sizes:
                        path.unlink()
                    elif path.stat().st_size > sizes[path.name]:
                        os.truncate(path, sizes[path.name])
                except PermissionError:  # On Windows, TensorBoard has it open.
                    _log.warning("%s is in use, so TensorBoard may show some steps twice.", path)
            # TensorBoard reads the files in the order of their names, which count whole seconds.
            now = time.time()
            if any(f".tfevents.{int(now)}." in name for name in sizes):
                time.sleep(1.01 - now % 1)
            self._writer = tf.summary.create_file_writer(str(directory), max_queue=1000)

    def scalars(self, step: int, values: Mapping[str, float]) -> None:
        """Writes a number under each tag."""
        with self._explaining(), self._writer.as_default(step):
            for tag, value in values.items():
                tf.summary.scalar(tag, value)
            self._writer.flush()

    def histograms(self, step: int, values: Mapping[str, np.ndarray]) -> None:
        """Writes the distribution of an array under each tag."""
        with self._explaining(), self._writer.as_default(step):
            for tag, array in values.items():
                tf.summary.histogram(tag, array)
            self._writer.flush()

    def images(self, step: int, values: Mapping[str, np.ndarray]) -> None:
        """Writes a batch of pictures under each tag."""
        with self._explaining(), self._writer.as_default(step):
            for tag, pictures in values.items():
                tf.summary.image(tag, pictures, max_outputs=len(pictures))
            self._writer.flush()

    def profiling(self) -> contextlib.AbstractContextManager:
        """Captures a profile of what runs inside, for TensorBoard's Profile tab."""
        return tf.profiler.experimental.Profile(str(self._directory))

    def sizes(self) -> dict[str, int]:
        """How much of each event file has been written."""
        with files.explaining("read", self._directory):
            return {x.name: x.stat().st_size for x in files.listed(self._directory, _EVENT_FILES)}

    def close(self) -> None:
        """Closes the file. Every write was flushed, so a failure here loses nothing."""
        with contextlib.suppress(tf.errors.OpError):
            self._writer.close()

    @contextlib.contextmanager
    def _explaining(self) -> Iterator[None]:
        with files.explaining("written", self._directory):
            try:
                yield
            except tf.errors.ResourceExhaustedError:
                raise OSError(errno.ENOSPC, "No space left for the event file") from None
            except tf.errors.OpError as error:
                raise OSError(error.message) from None
