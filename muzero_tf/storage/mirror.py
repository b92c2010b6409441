"""A run on a file system of fsspec's, through a local copy of its folder.

Object stores cannot append, truncate or lock, so a run works in the copy. `push` uploads what has
changed, in an order that leaves a whole checkpoint there whenever this process dies.
"""

import atexit
import contextlib
import functools
import importlib
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from muzero_tf import files
from muzero_tf.errors import UserError
from muzero_tf.storage.lease import Lease

LOCK = "run.lock"
SUMMARY = "summary.json"
# A file is uploaded after those that it refers to. The summary comes last of all.
_ORDER = ("config", "checkpoints/blocks/", "tensorboard/", "metrics", "episodes", "checkpoints/")
_PULLS = 5  # A live run may prune a file between its listing and its download.


def mirror_of(url: str, flag: str) -> "Mirror":
    """The one copy that this process keeps of the run at `url`."""
    if set(url) & set("*?["):  # fsspec would take it for a pattern, and move another run's files.
        raise UserError(f"--{flag}={url} has one of the characters * ? [. Choose another URL.")
    scheme = url.partition(":")[0]
    try:
        importlib.import_module("fsspec").get_filesystem_class(scheme)
    except (ImportError, ValueError) as error:
        raise UserError(
            f"--{flag}={url}: this Python has no file system for {scheme}:// "
            f'({error}). Run pip install "muzero_tf[remote]", and install the scheme\'s package.'
        ) from None
    with files.explaining("read", url):
        return _shared(url)


class Mirror:
    """The copy. One process at a time has `claimed` the run, and may `push`.

    Attributes:
        url: the remote folder.
        path: the local one.
        entries: the names in the remote folder at the last `pull`.
    """

    def __init__(self, url: str) -> None:
        import fsspec

        # A listing that was cached would hide what another machine has written since.
        self._fs = fsspec.url_to_fs(url, use_listings_cache=False)[0]
        self.url, self.path = url, Path(tempfile.mkdtemp(prefix="muzero_tf-mirror-"))
        atexit.register(shutil.rmtree, self.path, ignore_errors=True)
        self.entries: list[str] = []
        self._synced: dict[str, tuple[int, int]] = {}  # By name, the local size and time.
        self._pulled = b""  # The remote summary, as it was before the last whole download.
        self._lease: Lease | None = None

    def pull(self, whole: bool = False) -> None:
        """Fetches what a reader needs or, if `whole`, replay and the event files too."""
        if self._lease:  # The copy is ahead.
            return
        with files.explaining("read", self.url):
            for tries_left in reversed(range(_PULLS)):
                try:
                    self._pull(whole)
                    break
                except FileNotFoundError:
                    if not tries_left:
                        raise
            self._synced = self._local()

    @contextlib.contextmanager
    def claimed(self) -> Iterator[None]:
        """Inside, this process owns the run and has all of it."""
        with files.explaining("written", self.url):
            self._make_folder(self.url)
        lease = Lease(self._fs, self.url)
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
        with files.explaining("written", self.url):
            local = self._local()
            changed = [name for name, stamp in local.items() if stamp != self._synced.get(name)]
            for name in sorted(changed, key=_upload_order):
                target = f"{self.url}/{name}"
                self._make_folder(target.rpartition("/")[0])
                self._fs.put_file(str(self.path / name), target + files.PARTIAL_SUFFIX)
                self._fs.mv(target + files.PARTIAL_SUFFIX, target)
            for name in self._synced.keys() - local:
                with contextlib.suppress(FileNotFoundError):
                    self._fs.rm_file(f"{self.url}/{name}")
        self._synced = local

    def _pull(self, whole: bool) -> None:
        before, self._pulled = self._pulled, b""
        self.entries = self._listed(self.url)
        if SUMMARY in self.entries:
            self._fetch(SUMMARY)
        names = [x for x in self.entries if x.endswith((".json", ".jsonl", ".flags"))]
        names = names if {SUMMARY, "checkpoints"} & set(self.entries) else []
        for folder in ("checkpoints", *["checkpoints/blocks", "tensorboard"] * whole):
            inside = (f"{folder}/{name}" for name in self._listed(f"{self.url}/{folder}"))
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
        self._fs.get_file(f"{self.url}/{name}", str(self.path / name))

    def _listed(self, url: str) -> list[str]:
        """Not `find`, which takes an error for an empty folder."""
        with contextlib.suppress(FileNotFoundError):
            # An object store may list a folder's own marker, which ends in a slash.
            names = (path.rpartition("/")[2] for path in self._fs.ls(url, detail=False))
            return list(filter(None, names))
        return []

    def _make_folder(self, url: str) -> None:
        if "s3" not in self._fs.protocol:  # It has no folders, and would create a misspelt bucket.
            self._fs.makedirs(url, exist_ok=True)

    def _local(self) -> dict[str, tuple[int, int]]:
        inside = files.all_within(self.path)
        found = {x: x.stat() for x in inside if not x.is_dir() and x.name != LOCK}
        return {
            path.relative_to(self.path).as_posix(): (stat.st_size, stat.st_mtime_ns)
            for path, stat in found.items()
        }


_shared = functools.cache(Mirror)


def _upload_order(name: str) -> tuple[int, str]:
    return next((i for i, x in enumerate(_ORDER) if name.startswith(x)), len(_ORDER)), name
