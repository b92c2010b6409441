"""Turns Ctrl-C and SIGTERM into a request to stop at the next point where saving is exact."""

import contextlib
import os
import signal
import threading
from collections.abc import Iterator
from types import FrameType
from typing import Any, Self

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Interrupted(KeyboardInterrupt):
    """A signal ended the run."""

    def __init__(self, number: int) -> None:
        super().__init__(signal.Signals(number).name)
        self._number = number

    def as_usual(self) -> BaseException:
        """What a program expects: KeyboardInterrupt after Ctrl-C, and an exit after SIGTERM."""
        return (
            KeyboardInterrupt() if self._number == signal.SIGINT else SystemExit(128 + self._number)
        )


class Interrupts:
    """While it is entered, the first signal is held back, and a second Ctrl-C exits at once."""

    def __init__(self) -> None:
        self._received: int | None = None
        self._immediate = False
        self._process = os.getpid()
        self._previous: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            self._previous = {number: signal.signal(number, self._handle) for number in _SIGNALS}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)

    @property
    def is_pending(self) -> bool:
        """Whether a signal has come."""
        return self._received is not None

    def check(self) -> None:
        """Raises `Interrupted` if a signal has come."""
        if self._received is not None:
            raise Interrupted(self._received)

    @contextlib.contextmanager
    def immediately(self) -> Iterator[None]:
        """Lets a signal interrupt the code inside, which must change nothing that is saved."""
        self._immediate = True
        try:
            self.check()
            yield
        except KeyboardInterrupt:
            self.check()  # Ray turns what a handler raises into a plain KeyboardInterrupt.
            raise
        finally:
            self._immediate = False

    def _handle(self, number: int, _: FrameType | None) -> None:
        if os.getpid() != self._process:  # A fork, such as a worker of an `AsyncVectorEnv`.
            if number == signal.SIGTERM:
                os._exit(128 + number)
            return
        if self._received is not None:
            if number == signal.SIGINT:
                os._exit(128 + number)  # Checkpoints are atomic, so this damages none.
            return
        self._received = number
        # Not `print`: the signal may have come in the middle of one.
        again = b" Press Ctrl-C again to exit at once." if number == signal.SIGINT else b""
        with contextlib.suppress(OSError):  # Nobody may be reading.
            os.write(2, b"\nSaving a checkpoint.%s\n" % again)
        if self._immediate:
            self.check()
