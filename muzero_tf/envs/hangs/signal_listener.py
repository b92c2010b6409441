"""Lets a thread hear of signals while the main thread, which runs their handlers, is stuck."""

import contextlib
import os
import signal
import socket
import threading


class SignalListener:
    """It hears nothing unless the main thread has made it."""

    def __init__(self) -> None:
        self._reader, self._writer = socket.socketpair()
        self._writer.setblocking(False)
        self._previous: int | None = None
        self._is_over = False
        if threading.current_thread() is threading.main_thread():
            self._previous = signal.set_wakeup_fd(self._writer.fileno(), warn_on_full_buffer=False)

    def wait(self, seconds: float) -> bytes | None:
        """The numbers of the signals that come in this time, or None after `stop`."""
        self._reader.settimeout(seconds)
        try:
            numbers = self._reader.recv(64).replace(b"\0", b"")
        except TimeoutError:
            numbers = b""
        if numbers and self._previous not in (None, -1):
            with contextlib.suppress(OSError):  # The caller's event loop was listening first.
                os.write(self._previous or 0, numbers)
        return None if self._is_over else numbers

    def stop(self) -> None:
        """Ends any `wait`."""
        self._is_over = True
        self._writer.send(b"\0")

    def close(self) -> None:
        """Gives the signals back to whoever heard them before."""
        if self._previous is not None:
            signal.set_wakeup_fd(self._previous)
        self._reader.close()
        self._writer.close()
