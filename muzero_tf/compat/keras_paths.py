"""Renames Keras variables, whose `path` has no setter."""

from collections.abc import Iterable

import keras


def number_paths(variables: Iterable[keras.Variable], prefix: str) -> None:
    """Names variables by their place. Keras's own names count the layers made in the process."""
    for place, variable in enumerate(variables):
        variable._path = f"{prefix}/{place}/{variable.name}"
