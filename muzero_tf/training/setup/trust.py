"""Keeps a stored run from bringing in code that its user has not seen.

Anyone may have written a run's files. The user can read `config.flags`, so that is the one source
of the names of code, and the checkpoints must agree with it.
"""

import importlib.machinery
import os
import sys
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from muzero_tf import files
from muzero_tf.config import flagfile
from muzero_tf.config.options import as_text
from muzero_tf.envs.adapters import old_gym
from muzero_tf.errors import UserError
from muzero_tf.storage import migrations
from muzero_tf.storage.run_directory import RunDirectory
from muzero_tf.training.config import RunConfig

_NAMING_CODE = ("agent", "torso", "env", "env_kwargs", "eval_env", "eval_env_kwargs", "baseline")


def require_shown(stored: Mapping[str, Any], given: Collection[str], run: RunDirectory) -> None:
    """Refuses a checkpoint's flags if they name other code than `config.flags` does."""
    if not _has_config(run):
        return
    with files.explaining("read", run.config):
        lines = {
            line.name: line.text or ""
            for line in migrations.upgraded_lines(flagfile.read(run.config))[0]
        }
    for name in (name for name in _NAMING_CODE if name not in given):
        shown, held = lines.get(name, "muzero" if name == "agent" else ""), stored.get(name, "")
        if shown != held and not (name.endswith("kwargs") and _same_kwargs(name, shown, held)):
            raise UserError(
                f"The config.flags of {run.name} has been edited to --{name}={shown}, or its "
                f"checkpoint has been changed, for that names --{name}={as_text(held)}. They must "
                "agree. If you trust the checkpoint's, write that in config.flags."
            )


def require_importable(flag: str, name: str, run: RunDirectory) -> None:
    """Refuses the environment that a run names, if that would import code that came with it."""
    module, colon, _ = name.removeprefix(old_gym.PREFIX).partition(":")
    if not colon or module in sys.modules:
        return
    if not _has_config(run):
        reason = "it has no config.flags to show that"
    elif own := next((x for x in _candidates(module, run) if _is_inside(x, run.path)), None):
        reason = f"that could import {own}, from inside its own folder"
    else:
        return
    raise UserError(
        f"{run.name} names --{flag}={name}, and {reason}. If you trust the run, pass "
        "--allow_imports, or in Python allow_imports=True. Otherwise give an --env of your own."
    )


def _has_config(run: RunDirectory) -> bool:
    return run.config in files.listed(run.path)


def _same_kwargs(name: str, one: str, other: str) -> bool:
    parse = RunConfig.options()[name].parse
    return parse(one) == parse(other)


def _candidates(module: str, run: RunDirectory) -> Iterator[Path]:
    """The files of a module and of its packages, found without running any of them."""
    importlib.invalidate_caches()
    folders = [*sys.path, os.getcwd()]
    if any(_is_inside(Path(folder), run.path) for folder in folders):
        # Any file there could then answer one of the module's own imports.
        suffixes = tuple(importlib.machinery.all_suffixes())
        yield from (x for x in files.all_within(run.path) if x.name.endswith(suffixes))
    for part in module.split("."):
        found = [importlib.machinery.PathFinder.find_spec(part, [folder]) for folder in folders]
        yield from (Path(x.origin) for x in found if x and x.origin)
        folders = [
            os.path.join(folder, part) for folder in folders if os.path.isdir(Path(folder, part))
        ]


def _is_inside(path: Path, folder: Path) -> bool:
    """By where it lies, or by where a link on the way to it does."""
    way = (path.absolute(), *path.absolute().parents)
    return any(each.resolve().is_relative_to(folder.resolve()) for each in way)
