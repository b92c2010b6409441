"""Ends helper processes if the one that started them is killed. This file is also that watcher.

Ray's agents would linger for a minute, and a process whose environment is stuck, for ever.
"""

import contextlib
import signal
import subprocess
import sys
from collections.abc import Iterable, Iterator

import psutil


@contextlib.contextmanager
def watching(processes: Iterable[psutil.Process], grace: float = 0) -> Iterator[None]:
    """Kills those of `processes` that remain when this context, or this process, ends.

    They first get `grace` seconds to end by themselves.
    """
    # -P keeps this folder off the watcher's path. It ends when its standard input does.
    command = [
        sys.executable,
        "-P",
        __file__,
        str(grace),
        *(str(process.pid) for process in processes),
    ]
    with subprocess.Popen(command, stdin=subprocess.PIPE):
        yield


def _watch(grace: float, ids: Iterable[int]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    watched = []
    for pid in ids:
        with contextlib.suppress(psutil.Error):
            watched.append(psutil.Process(pid))  # It knows its start time, so a reused id is safe.
    sys.stdin.read()
    for process in psutil.wait_procs(watched, grace)[1]:
        with contextlib.suppress(psutil.Error):
            process.kill()


if __name__ == "__main__":
    _watch(float(sys.argv[1]), map(int, sys.argv[2:]))
