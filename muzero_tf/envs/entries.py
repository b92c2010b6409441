"""An observation as one flat row of entries, each with a name, and back in its own structure."""

import functools
import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from muzero_tf.envs.spaces import Leaf, Observation
from muzero_tf.envs.spec import EnvSpec

_PREFIXES = {"observation": ("observation", "obs", "state"), "action": ("action", "act")}


class Entry(NamedTuple):
    """One number of an observation or an action, in the user's units.

    Attributes:
        name: its keys and positions, with dots between.
        column: what a table calls it.
        aliases: the `plain` names by which a column is taken for it, the surest first.
    """

    name: str
    column: str
    aliases: tuple[str, ...]
    low: float = -math.inf
    high: float = math.inf
    whole: bool = False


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


@functools.lru_cache(maxsize=8192)
def plain(name: str) -> str:
    """A name without its letter case, and with one underscore for any punctuation."""
    return re.sub(r"[\W_]+", "_", name.casefold()).strip("_") or name


def of_array(path: tuple, shape: tuple[int, ...], whole: str) -> list[Entry]:
    """The entries of one array of the "observation" or the "action", without their bounds."""
    found = []
    for name in names(Leaf(path, shape, "float32")):
        has_key, is_alone = not re.fullmatch(r"[\d.]+", name), math.prod(shape) == 1
        spellings = [f"{prefix}{x}{name}" for prefix in _PREFIXES[whole] for x in ("_", "")]
        spellings += [name, *[f"{name}_0"] * is_alone] * has_key
        spellings += [whole, f"{whole}s"] * (is_alone and not path)
        column = name if has_key else whole if is_alone and not path else f"{whole}.{name}"
        found.append(Entry(name, column, tuple(map(plain, spellings))))
    return found


def of_observation(spec: EnvSpec) -> list[Entry]:
    """In flat order."""
    return [
        entry._replace(low=low, high=high, whole=leaf.dtype != "float32")
        for leaf in spec.own_leaves
        for entry, low, high in zip(
            of_array(leaf.path, leaf.shape, "observation"),
            *(declared_bounds([leaf]) + offsets([leaf])),
            strict=True,
        )
    ]


def of_action(spec: EnvSpec) -> list[Entry]:
    """In the order of the space."""
    if (vector := spec.action_vector) is None:
        ends = {"low": spec.action_start, "high": spec.action_start + spec.num_actions - 1}
        return [of_array((), (), "action")[0]._replace(**ends, whole=True)]  # type: ignore[arg-type]
    return [
        entry._replace(low=vector.low[i], high=vector.high[i], whole=i < len(vector.sizes))
        for part in vector.parts
        for i, entry in enumerate(of_array(part.path, part.shape, "action"), part.first)
    ]


def flat_action(spec: EnvSpec, actions: np.ndarray) -> np.ndarray:
    """`[N, entries]` in that order and in the user's units, from an agent's `[N, ...]`."""
    decoded, parts = spec.decode_actions(actions), action_parts(spec)
    arrays = (functools.reduce(lambda x, key: x[key], part.path, decoded) for part in parts)
    return np.hstack([np.reshape(x, (len(actions), -1)) for x in arrays])


def nested_observation(spec: EnvSpec, columns: Sequence[np.ndarray]) -> Any:
    """A batch in the space's own structure, from each entry's `[N]` values."""
    return _from_columns(spec.own_leaves, columns)


def nested_action(spec: EnvSpec, columns: Sequence[np.ndarray]) -> Any:
    """Likewise."""
    return _from_columns(action_parts(spec), columns)


def action_parts(spec: EnvSpec) -> Sequence[Any]:
    """The arrays of an action, each with its `path` and `shape`."""
    return spec.action_vector.parts if spec.action_vector else [Leaf((), (), "int32")]


def _from_columns(parts: Sequence[Any], columns: Sequence[np.ndarray]) -> Any:
    arrays = (np.stack(columns[at], 1) for at in spans(parts))
    pairs = zip(parts, arrays, strict=True)
    return _nested([(part.path, x.reshape(-1, *part.shape)) for part, x in pairs])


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
