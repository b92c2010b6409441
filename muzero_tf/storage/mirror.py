"""A run on a remote file system, through a local copy of its folder.

Object stores cannot append, truncate or lock, so a run works in the copy. `push` uploads what has
changed, in an order that leaves a whole checkpoint there whenever this process dies.
"""

import atexit
import contextlib
import functools
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from muzero_tf import files, tensorflow_setup
from muzero_tf.errors import UserError
from muzero_tf.storage.archive import PARTIAL_SUFFIX
from muzero_tf.storage.lease import LEASE, Lease

LOCK = "run.lock"
SUMMARY = "summary.json"
# A file is uploaded after those that it refers to. The summary comes last of all.
_ORDER = ("config", "checkpoints/blocks/", "tensorboard/", "metrics", "episodes", "checkpoints/")
_PULLS = 5  # A live run may prune a file between its listing and its download.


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
    """The copy. One process at a time has `claimed` the run, and may `push`.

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
        self._pulled = b""  # The remote summary, as it was before the last whole download.
        self._lease: Lease | None = None

    def pull(self, whole: bool = False) -> None:
        """Fetches what a reader needs or, if `whole`, replay and the event files too."""
        if self._lease:  # The copy is ahead.
            return
        with _explaining("read", self.url):
            for tries_left in reversed(range(_PULLS)):
                try:
                    self._pull(whole)
                    break
                except _tensorflow().errors.NotFoundError:
                    if not tries_left:
                        raise
            self._synced = self._local()

    @contextlib.contextmanager
    def claimed(self) -> Iterator[None]:
        """Inside, this process owns the run and has all of it."""
        with _explaining("written", self.url):
            self._gfile.makedirs(self.url)
        lease = Lease(_RemoteFile(self._remote(LEASE)), self.url)
        with lease.held():
            self.pull(whole=True)
            self._lease, self._pulled = lease, b""
            try:
                yield
            finally:
                self._lease = None

    def push(self) -> None:
        """Uploads the files that have changed, and then removes those that are gone."""
        assert self._lease, "Only the run's owner may write."
        self._lease.require()
        with _explaining("written", self.url):
            local = self._local()
            changed = [name for name, stamp in local.items() if stamp != self._synced.get(name)]
            for name in sorted(changed, key=_upload_order):
                target = self._remote(name)
                self._gfile.makedirs(target.rpartition("/")[0])
                self._gfile.copy(str(self.path / name), target + PARTIAL_SUFFIX, overwrite=True)
                self._gfile.rename(target + PARTIAL_SUFFIX, target, overwrite=True)
            for name in self._synced.keys() - local:
                with contextlib.suppress(_tensorflow().errors.NotFoundError):
                    self._gfile.remove(self._remote(name))
        self._synced = local

    def _pull(self, whole: bool) -> None:
        before, self._pulled = self._pulled, b""
        self.entries = self._listed("")
        if SUMMARY in self.entries:
            self._fetch(SUMMARY)
        names = [x for x in self.entries if x.endswith((".json", ".jsonl", ".flags"))]
        names = names if {SUMMARY, "checkpoints"} & set(self.entries) else []
        for folder in ("checkpoints", *["checkpoints/blocks", "tensorboard"] * whole):
            inside = (f"{folder}/{name}" for name in self._listed(folder))
            names += [x for x in inside if x.endswith(".npz") or ".tfevents." in x]
        for name in self._local().keys() - names:
            (self.path / name).unlink()
        # Every push changes the summary, so an unchanged one vouches for the large files.
        summary = (self.path / SUMMARY).read_bytes() if SUMMARY in names else b""
        is_current = before and before == summary and not whole
        for name in names:
            if not (is_current and name.endswith(".npz") and (self.path / name).exists()):
                self._fetch(name)
        self._pulled = summary

    def _fetch(self, name: str) -> None:
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        self._gfile.copy(self._remote(name), str(self.path / name), overwrite=True)

    def _listed(self, folder: str) -> list[str]:
        try:
            return [name.rstrip("/") for name in self._gfile.listdir(self._remote(folder))]
        except _tensorflow().errors.NotFoundError:
            return []

    def _local(self) -> dict[str, tuple[int, int]]:
        inside = files.all_within(self.path)
        found = {x: x.stat() for x in inside if not x.is_dir() and x.name != LOCK}
        return {
            path.relative_to(self.path).as_posix(): (stat.st_size, stat.st_mtime_ns)
            for path, stat in found.items()
        }

    def _remote(self, name: str) -> str:
        return f"{self.url}/{name}" if name else self.url


class _RemoteFile:
    """A `LeaseFile` at a URL."""

    def __init__(self, url: str) -> None:
        self._url, self._tf = url, _tensorflow()

    def read(self) -> str | None:
        with (
            _explaining("read", self._url),
            contextlib.suppress(self._tf.errors.NotFoundError),
            self._tf.io.gfile.GFile(self._url) as file,
        ):
            return file.read()
        return None

    def write(self, text: str) -> None:
        with _explaining("written", self._url), self._tf.io.gfile.GFile(self._url, "w") as file:
            file.write(text)

    def remove(self) -> None:
        with _explaining("removed", self._url):
            self._tf.io.gfile.remove(self._url)


@contextlib.contextmanager
def _explaining(verb: str, url: str) -> Iterator[None]:
    with files.explaining(verb, url):
        try:
            yield
        except _tensorflow().errors.OpError as error:
            raise OSError(error.message.rstrip(".")) from None


_shared = functools.cache(Mirror)


def _upload_order(name: str) -> tuple[int, str]:
    return next((i for i, x in enumerate(_ORDER) if name.startswith(x)), len(_ORDER)), name


def _tensorflow() -> Any:
    tensorflow_setup.start()  # Its settings are read on import, which for a URL is this early.
    import tensorflow as tf

    return tf
