"""Finds and reads the flagfiles that `--config` and `--recipe` name."""

import os
from pathlib import Path

from muzero_tf.config import flagfile
from muzero_tf.errors import UserError

# `flags/` is inside the package in a wheel, and beside it in a checkout.
_PACKAGE = Path(__file__).parents[1]
_FOLDER = _PACKAGE / "flags" if (_PACKAGE / "flags").is_dir() else _PACKAGE.parent / "flags"


def presets() -> dict[str, Path]:
    """By name, the flagfiles that each train one task."""
    return {path.stem: path for path in sorted(_FOLDER.glob("*.flags"))}


def read_recipe(name: str) -> list[flagfile.Assignment]:
    """The flags of one file in `flags/recipes/`."""
    return flagfile.read(_FOLDER / "recipes" / f"{name}.flags")


def read_config(
    config: str | os.PathLike, including: tuple[Path, ...] = (), prefix: str = ""
) -> list[tuple[flagfile.Assignment, Path]]:
    """Each flag with its file's folder. Those of a `--config` line, the file's base, come first."""
    name, folder = os.fspath(config), including[-1].parent if including else Path()
    path = presets().get(name, folder / Path(name).expanduser())
    if not path.exists() or path.is_dir():
        raise UserError(
            f"{prefix}--config={name} is neither a preset nor a file. The presets are: "
            f"{', '.join(presets())}. An environment is named with --env."
        )
    if path.resolve() in including:
        raise UserError(f"{prefix}{path} names itself as its own --config.")
    base, own = [], []
    for flag in flagfile.read(path):
        if flag.name == "config":
            base += read_config(flag.text or "", (*including, path.resolve()), f"{flag.origin}: ")
        else:
            own.append((flag, path.parent))
    return base + own
