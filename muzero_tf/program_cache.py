"""Keeps the programs that XLA has compiled for the CPU, so that a later process starts sooner.

TensorFlow reuses a stored program only if its whole computation equals the one that is asked for.
The folder's name covers the rest: the versions, the processor and the compiler's options.

TensorFlow fails on a folder that is full or a file that is half written. So it works in a scratch
folder of links, and new programs are copied to the lasting one, whole. There each name ends in the
file's size, so that one which has been cut short is compiled again.
"""

import atexit
import contextlib
import hashlib
import os
import re
import shutil
import tempfile
import threading
from pathlib import Path

import psutil

VARIABLE = "MUZERO_TF_CACHE_DIR"
LARGEST_BYTES = 512 * 2**20

_FLAG = "--tf_xla_persistent_cache_directory"
_SCRATCH = "muzero_tf-programs-"
_OWN_FLAGS = re.compile(rf"{_FLAG}=\S*{_SCRATCH}\S* \S+")  # As a parent process has set them.
_folders: list[tuple[Path, Path, int]] = []  # The scratch one, the lasting one, and their process.
_lock = threading.Lock()


def enable(tensorflow_version: str) -> None:
    """Call it before TensorFlow is imported. Without a usable folder, nothing is kept."""
    flags = _OWN_FLAGS.sub("", os.environ.get("TF_XLA_FLAGS", "")).strip()
    if "TF_XLA_FLAGS" in os.environ:
        os.environ["TF_XLA_FLAGS"] = flags
    default = os.path.join(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "muzero_tf")
    root = os.environ.get(VARIABLE, default)
    # The variable may name a file of flags, and has no room for a path with a space.
    if not root or _FLAG in flags or flags[:1] not in "-" or " " in tempfile.gettempdir():
        return
    with contextlib.suppress(OSError):
        folder = Path(os.path.expanduser(root)).absolute() / _key(tensorflow_version, flags)
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        _remove_leftovers()
        scratch = Path(tempfile.mkdtemp(prefix=f"{_SCRATCH}{os.getpid()}-"))
        _folders.append((scratch, folder, os.getpid()))
        atexit.register(_close, scratch, os.getpid())
        for program in folder.glob("*.pb"):
            name, _, size = program.stem.rpartition(".")
            with contextlib.suppress(OSError):  # Another process may have pruned it.
                if size == str(program.stat().st_size):
                    (scratch / f"{name}.pb").symlink_to(program)
        own = f"{_FLAG}={scratch} --tf_xla_persistent_cache_device_types=CPU"
        os.environ["TF_XLA_FLAGS"] = f"{flags} {own}".strip()


def keep() -> None:
    """Stores the new programs now, since a server may be killed before it can exit."""
    for scratch, folder, owner in _folders:
        if os.getpid() == owner:  # And not a forked child.
            with _lock:
                _store(scratch, folder)


def _key(tensorflow_version: str, flags: str) -> str:
    """Only Linux tells the processor's features this way. Elsewhere this raises OSError."""
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    processor = sorted({x for x in lines if x.startswith(("model", "flags", "Features", "CPU p"))})
    options = [os.environ.get(name) for name in ("XLA_FLAGS", "TF_NUM_INTRAOP_THREADS")]
    facts = tensorflow_version, processor, len(os.sched_getaffinity(0)), flags, options
    return "programs-" + hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def _remove_leftovers() -> None:
    """Of processes that were killed."""
    for scratch in Path(tempfile.gettempdir()).glob(f"{_SCRATCH}*"):
        owner = scratch.name.removeprefix(_SCRATCH).partition("-")[0]
        if owner.isdigit() and not psutil.pid_exists(int(owner)):
            shutil.rmtree(scratch, ignore_errors=True)


def _store(scratch: Path, folder: Path) -> None:
    draft = folder / f"{scratch.name}.partial"
    with contextlib.suppress(OSError):
        for program in scratch.glob("*.pb"):  # TensorFlow gives that name only to a whole file.
            if program.is_symlink():
                continue
            size = program.stat().st_size
            kept = folder / f"{program.stem}.{size}.pb"
            if not kept.exists() or kept.stat().st_size != size:
                with draft.open("wb") as file:
                    file.write(program.read_bytes())
                    file.flush()
                    os.fsync(file.fileno())
                draft.replace(kept)
                _prune(folder.parent)
    with contextlib.suppress(OSError):
        draft.unlink(missing_ok=True)


def _close(scratch: Path, owner: int) -> None:
    if os.getpid() == owner:
        keep()
        shutil.rmtree(scratch, ignore_errors=True)


def _prune(root: Path) -> None:
    """Removes the programs that were read longest ago."""
    stats, total = {path: path.stat() for path in root.glob("programs-*/*.pb")}, 0
    for path in sorted(stats, key=lambda path: -stats[path].st_atime):
        if (total := total + stats[path].st_size) > LARGEST_BYTES:
            path.unlink()
