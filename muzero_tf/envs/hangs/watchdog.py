"""Gives up a call to the user's environment that does not return.

A call only notes that it has begun, and a thread looks at that note ten times a second. How an
overdue call is ended depends on where it is:

- On the main thread, a signal handler raises `EnvironmentHang` inside it.
- Signals reach no other thread. There, calls run on a `WorkerThread`, which can be left behind.
- Native code may ignore the signal. The watchdog then saves what it can, and ends the process.
- Native code may even keep Python's lock, which stops the watchdog too. That is for `Guardian`.
"""

import _thread
import contextlib
import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from muzero_tf.envs.hangs.guardian import Guardian
from muzero_tf.envs.hangs.limits import Limits, seconds_when_late
from muzero_tf.envs.hangs.signal_listener import SignalListener
from muzero_tf.envs.hangs.worker_thread import WorkerThread
from muzero_tf.errors import EnvironmentHang, UserError

T = TypeVar("T")

_TICK = 0.1
_SECONDS_TO_UNWIND = 3
# Programs rarely use either, and the second is Windows's.
_WAKE: int = getattr(signal, "SIGURG", None) or signal.SIGBREAK  # type: ignore[attr-defined]

_log = logging.getLogger(__name__)


class Watch:
    """Makes the calls of one thread. This one sets them no limit.

    Attributes:
        limits: they may be replaced at any time.
        rescue: saves the run from another thread, before the process is ended.
    """

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.rescue: Callable[[], None] | None = None

    def call(self, name: str, what: str, work: Callable[..., T], *args: Any) -> T:
        """Runs `work`, which is the call `what` to the environment `name`."""
        return work(*args)

    def several(self, work: Callable[..., T], *args: Any) -> T:
        """Runs `work`, which makes many calls, so that they change threads once at most."""
        return work(*args)

    def progressed(self, what: str) -> None:
        """The call stands for many in another process, and another of those has begun."""


class _Current(threading.local):
    watch = Watch(Limits())


_current = _Current()


def current() -> Watch:
    """That of this thread."""
    return _current.watch


@contextlib.contextmanager
def using(watch: Watch) -> Iterator[None]:
    """Has this thread's calls go through `watch`."""
    previous, _current.watch = _current.watch, watch
    try:
        yield
    finally:
        _current.watch = previous


@contextlib.contextmanager
def watching(limits: Limits) -> Iterator[None]:
    """Holds this thread's calls to `limits`. A hang leaves the context as a `UserError`."""
    watch = _Watchdog(limits)
    try:
        with watch.running(), using(watch):
            yield
    except EnvironmentHang:
        if watch.signal is None:
            raise UserError(watch.message) from None
        _log.warning("%s", watch.message)
        if watch.signal == signal.SIGINT:
            raise KeyboardInterrupt from None
        raise SystemExit(128 + watch.signal) from None


