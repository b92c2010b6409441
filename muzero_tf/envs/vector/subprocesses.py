"""Steps slow environments side by side. Run as a module, this file is the child process.

`multiprocessing` would either fork, or run the user's main script again in each child.
"""

import contextlib
import os
import pickle
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO, Any, TypeVar

import psutil

from muzero_tf import streams
from muzero_tf.config.serialization import Serialized
from muzero_tf.envs.environment import TimeStep
from muzero_tf.envs.hangs import reaper, watchdog
from muzero_tf.envs.hangs.limits import Limits
from muzero_tf.envs.source import EnvSource
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.envs.vector.batch import SeparateCopies, SerialBatch
from muzero_tf.errors import EnvironmentCrash, EnvironmentHang, UserError

T = TypeVar("T")

_SECONDS_TO_CLOSE = 5
_SECONDS_FOR_ORPHANS = 1.5
_SECONDS_BETWEEN_SIGNS_OF_LIFE = 0.1


class SubprocessBatch(SeparateCopies):
    """Copy i lives in process `i % processes`. The results are those of a `SerialBatch`."""

    def __init__(self, source: EnvSource, spec: EnvSpec, size: int, processes: int) -> None:
        super().__init__(spec, size)
        self._name = source.name
        serialized = Serialized.of(source)
        self._children = [
            subprocess.Popen(
                [sys.executable, "-m", __name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | python_path_to_package(),
            )
            for _ in range(min(processes, size))
        ]
        count, self._reaping = len(self._children), contextlib.ExitStack()
        try:
            started = [psutil.Process(child.pid) for child in self._children]
            self._reaping.enter_context(reaper.watching(started, _SECONDS_FOR_ORPHANS))
            for child in self._children:  # Python's own start is not the environment's time.
                child.stdout.read(1)  # type: ignore[union-attr]
            shares = {i: (serialized, spec, len(range(i, size, count))) for i in range(count)}
            self._exchange("make", shares)
        except BaseException:
            self.close()
            raise

    def call(self, method: str, requests: Sequence[tuple[int, Any]]) -> list[TimeStep]:
        count = len(self._children)
        shares: dict[int, list[tuple[int, Any]]] = {}
        for index, argument in requests:
            shares.setdefault(index % count, []).append((index // count, argument))
        replies = self._exchange(
            method, {child: (method, share) for child, share in shares.items()}
        )
        return [replies[index % count].pop(0) for index, _ in requests]

    def close(self) -> None:
        """Ends the processes."""
        for child in self._children:
            with contextlib.suppress(OSError):
                child.stdin.close()  # type: ignore[union-attr]
        deadline = time.monotonic() + _SECONDS_TO_CLOSE
        with self._reaping:
            for child in self._children:
                try:
                    child.wait(max(deadline - time.monotonic(), 0))
                except subprocess.TimeoutExpired:
                    _kill(child)
                child.stdout.close()  # type: ignore[union-attr]

    def _exchange(self, what: str, messages: dict[int, Any]) -> dict[int, Any]:
        """Sends every message before it waits for any reply."""
        children: Any = self._children
        replies: dict[int, Any] = {}
        try:
            for index, message in messages.items():
                _send(children[index].stdin, message)
            for index in messages:
                awaited = children[index]
                replies[index] = watchdog.current().call(self._name, what, _receive, awaited.stdout)
        except EnvironmentHang:
            _kill(awaited)
            raise
        except (OSError, EOFError, pickle.UnpicklingError):
            raise EnvironmentCrash(f"A process that runs {self._name} died") from None
        for reply in replies.values():
            if isinstance(reply, Exception):
                raise reply
        return replies


def python_path_to_package() -> dict[str, str]:
    """The `PYTHONPATH` with which a child finds this package, even from an uninstalled checkout."""
    folders = [os.environ.get("PYTHONPATH"), str(Path(__file__).parents[3])]
    return {"PYTHONPATH": os.pathsep.join(filter(None, folders))}


def _send(pipe: IO[bytes], message: Any) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def _receive(pipe: IO[bytes]) -> Any:
    """The reply. The names of calls that come before it show that the child is not stuck."""
    while isinstance(message := pickle.load(pipe), str):
        watchdog.current().progressed(message)
    return message


def _kill(child: subprocess.Popen) -> None:
    """With whatever its environments have started, since those will not be closed."""
    with contextlib.suppress(psutil.Error):
        for process in psutil.Process(child.pid).children(recursive=True):
            process.kill()
    child.kill()
    child.wait()


class _Relay(watchdog.Watch):
    """Tells the parent of a call now and then, so that its limit is on one call and not on many."""

    def __init__(self, pipe: IO[bytes]) -> None:
        super().__init__(Limits())
        self._pipe, self._told_at = pipe, 0.0

    def call(self, name: str, what: str, work: Callable[..., T], *args: Any) -> T:
        if (now := time.monotonic()) - self._told_at > _SECONDS_BETWEEN_SIGNS_OF_LIFE:
            self._told_at = now
            _send(self._pipe, what)
        return work(*args)


def _serve() -> None:
    # A signal to the whole process group must leave the parent time to finish its segment.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What the environment prints must stay out of the pipe.
    # Nor may it read from there.
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    replies.write(b".")
    replies.flush()
    envs, relay = None, watchdog.using(_Relay(replies))
    gone = contextlib.suppress(BrokenPipeError, EOFError, pickle.UnpicklingError)
    with gone, streams.outlasting_readers(), relay:
        while message := pickle.load(requests):
            try:
                if envs is None:
                    serialized, spec, size = message
                    envs = SerialBatch(serialized.load(), spec, size)
                    _send(replies, None)
                else:
                    _send(replies, envs.call(*message))
            except (EnvironmentCrash, UserError) as error:
                _send(replies, error)
    if envs is not None:
        envs.close()


if __name__ == "__main__":
    _serve()
