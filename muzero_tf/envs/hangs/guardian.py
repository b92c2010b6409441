"""Kills a process whose environment hangs while it holds Python's lock. This file is that killer.

No thread of such a process can run, so only another process can end it. That one imports nothing
but the standard library.
"""

import contextlib
import functools
import mmap
import os
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import time

_NOTE_BYTES = 256
_TICK = 0.5


class Guardian:
    """Shares a note on the call that is under way, and sends heartbeats down a pipe."""

    def __init__(self) -> None:
        self._note: mmap.mmap | bytearray = bytearray(_NOTE_BYTES)
        self._process: subprocess.Popen | None = None
        self._stack = contextlib.ExitStack()
        # A run can do without it, as when the temporary folder is full.
        with contextlib.suppress(OSError):
            file = self._stack.enter_context(tempfile.TemporaryFile(buffering=0))  # noqa: SIM115
            file.write(self._note)
            self._note = mmap.mmap(file.fileno(), _NOTE_BYTES)
            # The file is its standard output, since every system can pass that on.
            command = [sys.executable, "-I", "-S", __file__, str(os.getpid())]
            self._process = subprocess.Popen(command, bufsize=0, stdin=subprocess.PIPE, stdout=file)

    def note(self, name: str, what: str) -> None:
        """A call begins."""
        self._note[:] = _encoded(name, what)

    def clear(self) -> None:
        """It has returned."""
        self._note[0] = 0

    def heartbeat(self, seconds: float) -> None:
        """Unless another heartbeat comes in this time, a call that is then under way is fatal."""
        if self._process and self._process.stdin:
            with contextlib.suppress(OSError):
                self._process.stdin.write(b"%f\n" % seconds)

    def close(self) -> None:
        """Ends the other process."""
        with self._stack:
            if self._process:
                with self._process:
                    self._process.kill()


@functools.lru_cache(64)
def _encoded(name: str, what: str) -> bytes:
    text = f"{name[:150]} has not returned from a call to {what} it"
    return text.encode()[:_NOTE_BYTES].ljust(_NOTE_BYTES)


def _guard(pid: int) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    beats: queue.SimpleQueue[float] = queue.SimpleQueue()

    def listen() -> None:
        for line in sys.stdin:
            beats.put(float(line))
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    note, parent = mmap.mmap(1, _NOTE_BYTES, access=mmap.ACCESS_READ), os.getppid()
    allowed, silence = beats.get(), 0.0
    # It counts ticks and not the clock, so that a job can be suspended.
    while silence < allowed:
        time.sleep(_TICK)
        silence = silence + _TICK if note[0] else 0.0
        while not beats.empty():
            allowed, silence = beats.get(), 0.0
        if os.getppid() != parent:  # A fork of it may keep the pipe open.
            os._exit(0)
    message = (
        f"Error: {note[:].decode(errors='ignore').rstrip()} for {silence:.0f} s, and holds "
        "Python's lock, so the process is killed. Any earlier checkpoint is intact. With "
        "--env_processes, a run can save first. If it is slow and not stuck, raise "
        "--env_timeout_seconds and any budget of time.\n"
    )
    with contextlib.suppress(OSError):
        os.write(2, message.encode())
    os.kill(pid, getattr(signal, "SIGKILL", signal.SIGTERM))
    os._exit(0)


if __name__ == "__main__":
    _guard(int(sys.argv[1]))
