"""Fails each file operation within a folder in turn, and shows what a kill there would leave."""

import builtins
import collections
import contextlib
import errno
import io
import os
import shutil
import tempfile
import threading
from pathlib import Path
from unittest import mock

from muzero_tf import UserError, files

READING = ("stat", "listdir", "scandir")
WRITING = ("open", "mkdir", "replace", "unlink", "rmdir", "truncate", "fsync")


@contextlib.contextmanager
def watching(folder, see):
    """Calls `see(name, path)` before each system call on the folder, and midway through a write."""
    real_open, caller, busy = io.open, threading.get_ident(), []

    def before(name, path):
        ours = name == "fsync" or (not isinstance(path, int) and str(folder) in str(path))
        if ours and threading.get_ident() == caller and not busy:
            busy.append(True)
            try:
                see(name, path)
            finally:
                busy.clear()

    def watched(name, function):
        def call(*arguments, **keywords):
            before(name, arguments[0] if arguments else "")
            return function(*arguments, **keywords)

        return call

    class Raw(io.FileIO):
        def readinto(self, buffer):
            before("read", self.name)
            return super().readinto(buffer)

        def readall(self):
            before("read", self.name)
            return super().readall()

        def write(self, data):
            half = super().write(data[: len(data) // 2])
            before("write", self.name)
            return half + super().write(data[half:])

        def truncate(self, *size):
            before("truncate", self.name)
            return super().truncate(*size)

    def open_file(path, mode="r", buffering=-1, encoding=None, errors=None, newline=None, **rest):
        if busy or str(folder) not in str(path):
            return real_open(path, mode, buffering, encoding, errors, newline, **rest)
        before("open to read" if mode in ("r", "rb") else "open", path)
        raw = Raw(os.fspath(path), mode.replace("b", ""))
        kind = io.BufferedReader if not raw.writable() else io.BufferedWriter
        file = (io.BufferedRandom if "+" in mode else kind)(raw)
        return file if "b" in mode else io.TextIOWrapper(file, encoding, errors, newline)

    with contextlib.ExitStack() as stack:
        for module, name in [*((os, x) for x in READING + WRITING), (files, "_exchange")]:
            stack.enter_context(
                mock.patch.object(module, name, watched(name, getattr(module, name)))
            )
        for module in (io, builtins):
            stack.enter_context(mock.patch.object(module, "open", open_file))
        yield


def sweep(original, operation, check, repeats=1):
    """Runs `operation(folder)` on copies of `original`, and `check(folder, succeeded)` on each.

    Of a series of like calls on one file, one in `repeats` is failed. Returns the counts of faults.
    """
    counts = collections.Counter()
    with tempfile.TemporaryDirectory() as scratch:
        folder, killed = Path(scratch, "work"), Path(scratch, "killed")
        calls, series = [], collections.Counter()
        chosen = {}

        def copy_as_a_kill_leaves_it(name, path):
            series[name, path] = series[name, path] + 1 if calls[-1:] == [(name, path)] else 0
            if series[name, path] % repeats == 0:
                chosen[len(calls)] = name
                shutil.copytree(folder, killed / str(len(calls)))
            calls.append((name, path))

        with watching(shutil.copytree(original, folder), copy_as_a_kill_leaves_it):
            operation(folder)
        check(folder, True)
        for position, name in chosen.items():
            with _noting(f"after a kill at call {position}, {calls[position]}"):
                check(killed / str(position), False)
            counts["kills"] += 1
            reads = name in (*READING, "read", "open to read")
            for number in (errno.EIO,) if reads else (errno.EIO, errno.ENOSPC):
                shutil.rmtree(folder)
                shutil.copytree(original, folder)
                with _noting(f"after error {number} at call {position}, {calls[position]}"):
                    check(folder, _survives(operation, folder, position, number))
                counts["read errors" if reads else "write errors"] += 1
    return dict(counts)


def _survives(operation, folder, position, number):
    """It must either work, or raise what ends a binary with status 2."""
    calls = []

    def fail(name, path):
        calls.append(name)
        if len(calls) == position + 1:
            raise OSError(number, os.strerror(number), str(path))

    try:
        with watching(folder, fail):
            operation(folder)
    except UserError as error:
        assert os.strerror(number) in str(error), error
        return False
    return True


@contextlib.contextmanager
def _noting(when):
    try:
        yield
    except Exception as error:
        error.add_note(when)
        raise
