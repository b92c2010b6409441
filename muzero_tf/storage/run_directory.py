"""A run's folder: what it holds, who may write to it, and its small text files."""

import contextlib
import datetime
import errno
import fnmatch
import importlib.metadata
import json
import platform
import re
import secrets
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import filelock

from muzero_tf import files, tensorflow_setup
from muzero_tf.config import flagfile
from muzero_tf.config.options import as_text
from muzero_tf.errors import UserError
from muzero_tf.storage.checkpoints import FORMAT_VERSION, Checkpoints, check_format
from muzero_tf.storage.lease import LEASE, Lease, LocalDisk, in_use
from muzero_tf.storage.mirror import LOCK, SUMMARY, mirror_of

# What a file manager leaves in a folder, or a run that was killed before its first file.
_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini", "lost+found", LOCK, LEASE}
_SUMMARY_DRAFT = f"*{SUMMARY}*{files.PARTIAL_SUFFIX}"
_PACKAGES = ("muzero_tf", "tensorflow", "keras", "numpy", "gymnasium", "ray")
_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)  # From some network file systems.
_NUMBERS = ("env_steps", "updates", "wall_seconds")
_RESULTS = ("best_return", "final_return")


def is_complete(summary: Mapping[str, Any]) -> bool:
    """Whether this is a finished run's summary, with all of its results."""
    return (
        summary.get("status") == "finished"
        and isinstance(summary.get("stop_reason"), str)
        and all(isinstance(summary.get(key), int | float) for key in _NUMBERS)
        and isinstance(summary.get("info", {}), dict)
        and all(isinstance(summary.get(key, ""), int | float | None) for key in _RESULTS)
    )


