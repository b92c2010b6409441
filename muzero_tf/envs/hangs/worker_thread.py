"""A thread that works for another, and can be left behind if it gets stuck."""

import contextlib
import ctypes
import queue
import threading
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")


class WorkerThread:
    """Not an executor's, since Python would wait for that at exit."""

    def __init__(self, context: contextlib.AbstractContextManager) -> None:
        """All its work runs inside `context`."""
        self._jobs: queue.SimpleQueue = queue.SimpleQueue()
        self._results: queue.SimpleQueue = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._serve, args=(context,), daemon=True)
        self._thread.start()

    def is_current(self) -> bool:
        """Whether the caller is on it."""
        return threading.get_ident() == self._thread.ident

    def run(self, work: Callable[..., T], *args: Any) -> T:
        """Returns or raises what `work` does."""
        self._jobs.put((work, args))
        result, error = self._results.get()
        if error is not None:
            raise error
        return result

    def abandon(self, error: BaseException) -> None:
        """Makes `run` raise now. The work ends at its next line of Python, if it reaches one."""
        self._results.put((None, error))
        thread = ctypes.c_ulong(self._thread.ident or 0)
        ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(SystemExit))

    def close(self) -> None:
        """Lets the thread end."""
        self._jobs.put(None)

    def _serve(self, context: contextlib.AbstractContextManager) -> None:
        with context:
            while job := self._jobs.get():
                try:
                    self._results.put((job[0](*job[1]), None))
                except BaseException as error:
                    self._results.put((None, error))
