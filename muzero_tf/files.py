"""The paths that users give, and file operations that neither hide an error nor lose data."""

import contextlib
import ctypes
import errno
import fnmatch
import os
import re
import secrets
import shutil
import stat
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from muzero_tf.errors import UserError

DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
PARTIAL_SUFFIX = ".partial"  # Of a draft, which a kill may leave behind.

_SECONDS_FOR_READERS = 10.0
_CANNOT_SYNC = (errno.EINVAL, errno.ENOTSUP, errno.ENOSYS, errno.EBADF, errno.EACCES)
_CANNOT_EXCHANGE = (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EPERM)


class FileError(OSError, UserError):
    """The system failed to read or to write a file. That says nothing about the file's contents."""


@contextlib.contextmanager
def explaining(verb: str, path: str | Path) -> Iterator[None]:
    """Turns the system's errors into a `FileError`. `verb` is as in "cannot be read"."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        # The clients of remote storage share no class of error.
        if not (isinstance(error, OSError) or is_url(path)):
            raise
        reason = getattr(error, "strerror", None) or str(error).rstrip(".")
        remedy = (
            "Free some space"
            if getattr(error, "errno", None) in DISK_FULL
            else "Check its permissions, and the disk or the mount that holds it"
        )
        raise FileError(f"{path} cannot be {verb}: {reason}. {remedy}, and try again.") from None


def listed(folder: Path, pattern: str = "*") -> list[Path]:
    """What matches in a folder, if it exists, in order. `glob` takes some errors for no match."""
    with explaining("read", folder), contextlib.suppress(FileNotFoundError, NotADirectoryError):
        return [folder / name for name in sorted(fnmatch.filter(os.listdir(folder), pattern))]
    return []


def all_within(folder: Path) -> list[Path]:
    """Every file and folder at any depth, as `listed` does. Links are not followed."""
    found = listed(folder)
    with explaining("read", folder):
        folders = [path for path in found if stat.S_ISDIR(path.lstat().st_mode)]
    return found + [path for each in folders for path in all_within(each)]


def is_url(text: str | os.PathLike) -> bool:
    """Whether it starts as `gs://` does. A single letter is a Windows drive."""
    return bool(re.match(r"[A-Za-z][\w+.-]+://", os.fspath(text)))


def local_path(flag: str, text: str | os.PathLike) -> Path:
    """The path that a flag gives. Make it absolute before an environment can change the folder."""
    if is_url(text):
        raise UserError(
            f"--{flag}={text} is a URL, and only a local path works here. Mount that storage, or "
            "copy the files."
        )
    if re.match(r"[A-Za-z][\w+.-]+:[/\\]", os.fspath(text)):  # As from `Path("gs://bucket")`.
        raise UserError(f"--{flag}={text} is a URL that has lost a slash. Give a URL as a string.")
    return Path(text).expanduser()


@contextlib.contextmanager
def keeping_the_working_folder() -> Iterator[None]:
    """Changes back afterwards, so that the caller's relative paths still mean what they did."""
    with contextlib.chdir(os.getcwd()):
        yield


@contextlib.contextmanager
def replacing(
    path: Path, require_own: Callable[[Path], None] | None = None, beside: Path | None = None
) -> Iterator[Path]:
    """Gives the name for a draft: a file or a folder that becomes `path` once it is on disk.

    After an error or a kill, the old one or the new one is whole.

    Args:
        path: its final name.
        require_own: raises if what is at a path must not be deleted. Without it, no folder that
            holds anything is replaced.
        beside: where the draft lies, if not beside `path`.
    """
    with _draft_beside(beside or path) as draft:
        yield draft
        _sync(draft)
        if require_own:
            require_own(path)
        if not (require_own and path.is_dir()):
            replace(draft, path)
        elif not _exchange(draft, path):
            _replace_in_two_steps(draft, path, require_own)
        _sync_folder(path.parent)


def write(path: Path, data: bytes) -> None:
    """Replaces a file whole, or not at all."""
    with explaining("written", path), replacing(path) as draft:
        draft.write_bytes(data)


def replace(source: Path, target: Path) -> None:
    """Renames atomically. Windows refuses that while either is open, so it waits for readers."""
    deadline = time.monotonic() + _SECONDS_FOR_READERS
    while True:
        try:
            os.replace(source, target)
            return
        except PermissionError as error:
            if time.monotonic() > deadline:
                raise UserError(
                    f"{target} cannot be replaced: {error.strerror}. Close any program that has it "
                    "open, and run the same command again."
                ) from None
            time.sleep(0.05)


@contextlib.contextmanager
def _draft_beside(path: Path) -> Iterator[Path]:
    """An unused name. Whatever has it at the end is deleted."""
    draft = path.parent / f".{path.name}.{secrets.token_hex(4)}{PARTIAL_SUFFIX}"
    try:
        yield draft
    finally:
        with contextlib.suppress(OSError):  # That must not hide the first error.
            if draft.is_dir():
                shutil.rmtree(draft)
            elif draft.exists():
                draft.unlink()


def _sync(path: Path) -> None:
    if stat.S_ISDIR(path.stat().st_mode):
        for each in listed(path):
            _sync(each)
        _sync_folder(path)
    else:
        with path.open("r+b") as file:  # Windows syncs only what is open for writing.
            os.fsync(file.fileno())


def _sync_folder(folder: Path) -> None:
    """Puts its renames on disk, so that a power loss cannot undo them and keep later deletions."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        if error.errno not in _CANNOT_SYNC:  # As on Windows, and on some network file systems.
            raise


def _exchange(one: Path, other: Path) -> bool:
    """Swaps two folders in one step, if the system can. Python has no call for that."""
    first, second = os.fsencode(one), os.fsencode(other)
    library = ctypes.CDLL(None, use_errno=True) if sys.platform != "win32" else None
    if call := getattr(library, "renameat2", None):  # Linux: AT_FDCWD and RENAME_EXCHANGE.
        failed = call(-100, first, -100, second, 2)
    elif call := getattr(library, "renamex_np", None):  # macOS: RENAME_SWAP.
        failed = call(first, second, 2)
    else:
        return False
    if failed and (number := ctypes.get_errno()) not in _CANNOT_EXCHANGE:
        raise OSError(number, os.strerror(number))
    return not failed


def _replace_in_two_steps(draft: Path, path: Path, require_own: Callable[[Path], None]) -> None:
    """A kill between them leaves the old folder whole, as `<path>.previous`."""
    previous = path.with_name(f"{path.name}.previous")
    require_own(previous)
    if previous.exists():
        with _draft_beside(path) as discarded:
            replace(previous, discarded)
    replace(path, previous)
    try:
        replace(draft, path)
    except BaseException:
        replace(previous, path)
        raise
    replace(previous, draft)