class RunDirectory:
    """The paths of one run. Nothing is created until `locked`.

    Attributes:
        as_given: the folder as the user named it. A URL stays a string.
        name: its absolute path, or the URL.
        path: the local folder that is read and written. For a URL, that is a `Mirror`.
    """

    def __init__(self, path: str | Path, flag: str = "run_dir") -> None:
        self.as_given: Any
        self._mirror = mirror_of(str(path).rstrip("/"), flag) if files.is_url(path) else None
        if self._mirror:
            self._mirror.pull()
            self.as_given, self.path = self._mirror.url, self._mirror.path
        else:
            self.as_given = files.local_path(flag, path)
            self.path = self.as_given.absolute()  # An environment may change the working folder.
        self.name = self._mirror.url if self._mirror else str(self.path)
        self.checkpoints = Checkpoints(self.path / "checkpoints", self.require_lease)
        self.config = self.path / "config.flags"
        self.tensorboard = self.path / "tensorboard"
        self.metrics, self.episodes = self.path / "metrics.jsonl", self.path / "episodes.jsonl"
        self._is_locked = False
        self._lease: Lease | None = None
        self._versions = _versions()

    @classmethod
    def unique(cls, env: str) -> Self:
        """A folder under `runs/` that does not exist yet."""
        label = re.sub(r"[^\w-]+", "_", env).strip("_")[:40]
        now = datetime.datetime.now()
        return cls(Path("runs", f"{label}-{now:%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"))

    @classmethod
    def existing(cls, path: str | Path, flag: str = "run_dir") -> Self:
        """The folder of a run that has a checkpoint."""
        if not path:
            raise UserError("Say which run to use: --run_dir=runs/...")
        directory = cls(path, flag)
        if not directory.checkpoints.newest_first() and not directory.checkpoints.has_best:
            exists = directory._mirror.entries if directory._mirror else directory._exists()
            problem = "holds no run's checkpoint" if exists else "does not exist"
            hint = ", and not an exported model" * bool(exists)
            raise UserError(
                f"--{flag}={path} {problem}. Give the folder that training printed{hint}."
            )
        return directory

    def can_resume(self) -> bool:
        """Whether there is a run to continue. Refuses a folder that a new run would damage."""
        summary = self.read_summary()
        if self.checkpoints.newest_first():
            return True
        if summary.get("env_steps") or summary.get("updates"):
            raise UserError(
                f"--run_dir={self.name} holds a run whose checkpoints are gone, so it cannot be "
                "resumed. Choose another folder."
            )
        if not summary and self._exists():
            if not self.path.is_dir():
                raise UserError(f"--run_dir={self.name} is a file. Give a folder.")
            local = [path.name for path in files.listed(self.path)]
            names = self._mirror.entries if self._mirror else local
            if others := sorted(set(names) - _LITTER - set(fnmatch.filter(names, _SUMMARY_DRAFT))):
                raise UserError(
                    f"--run_dir={self.name} holds other things than a run, such as {others[0]}. "
                    "Choose a new or empty folder."
                )
        return False

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Creates the folder, and keeps other writers out. Its holder may enter again.

        The system's lock refuses at once, and is freed at once by a kill. But a file system may
        lack it, or keep it to one machine, so there is a lease as well.
        """
        with contextlib.ExitStack() as stack:
            if not self._is_locked:
                has_lock = self._take_lock(stack)
                if self._mirror:
                    stack.enter_context(self._mirror.claimed())
                else:
                    machine = platform.node() if has_lock else ""
                    self._lease = Lease(LocalDisk(), self.name, machine)
                    stack.callback(setattr, self, "_lease", None)
                    stack.enter_context(self._lease.held())
                self._is_locked = True
                stack.callback(setattr, self, "_is_locked", False)
            yield

    def require_lease(self) -> None:
        """Call it before a write. A remote run's copy is private, and its upload checks."""
        if self._lease:
            self._lease.require()

    def write_config(self, values: Mapping[str, Any]) -> None:
        """Writes `config.flags`."""
        text = flagfile.render({name: as_text(value) for name, value in values.items()})
        self.require_lease()
        files.write(self.config, text.encode())

    def stored_flags(self) -> dict[str, Any]:
        """The flags in the newest checkpoint. Reading them imports nothing."""
        return self.checkpoints.read_latest(("format_version", "flags"), warn=False)["flags"]

    def write_summary(self, fields: Mapping[str, Any]) -> None:
        """Writes `summary.json`. A remote run is then brought up to date."""
        summary = {"format_version": FORMAT_VERSION, **fields, "versions": self._versions}
        self.require_lease()
        files.write(self.path / SUMMARY, json.dumps(summary, indent=2).encode() + b"\n")
        if self._mirror:
            self._mirror.push()

    def read_summary(self) -> dict[str, Any]:
        """Reads `summary.json`. It is empty if the file is missing, damaged or someone else's."""
        with files.explaining("read", self.path / SUMMARY):
            try:
                summary = json.loads((self.path / SUMMARY).read_bytes())
            except (FileNotFoundError, NotADirectoryError, IsADirectoryError, ValueError):
                return {}
        if not isinstance(summary, dict) or not {"format_version", "env_steps"} <= summary.keys():
            return {}
        check_format(summary["format_version"], self.path)
        return summary

    def _exists(self) -> bool:
        with files.explaining("read", self.path):
            return self.path.exists()

    def _take_lock(self, stack: contextlib.ExitStack) -> bool:
        """Whether the file system has locks. One of the soft kind would outlive a kill."""
        lock = filelock.FileLock(self.path / LOCK, fallback_to_soft=False)
        with files.explaining("written", f"--run_dir={self.name}"):
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire(timeout=0)
            except filelock.Timeout:
                raise in_use(self.name) from None
            except OSError as error:
                if error.errno not in _NO_LOCKS:
                    raise
                return False
        stack.callback(lock.release)
        return True


def _versions() -> dict[str, str | None]:
    versions: dict[str, str | None] = {"python": platform.python_version()}
    for package in _PACKAGES:
        try:
            versions[package] = importlib.metadata.version(package)
        except importlib.metadata.PackageNotFoundError:
            versions[package] = None
    return versions | {"tensorflow": tensorflow_setup.tensorflow_version()}
