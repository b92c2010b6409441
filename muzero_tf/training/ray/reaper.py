"""Ends the processes of a private Ray if the learner is killed. This file is also that watcher.

Most of them die with the learner, but Ray's agents would linger for a minute.
"""

import contextlib
import signal
import subprocess
import sys
from collections.abc import Iterable, Iterator

import psutil


@contextlib.contextmanager
def watching(processes: Iterable[psutil.Process]) -> Iterator[None]:
    """Kills those of `processes` that remain when this context, or this process, ends."""
    # -P keeps this folder off the watcher's path. It ends when its standard input does.
    command = [sys.executable, "-P", __file__, *(str(process.pid) for process in processes)]
    with subprocess.Popen(command, stdin=subprocess.PIPE):
        yield


def _watch(ids: Iterable[int]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    watched = []
    for pid in ids:
        with contextlib.suppress(psutil.Error):
            watched.append(psutil.Process(pid))  # It knows its start time, so a reused id is safe.
    sys.stdin.read()
    for process in watched:
        with contextlib.suppress(psutil.Error):
            process.kill()


if __name__ == "__main__":
    _watch(map(int, sys.argv[1:]))
