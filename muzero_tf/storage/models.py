"""Puts an exported model in its place, and replaces only what an earlier export wrote.

A model carries the SHA-256 of what was written, so one that anybody has since changed or added to
is theirs. After an error or a kill, the old model or the new one is whole.
"""

import contextlib
import hashlib
import json
from pathlib import Path
from typing import Any

from muzero_tf import files
from muzero_tf.errors import UserError

_MANIFEST = "assets.extra/muzero_tf.json"  # TensorFlow leaves that folder to other programs.
_METADATA = "assets.extra/metadata.json"
# With the digest, these bytes are one more entry of an ONNX model's `metadata_props`. LiteRT
# ignores whatever follows its model.
_SEAL = b"\x72\x54\x0a\x10muzero_tf.sha256\x12\x40"
_REMEDY = "Move that away, or choose another --output."


def sealed(model: bytes) -> bytes:
    """A LiteRT or an ONNX model, marked as an export's."""
    return model + _SEAL + hashlib.sha256(model).hexdigest().encode()


def require_own_file(output: Path) -> None:
    """Refuses anything there but a model as an export left it."""
    if output.is_dir():
        raise UserError(f"--output={output} is a folder. {_REMEDY}")
    with contextlib.suppress(FileNotFoundError):
        held = output.read_bytes()
        if held and held != sealed(held[: -len(sealed(b""))]):
            raise UserError(f"--output={output} is a file that export did not write. {_REMEDY}")


def write_file(model: bytes, output: Path) -> None:
    """Takes a model that is `sealed`."""
    output = output.resolve()
    output.parent.mkdir(parents=True, exist_ok=True)
    with files.replacing(output, require_own_file) as draft:
        draft.write_bytes(model)


def require_own_folder(output: Path) -> None:
    """Refuses a folder that holds anything but a model as an export left it."""
    if output.is_file():
        raise UserError(f"--output={output} is a file. Give a folder.")
    try:
        written = dict(json.loads((output / _MANIFEST).read_bytes()))
    except (FileNotFoundError, NotADirectoryError, ValueError, TypeError):
        others = [path.name for path in files.listed(output)]
    else:
        held = _contents(output).items()
        others = [
            name for name, digest in held if written.get(name) != digest and name != _MANIFEST
        ]
    if others:
        raise UserError(
            f"--output={output} holds things that export did not write, such as {others[0]}. "
            f"{_REMEDY}"
        )
    if output.resolve() == Path.cwd():
        raise UserError("--output cannot be the current folder. Name one inside it.")


def write_folder(model: Path, output: Path, metadata: Any = None) -> None:
    """Copies the SavedModel in `model`."""
    output = output.resolve()
    output.parent.mkdir(parents=True, exist_ok=True)
    with files.replacing(output, require_own_folder) as draft:
        (draft / _MANIFEST).parent.mkdir(parents=True)
        for path in files.all_within(model):  # `copytree` would lose the number of an error.
            if path.is_dir():
                (draft / path.relative_to(model)).mkdir()
            else:
                (draft / path.relative_to(model)).write_bytes(path.read_bytes())
        if metadata:
            (draft / _METADATA).write_bytes(json.dumps(metadata, indent=2).encode())
        (draft / _MANIFEST).write_bytes(json.dumps(_contents(draft), indent=2).encode())


def _contents(folder: Path) -> dict[str, str]:
    """By name, each file's digest, or what else it is."""

    def digest(path: Path) -> str:
        if path.is_symlink() or not path.is_file():
            return "folder" if path.is_dir() and not path.is_symlink() else "link"
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    return {x.relative_to(folder).as_posix(): digest(x) for x in files.all_within(folder)}