class _Watchdog(Watch):
    """The watch that has a thread.

    Attributes:
        message: a sentence on the first call that was given up.
        signal: the number of a SIGINT or SIGTERM that has come.
    """

    def __init__(self, limits: Limits) -> None:
        super().__init__(limits)
        self.message = ""
        self.signal: int | None = None
        # A new tuple for each call: the environment, the call's name, and when it began.
        self._call: tuple[str, str, float] | None = None
        self._longest: dict[str, float] = {}
        self._is_timed_out = self._refuses_calls = False
        self._worker: WorkerThread | None = None
        self._guardian = Guardian()

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            stack.callback(self._guardian.close)
            listener = stack.enter_context(contextlib.closing(SignalListener()))
            if threading.current_thread() is threading.main_thread():
                previous = signal.signal(_WAKE, self._raise_if_timed_out)
                stack.callback(signal.signal, _WAKE, previous or signal.SIG_DFL)
            else:
                self._worker = stack.enter_context(contextlib.closing(WorkerThread(using(self))))
            self._heartbeat()
            thread = threading.Thread(target=self._watch, args=(listener,), daemon=True)
            thread.start()
            stack.callback(thread.join)
            stack.callback(listener.stop)
            yield

    def call(self, name: str, what: str, work: Callable[..., T], *args: Any) -> T:
        if self._refuses_calls:
            raise EnvironmentHang(self.message)
        if self._worker and not self._worker.is_current():
            return self._worker.run(self.call, name, what, work, *args)
        if self._call:  # It is part of another.
            return work(*args)
        self._guardian.note(name, what)
        self._call = name, what, time.monotonic()
        try:
            return work(*args)
        except KeyboardInterrupt:
            if self._call and time.monotonic() - self._call[2] > 1:
                _log.warning("%s was in the middle of a call to %s it.", *self._call[:2])
            raise
        finally:
            self._returned()
            if self._is_timed_out:  # The environment may have caught the exception.
                self._is_timed_out = False
                raise EnvironmentHang(self.message) from None

    def several(self, work: Callable[..., T], *args: Any) -> T:
        if self._worker and not (self._refuses_calls or self._worker.is_current()):
            return self._worker.run(work, *args)
        return work(*args)

    def progressed(self, what: str) -> None:
        if call := self._call:
            self._returned()
            self._call = call[0], what, time.monotonic()

    def _returned(self) -> None:
        call, self._call = self._call, None
        self._guardian.clear()
        if call and (seconds := time.monotonic() - call[2]) > self._longest.get(call[1], -1):
            self._longest[call[1]] = 0 if self._is_timed_out else seconds

    def _raise_if_timed_out(self, *_: object) -> None:
        if self._is_timed_out and self._call:
            raise EnvironmentHang(self.message)

    def _watch(self, listener: SignalListener) -> None:
        watched, age, overdue, then = None, 0.0, 0.0, time.monotonic()
        while (numbers := listener.wait(_TICK)) is not None:
            self.signal = self.signal or next(
                (x for x in numbers if x in (signal.SIGINT, signal.SIGTERM)), None
            )
            # Time in which the process was suspended does not count.
            passed, then = min(time.monotonic() - then, 1.0), time.monotonic()
            self._heartbeat()
            if (call := self._call) is not watched or call is None:
                watched, age, overdue = call, 0.0, 0.0
                continue
            age += passed
            if self._is_timed_out:
                if int(overdue + passed) > int(overdue):
                    _wake_main_thread()
                if (overdue := overdue + passed) > _SECONDS_TO_UNWIND:
                    self._end_process(age)
            elif not self._refuses_calls:
                self._check_limits(*call[:2], age)

    def _heartbeat(self) -> None:
        late = max(map(seconds_when_late, [None, *list(self._longest.values())]))
        allowed = min(self.limits.seconds, max(self.limits.ends_at - time.time(), late))
        self._guardian.heartbeat(allowed + 2 * _SECONDS_TO_UNWIND)

    def _check_limits(self, name: str, what: str, age: float) -> None:
        is_stopping = bool(self.signal or self.message)
        if (why := self.limits.exceeded(age, self._longest.get(what), is_stopping)) is None:
            return
        # After a hang the environments are still closed, unless that hangs too.
        self._refuses_calls = bool(self.message or self._worker)
        sentence = f"{name} has not returned for {age:.0f} s from a call to {what} it{why}"
        self.message = self.message or sentence
        if self._worker:
            self._worker.abandon(EnvironmentHang(self.message))
        else:
            self._is_timed_out = True
            _wake_main_thread()

    def _end_process(self, age: float) -> None:
        """The main thread is lost. A program that has only been interrupted may wait for it."""
        rescue, self.rescue = self.rescue, None
        if rescue:
            try:
                rescue()
            except Exception:
                _log.exception("The run could not be saved.")
        if self.signal == signal.SIGINT and age < self.limits.seconds and _is_interactive():
            return
        with contextlib.suppress(OSError):
            os.write(2, f"Error: {self.message} The call cannot be interrupted.\n".encode())
        os._exit(128 + self.signal if self.signal else 2)


def _is_interactive() -> bool:
    return hasattr(sys, "ps1") or "ipykernel" in sys.modules


def _wake_main_thread() -> None:
    if hasattr(signal, "pthread_kill"):  # This also ends a wait in the operating system.
        signal.pthread_kill(threading.main_thread().ident or 0, _WAKE)
    else:
        _thread.interrupt_main(signal.Signals(_WAKE))


def _reset_after_fork() -> None:
    """A fork, such as a worker of an `AsyncVectorEnv`, has no watchdog thread of its own."""
    if isinstance(_current.watch, _Watchdog):
        _current.watch = Watch(Limits())
        signal.set_wakeup_fd(-1)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_after_fork)
