"""The checksummed, pickle-free format of checkpoints.

An archive is a zip file that `np.load` opens: a `.npy` member for each array of a nest of dicts,
and `state.json` for all else. Reading checks each member's CRC-32.
"""

import errno
import io
import json
import zipfile
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

from muzero_tf import files

PARTIAL_SUFFIX = files.PARTIAL_SUFFIX
_INDEX = "state.json"
_ARRAY = "__array__"


class DamagedArchive(Exception):
    """A file was read without an error, and is cut short or fails its checksum."""


def write_archive(path: Path, state: Mapping[str, Any]) -> None:
    """Writes nested dicts of arrays and of values that JSON can hold."""

    def store(value: Any, keys: tuple[str, ...]) -> Any:
        if isinstance(value, Mapping):
            return {key: store(part, (*keys, key)) for key, part in value.items()}
        if not isinstance(value, np.ndarray):
            return value
        name = "/".join(keys) + ".npy"
        with archive.open(name, "w", force_zip64=True) as member:
            np.save(member, value, allow_pickle=False)
        return {_ARRAY: name}

    with (
        files.explaining("written", path),
        files.replacing(path) as draft,
        draft.open("wb") as file,  # Given a path, `zipfile` would hide some errors in opening it.
        zipfile.ZipFile(file, "w") as archive,
    ):
        archive.writestr(_INDEX, json.dumps(store(state, ())))


def read_archive(path: Path, keys: Collection[str] | None = None) -> dict[str, Any]:
    """Reads an archive, or just these top-level keys of it."""
    with files.explaining("read", path):
        try:
            return _parse(path, keys)
        except Exception as error:  # A flipped bit in a zip header can raise nearly anything.
            # That includes a seek to before the start, and a decompressor's error with no number.
            if getattr(error, "errno", None) not in (None, errno.EINVAL):
                raise
        # `zipfile` reports some failures to read as damage. In memory, only damage can fail.
        whole = io.BytesIO(path.read_bytes())
    try:
        return _parse(whole, keys)
    except MemoryError:
        raise
    except Exception as error:
        raise DamagedArchive(f"{path} is damaged ({error})") from error


def _parse(source: Path | IO[bytes], keys: Collection[str] | None) -> dict[str, Any]:
    with zipfile.ZipFile(source) as archive:

        def restore(value: Any) -> Any:
            if not isinstance(value, dict):
                return value
            if _ARRAY in value:
                return np.load(io.BytesIO(archive.read(value[_ARRAY])), allow_pickle=False)
            return {key: restore(part) for key, part in value.items()}

        index = json.loads(archive.read(_INDEX))
        return restore({k: v for k, v in index.items() if keys is None or k in keys})
