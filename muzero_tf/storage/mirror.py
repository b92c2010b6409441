"""A run on a remote file system, through a local copy of its folder.

Object stores cannot append, truncate or lock, so a run works in the copy. `push` uploads what has
changed, in an order that leaves a whole checkpoint there whenever this process dies.
"""

import atexit
import contextlib
import functools
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from muzero_tf import tensorflow_setup
from muzero_tf.errors import UserError
from muzero_tf.storage.archive import PARTIAL_SUFFIX

OWNER = "run.lock"
SUMMARY = "summary.json"
# A file is uploaded after those that it refers to. The summary comes last of all.
_ORDER = ("checkpoints/blocks/", "tensorboard/", "metrics", "episodes", "checkpoints/", "config")


@functools.cache
def mirror_of(url: str, flag: str) -> "Mirror":
    """The one copy that this process keeps of the run at `url`."""
    schemes = sorted(set(_tensorflow().io.gfile.get_registered_schemes()) - {""})
    if (scheme := url.partition(":")[0]) not in schemes:
        raise UserError(
            f"--{flag}={url}: this TensorFlow has no file system for {scheme}://, only for "
            f"{', '.join(schemes)}. Import a plugin that adds it, or mount that storage."
        )
    return _shared(url)


class Mirror:
    """The last process to `claim` a run owns it, and an earlier one stops at its next `push`.

    Attributes:
        url: the remote folder.
        path: the local one.
        entries: the names in the remote folder at the last `pull`.
    """

    def __init__(self, url: str) -> None:
        self.url, self.path = url, Path(tempfile.mkdtemp(prefix="muzero_tf-mirror-"))
        atexit.register(shutil.rmtree, self.path, ignore_errors=True)
        self.entries: list[str] = []
        self._gfile = _tensorflow().io.gfile
        self._synced: dict[str, tuple[int, int]] = {}  # By name, the local size and time.
        self._token = ""

    def pull(self, whole: bool = False) -> None:
        """Fetches what a reader needs or, if `whole`, replay and the event files too."""
        if self._token:  # The copy is ahead.
            return
        with self._explaining("read"):
            self.entries = self._listed("")
            names = [x for x in self.entries if x.endswith((".json", ".jsonl", ".flags"))]
            names = names if {SUMMARY, "checkpoints"} & set(self.entries) else []
            for folder in ("checkpoints", *["checkpoints/blocks", "tensorboard"] * whole):
                inside = (f"{folder}/{name}" for name in self._listed(folder))
                names += [x for x in inside if x.endswith(".npz") or ".tfevents." in x]
            before = self._summary()
            for name in self._local().keys() - names:
                (self.path / name).unlink()
            if SUMMARY in names:
                self._fetch(SUMMARY)
            # Every push changes the summary, so an unchanged one vouches for the large files.
            is_current = before and before == self._summary() and not whole
            for name in names:
                if not (is_current and name.endswith(".npz") and (self.path / name).exists()):
                    self._fetch(name)
        self._synced = self._local()

    @contextlib.contextmanager
    def claimed(self) -> Iterator[None]:
        """Inside, this process owns the run and has all of it. Its owner may enter again."""
        if self._token:
            yield
            return
        token = secrets.token_hex(16)
        with self._explaining("written"):
            self._gfile.makedirs(self.url)
            with self._gfile.GFile(self._remote(OWNER), "w") as file:
                file.write(token)
        self.pull(whole=True)
        self._token = token
        try:
            yield
        finally:
            self._token = ""

    def push(self) -> None:
        """Uploads the files that have changed, and then removes those that are gone."""
        local = self._local()
        changed = [name for name, stamp in local.items() if stamp != self._synced.get(name)]
        with self._explaining("written"):
            with self._gfile.GFile(self._remote(OWNER)) as file:
                if file.read() != self._token:
                    raise UserError(
                        f"Another process has taken over {self.url}, so this one stops."
                    )
            for name in sorted(changed, key=_upload_order):
                target = self._remote(name)
                self._gfile.makedirs(target.rpartition("/")[0])
                self._gfile.copy(str(self.path / name), target + PARTIAL_SUFFIX, overwrite=True)
                self._gfile.rename(target + PARTIAL_SUFFIX, target, overwrite=True)
            for name in self._synced.keys() - local:
                with contextlib.suppress(_tensorflow().errors.NotFoundError):
                    self._gfile.remove(self._remote(name))
        self._synced = local

    def _fetch(self, name: str) -> None:
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(_tensorflow().errors.NotFoundError):  # A live run has pruned it.
            self._gfile.copy(self._remote(name), str(self.path / name), overwrite=True)

    def _listed(self, folder: str) -> list[str]:
        try:
            return [name.rstrip("/") for name in self._gfile.listdir(self._remote(folder))]
        except _tensorflow().errors.NotFoundError:
            return []

    def _local(self) -> dict[str, tuple[int, int]]:
        found = {x: x.stat() for x in self.path.rglob("*") if x.is_file() and x.name != OWNER}
        return {
            path.relative_to(self.path).as_posix(): (stat.st_size, stat.st_mtime_ns)
            for path, stat in found.items()
        }

    def _summary(self) -> bytes:
        return (self.path / SUMMARY).read_bytes() if (self.path / SUMMARY).exists() else b""

    def _remote(self, name: str) -> str:
        return f"{self.url}/{name}" if name else self.url

    @contextlib.contextmanager
    def _explaining(self, verb: str) -> Iterator[None]:
        try:
            yield
        except _tensorflow().errors.OpError as error:
            raise UserError(f"{self.url} cannot be {verb}: {error.message}") from None


_shared = functools.cache(Mirror)


def _upload_order(name: str) -> tuple[int, str]:
    return next((i for i, x in enumerate(_ORDER) if name.startswith(x)), len(_ORDER)), name


def _tensorflow() -> Any:
    tensorflow_setup.start()  # Its settings are read on import, which for a URL is this early.
    import tensorflow as tf

    return tf
