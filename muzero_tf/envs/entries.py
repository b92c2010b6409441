"""An observation as one flat row of entries, each with a name, and back in its own structure."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from muzero_tf.envs.spaces import Leaf, Observation


def flat(leaves: Sequence[Leaf], observation: Observation) -> np.ndarray:
    """`[N, entries]` floats, from `[N, ...]` encoded leaves."""
    pairs = zip(leaves, observation, strict=True)
    rows = [np.reshape(values, (-1, math.prod(leaf.shape))) for leaf, values in pairs]
    return np.concatenate(rows, axis=1, dtype=np.float32)


def spans(leaves: Sequence[Leaf]) -> list[slice]:
    """Where each leaf is in such a row."""
    ends = np.cumsum([math.prod(leaf.shape) for leaf in leaves]).tolist()
    return list(map(slice, [0, *ends], ends))


def offsets(leaves: Sequence[Leaf]) -> np.ndarray:
    """`[entries]` what encoding takes from each: a first category, or a large reading's origin."""
    return np.concatenate(
        [np.ravel(x.decode(np.zeros(x.shape, np.int64))) for x in leaves], dtype=float
    )


def declared_bounds(leaves: Sequence[Leaf]) -> np.ndarray:
    """`[2, entries]` the lowest and the highest encoded values that the spaces allow."""
    bounds = []
    for leaf in leaves:
        size = math.prod(leaf.shape)
        if leaf.sizes:
            bounds.append(np.array([np.zeros(size), np.subtract(leaf.sizes, 1)]))
        else:
            ends = leaf.low or (-np.inf,), leaf.high or (np.inf,)
            bounds.append(np.array([np.resize(x, size) for x in ends]) - offsets([leaf]))
    return np.concatenate(bounds, axis=1)


def key_of(path: Sequence[Any]) -> str:
    """The keys and positions that lead to a leaf or an entry, with dots between."""
    return ".".join(key_of(x) if isinstance(x, tuple) else str(x) for x in path)


def names(leaf: Leaf) -> list[str]:
    """Those of its entries. One that is alone under a key has that key's name."""
    if leaf.path and math.prod(leaf.shape) == 1:
        return [key_of(leaf.path)]
    return [key_of((*leaf.path, *index)) or "0" for index in np.ndindex(leaf.shape)]


def structured(leaves: Sequence[Leaf], row: np.ndarray) -> Any:
    """A row in the user's own structure and units. Categories are whole, and all else floats."""

    def decoded(leaf: Leaf, span: slice) -> Any:
        values = (row[span] + offsets([leaf])).reshape(leaf.shape)
        if leaf.sizes:
            return values.astype(np.int64) if leaf.shape else int(values)
        return values.astype(np.float32 if leaf.origins is None else np.float64)

    return _nested([(x.path, decoded(x, at)) for x, at in zip(leaves, spans(leaves), strict=True)])


def _nested(parts: list[tuple[tuple, Any]]) -> Any:
    if not parts[0][0]:
        return parts[0][1]
    keys = dict.fromkeys(path[0] for path, _ in parts)
    nest = {key: _nested([(p[1:], x) for p, x in parts if p[0] == key]) for key in keys}
    return tuple(nest.values()) if list(nest) == list(range(len(nest))) else nest
