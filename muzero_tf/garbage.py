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


def promote_all() -> None:
    """Moves every object to the oldest generation, without the passes that lead there."""
    if not gc.get_freeze_count():  # What the caller has frozen must stay so.
        gc.freeze()
        gc.unfreeze()
