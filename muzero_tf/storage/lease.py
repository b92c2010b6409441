"""Keeps a second writer out of a run, also where the file system has no locks that reach it.

The holder rewrites one small file every few seconds. A newcomer that sees it change is refused, and
one that sees it stand still takes over, so no two clocks need agree. A holder that was only held
up, as by a sleeping laptop, finds another's name there before it saves, and stops.
"""

import contextlib
import itertools
import logging
import os
import secrets
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

from muzero_tf import files
from muzero_tf.errors import UserError

LEASE = "run.lease"
_RENEW_SECONDS, _EXPIRY_SECONDS = 3.0, 15.0

_log = logging.getLogger(__name__)


class LeaseFile(Protocol):
    """A text file, whose methods raise `FileError`."""

    def read(self) -> str | None:
        """None if there is no such file."""

    def write(self, text: str) -> None:
        """Creates it or replaces its text."""

    def remove(self) -> None:
        """Deletes it."""


class LocalFile:
    """A `LeaseFile` on a mounted file system."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def read(self) -> str | None:
        """None if there is no such file."""
        with files.explaining("read", self._path), contextlib.suppress(FileNotFoundError):
            return self._path.read_text("utf-8", "replace")
        return None

    def write(self, text: str) -> None:
        """Writes in place, which works on a full disk too."""
        with files.explaining("written", self._path):
            self._path.touch()
            with self._path.open("r+b") as file:
                file.write(text.encode())
                file.truncate()

    def remove(self) -> None:
        """Deletes it."""
        with files.explaining("removed", self._path):
            os.unlink(self._path)


def in_use(run_dir: str) -> UserError:
    """What a second writer is told."""
    return UserError(
        f"--run_dir={run_dir} is in use by another process. Stop that one first, or choose another "
        "folder."
    )


class Lease:
    """One process's claim on a run."""

    def __init__(self, file: LeaseFile, run_dir: str, locked_on: str = "") -> None:
        """`locked_on` names this machine, if the process also holds the system's lock there."""
        self._file, self._run_dir, self._locked_on = file, run_dir, locked_on
        self._token = secrets.token_hex(16)
        self._renewals = itertools.count()
        self._turn = threading.RLock()

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        """Refuses if the holder is alive. Otherwise this process is the holder inside."""
        self._outwait_holder()
        self._write()
        done = threading.Event()
        renewing = threading.Thread(target=self._renew_until, args=(done,), daemon=True)
        renewing.start()
        try:
            yield
        finally:
            done.set()
            renewing.join()
            with contextlib.suppress(UserError):  # One that is left behind expires.
                self.require()
                self._file.remove()

    def require(self) -> None:
        """Raises if another process has taken over. Of two that start at once, the last stays."""
        with self._turn:
            text = self._file.read()
        # A renewal that failed may have left the file empty.
        if text is None or (text and not text.startswith(self._token)):
            raise UserError(
                f"Another process has taken over {self._run_dir}, or its {LEASE} was deleted, so "
                "this one stops."
            )

    def _outwait_holder(self) -> None:
        seen = self._file.read()
        if seen is None or (self._locked_on and seen.endswith(f" {self._locked_on}")):
            return  # Its holder had the lock that this process now has, so it is dead.
        _log.info("Waiting up to %.0f s to see whether this run is still in use.", _EXPIRY_SECONDS)
        deadline = time.monotonic() + _EXPIRY_SECONDS
        while time.monotonic() < deadline:
            time.sleep(_RENEW_SECONDS / 4)
            if (now := self._file.read()) is None:
                return
            if now != seen:
                raise in_use(self._run_dir)

    def _renew_until(self, done: threading.Event) -> None:
        while not done.wait(_RENEW_SECONDS):
            with contextlib.suppress(UserError), self._turn:  # The next save names what is wrong.
                self.require()
                self._write()

    def _write(self) -> None:
        self._file.write(f"{self._token} {next(self._renewals)} {self._locked_on}")
