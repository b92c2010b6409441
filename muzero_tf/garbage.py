"""Holds the garbage collector off work that makes many objects, all of which live on."""

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def uncollected() -> Iterator[None]:
    """A full pass over TensorFlow's objects takes about as long as tracing a search does."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
