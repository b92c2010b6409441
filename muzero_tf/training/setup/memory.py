"""Checks that a run will fit in memory, before a run starts and not hours into it."""

import contextlib
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath

import psutil

from muzero_tf.errors import UserError

_BYTES_PER_ACTOR = 500_000_000  # Roughly what TensorFlow takes that processes do not share.
# The address space that TensorFlow takes as it is imported, and then as it compiles and runs. Of
# the first, only the part that is not code counts as data. Measured on Linux.
_IMPORT_BYTES, _IMPORT_DATA_BYTES, _RUNNING_BYTES = 1_750_000_000, 350_000_000, 850_000_000
_BYTES_PER_THREAD = 72 * 2**20  # Its stack, and the arena that glibc's allocator reserves for it.

# By version of Linux's control groups: the folder, the limit, the usage, and the part of the usage
# that is only cached files.
_CGROUP_V2 = ("sys/fs/cgroup", "memory.max", "memory.current", "inactive_file")
_CGROUP_V1 = (
    "sys/fs/cgroup/memory",
    "memory.limit_in_bytes",
    "memory.usage_in_bytes",
    "total_inactive_file",
)


def check_fits(needs: Mapping[str, int], remedy: str = ", or pass --nocheck_memory") -> None:
    """Raises if there is no room for all of these bytes, and names the largest part."""
    available, where = min([_available(Path("/")), *_address_room()])
    if sum(needs.values()) > available:
        largest = max(needs, key=needs.__getitem__)
        part, total = needs[largest] / 1e9, sum(needs.values()) / 1e9
        raise UserError(
            f"{largest} needs about {part:,.1f} GB, of {total:,.1f} GB in all, but "
            f"{available / 1e9:,.1f} GB of memory is available {where}. Make it smaller{remedy}."
        )


def _available(root: Path) -> tuple[int, str]:
    limits = [(psutil.virtual_memory().available, "on this machine")]
    return min(
        limits + [(room, "under this process's cgroup limit") for room in _cgroup_room(root)]
    )


def check_replay_fits(replay_bytes: int, local_actors: int = 0, root: Path = Path("/")) -> None:
    """Raises if the machine, or a container's limit, lacks room for replay and for the actors."""
    available, where = _available(root)
    for room, cap in _address_room():
        if replay_bytes > room:  # Each actor has an address space of its own.
            available, where, local_actors = room, cap, 0
    actor_bytes = local_actors * _BYTES_PER_ACTOR
    if replay_bytes + actor_bytes > available:
        actors = f" and {local_actors} actors {actor_bytes / 1e9:,.1f} GB" * bool(local_actors)
        flags = "--replay_capacity" + " or --num_actors, give --ray_address" * bool(local_actors)
        raise UserError(
            f"A full replay needs {replay_bytes / 1e9:,.2f} GB{actors}, but {available / 1e9:,.2f} "
            f"GB of memory is available {where}. Lower {flags}, or pass --nocheck_memory."
        )


@contextlib.contextmanager
def explaining_a_shortage() -> Iterator[None]:
    """Turns a failed allocation into a message."""
    try:
        yield
    except Exception as error:
        errors = getattr(sys.modules.get("tensorflow"), "errors", None)
        if not isinstance(error, (MemoryError, getattr(errors, "ResourceExhaustedError", ()))):
            raise
        cause = f" ({str(error).strip().splitlines()[0]})" if str(error).strip() else ""
        raise UserError(
            f"Memory has run out{cause}. Lower --replay_capacity, --batch_size, --num_envs or "
            "--num_simulations, or give the process more. Any checkpoint is intact."
        ) from None


def _address_room() -> Iterator[tuple[int, str]]:
    """What is left under each cap on this process. Pages count even before they are touched."""
    process = psutil.Process()
    if not hasattr(process, "rlimit"):  # Windows has no such caps, and macOS does not apply them.
        return
    used = process.memory_info()
    threads = max(8 + 4 * len(process.cpu_affinity()) - process.num_threads(), 0)
    imports = "tensorflow" not in sys.modules
    mapped = used.vms + imports * _IMPORT_BYTES + threads * _BYTES_PER_THREAD
    for resource, taken, cap in [
        (psutil.RLIMIT_AS, mapped, "ulimit -v"),
        (psutil.RLIMIT_DATA, used.data + imports * _IMPORT_DATA_BYTES, "ulimit -d"),
    ]:
        if (limit := process.rlimit(resource)[0]) == psutil.RLIM_INFINITY:
            continue
        if (needed := taken + _RUNNING_BYTES) > limit:
            raise UserError(
                f"TensorFlow needs about {needed / 1e9:,.1f} GB of address space, but `{cap}` "
                f"allows {limit / 1e9:,.1f} GB. Raise that cap, or pass --nocheck_memory."
            )
        yield limit - needed, f"under `{cap}`, beside what TensorFlow takes"


def _cgroup_room(root: Path) -> Iterator[int]:
    """What is left under the limit of this process's group, and of each group above it."""
    try:
        memberships = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return
    for _, controllers, path in (line.split(":", 2) for line in memberships):
        if controllers and "memory" not in controllers.split(","):
            continue
        mount, limit, usage, cached = _CGROUP_V1 if controllers else _CGROUP_V2
        group = PurePosixPath(path.lstrip("/"))
        for folder in (root / mount / level for level in (group, *group.parents)):
            try:
                stats = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                used = int((folder / usage).read_text()) - int(stats.get(cached, 0))
                yield int((folder / limit).read_text()) - used
            except (OSError, ValueError):  # No such group here, or its limit is "max".
                continue
