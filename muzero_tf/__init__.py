"""MuZero in TensorFlow and Keras. `docs/api.md` lists the public interface."""

import importlib
from typing import TYPE_CHECKING, Any

from muzero_tf.errors import UserError

if TYPE_CHECKING:
    from muzero_tf import extend, ops, search
    from muzero_tf.api import fit, load, make_env

__all__ = ["UserError", "extend", "fit", "load", "make_env", "ops", "search"]


def __getattr__(name: str) -> Any:
    """Imports on first use, so that `--help` does not wait for TensorFlow."""
    if name in ("extend", "ops", "search"):
        return importlib.import_module(f"{__name__}.{name}")
    if name in ("fit", "load", "make_env"):
        return getattr(importlib.import_module(f"{__name__}.api"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
