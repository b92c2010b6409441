"""The paths that users give, and file operations that neither hide an error nor lose data."""

import contextlib
import errno
import fnmatch
import os
import re
import stat
import time
from collections.abc import Iterator
from pathlib import Path

from muzero_tf.errors import UserError

DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

_SECONDS_FOR_READERS = 10.0
_CANNOT_SYNC = (errno.EINVAL, errno.ENOTSUP, errno.ENOSYS, errno.EBADF, errno.EACCES)


class FileError(OSError, UserError):
    """The system failed to read or to write a file. That says nothing about the file's contents."""


@contextlib.contextmanager
def explaining(verb: str, path: str | os.PathLike) -> Iterator[None]:
    """Turns the system's errors into a `FileError`. `verb` is as in "cannot be read"."""
    try:
        yield
    except FileError:
        raise
    except OSError as error:
        remedy = (
            "Free some space"
            if error.errno in DISK_FULL
            else "Check its permissions, and the disk or the mount that holds it"
        )
        raise FileError(
            f"{os.fspath(path)} cannot be {verb}: {error.strerror or error}. {remedy}, and try "
            "again."
        ) from None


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


def sync_folder(folder: Path) -> None:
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
