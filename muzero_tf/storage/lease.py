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
from typing import Any

from muzero_tf import files
from muzero_tf.errors import UserError

LEASE = "run.lease"
_RENEW_SECONDS, _EXPIRY_SECONDS = 3.0, 15.0

_log = logging.getLogger(__name__)


class LocalDisk:
    """The three calls of an fsspec file system that a lease makes. fsspec's own truncates first."""

    def cat_file(self, path: str) -> bytes:
        return Path(path).read_bytes()

    def pipe_file(self, path: str, data: bytes) -> None:
        """Writes in place, which works on a full disk too."""
        Path(path).touch()
        with open(path, "r+b") as file:
            file.write(data)
            file.truncate()

    def rm_file(self, path: str) -> None:
        os.unlink(path)


def in_use(run_dir: str) -> UserError:
    """What a second writer is told."""
    return UserError(
        f"--run_dir={run_dir} is in use by another process. Stop that one first, or choose another "
        "folder."
    )


class Lease:
    """One process's claim on a run."""

    def __init__(self, file_system: Any, run_dir: str, locked_on: str = "") -> None:
        """`locked_on` names this machine, if the process also holds the system's lock there."""
        self._fs, self._run_dir, self._locked_on = file_system, run_dir, locked_on
        self._path = f"{run_dir}/{LEASE}"
        self._token = secrets.token_hex(16)
        self._renewals = itertools.count()
        self._turn = threading.RLock()

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        """Refuses if the holder is alive. Otherwise this process is the holder inside."""
        self._wait_for_expiry()
        self._write()
        done = threading.Event()
        renewing = threading.Thread(target=self._renew_until, args=(done,), daemon=True)
        renewing.start()
        try:
            yield
        finally:
            done.set()
            renewing.join()
            # One that is left behind expires.
            with contextlib.suppress(UserError), files.explaining("removed", self._path):
                self.require()
                self._fs.rm_file(self._path)

    def require(self) -> None:
        """Raises if another process has taken over. Of two that start at once, the last stays."""
        with self._turn:
            text = self._read()
        # A renewal that failed may have left the file empty.
        if text is None or (text and not text.startswith(self._token)):
            raise UserError(
                f"Another process has taken over {self._run_dir}, or its {LEASE} was deleted, so "
                "this one stops."
            )

    def _wait_for_expiry(self) -> None:
        seen = self._read()
        if seen is None or (self._locked_on and seen.endswith(f" {self._locked_on}")):
            return  # Its holder had the lock that this process now has, so it is dead.
        _log.info("Waiting up to %.0f s to see whether this run is still in use.", _EXPIRY_SECONDS)
        deadline = time.monotonic() + _EXPIRY_SECONDS
        while time.monotonic() < deadline:
            time.sleep(_RENEW_SECONDS / 4)
            if (now := self._read()) is None:
                return
            if now != seen:
                raise in_use(self._run_dir)

    def _renew_until(self, done: threading.Event) -> None:
        while not done.wait(_RENEW_SECONDS):
            with contextlib.suppress(UserError), self._turn:  # The next save names what is wrong.
                self.require()
                self._write()

    def _read(self) -> str | None:
        with files.explaining("read", self._path), contextlib.suppress(FileNotFoundError):
            return self._fs.cat_file(self._path).decode(errors="replace")
        return None

    def _write(self) -> None:
        text = f"{self._token} {next(self._renewals)} {self._locked_on}"
        with files.explaining("written", self._path):
            self._fs.pipe_file(self._path, text.encode())
