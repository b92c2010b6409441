"""Actions that have several entries: Box, MultiDiscrete, MultiBinary, and Dicts and Tuples."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from gymnasium import spaces

from muzero_tf.envs.spaces import Path, arrays_of, bounds_of, name_of, read_array
from muzero_tf.errors import UserError

SCALES_IN_A_RANGE = 4  # The width of an entry's useful range, in its scale.
_ROUNDING = 1e-5  # As a share of an entry's range, how far past its bound a logged action may lie.


class Part(NamedTuple):
    """One array of an action.

    Attributes:
        path: the keys and positions that lead to it.
        in_tuple: for each of those, whether it is a position.
        shape: its shape, without a batch axis.
        dtype: its type.
        first: where its entries begin in the agent's vector.
    """

    path: Path
    in_tuple: tuple[bool, ...]
    shape: tuple[int, ...]
    dtype: str
    first: int

    @property
    def entries(self) -> slice:
        """Its entries of the agent's vector."""
        return slice(self.first, self.first + math.prod(self.shape))


@dataclasses.dataclass(frozen=True)
class ActionVector:
    """Such a space. To an agent, an action is a flat vector whose entries count from 0.

    A category is an index. A continuous entry runs from 0 at its lower bound to 1 at its upper.
    Where there are both, the categories come first, and are held as floats.

    An entry whose useful range is a small part of its bounds is not spread evenly. It stands for
    `centre + scale * sinh(x)` with an even x, so that each magnitude of distance from the centre
    gets a like share of the exploring and of the network's precision.

    Attributes:
        shape: the shape of the space's members, or for a Dict or a Tuple that of the vector.
        dtype: their type.
        low: each entry's lowest value, in flat order.
        high: each entry's highest.
        continuous: whether any entries are quantities, and not categories.
        nested: the arrays of a Dict or a Tuple.
        mixed_categories: how many entries are categories, if others are quantities.
        centres: each entry's centre, if any entry has a scale.
        scales: each entry's scale, or 0 for one that is spread evenly.
    """

    shape: tuple[int, ...]
    dtype: str
    low: tuple[float, ...]
    high: tuple[float, ...]
    continuous: bool
    nested: tuple[Part, ...] = ()
    mixed_categories: int = 0
    centres: tuple[float, ...] = dataclasses.field(default=(), compare=False)
    scales: tuple[float, ...] = dataclasses.field(default=(), compare=False)

    @classmethod
    def of(cls, space: Any) -> Self:
        """Describes a space, and refuses one that has no encoding."""
        found, low, high, firsts = list(arrays_of(space)), list[float](), list[float](), {}
        for path, _, array in sorted(found, key=lambda each: isinstance(each[2], spaces.Box)):
            firsts[path], (lowest, highest) = len(low), _bounds(array, path)
            low, high = low + lowest.tolist(), high + highest.tolist()
        boxes = [firsts[path] for path, _, array in found if isinstance(array, spaces.Box)]
        entries = tuple(low), tuple(high), bool(boxes)
        if not isinstance(space, spaces.Dict | spaces.Tuple):
            return cls(space.shape, str(space.dtype), *entries)
        parts = tuple(Part(path, at, x.shape, str(x.dtype), firsts[path]) for path, at, x in found)
        return cls((len(low),), "float64", *entries, parts, min(boxes, default=0))

    @property
    def parts(self) -> tuple[Part, ...]:
        """The arrays of a member of the space."""
        return self.nested or (Part((), (), self.shape, self.dtype, 0),)

    @functools.cached_property
    def sizes(self) -> tuple[int, ...]:
        """How many categories each of the entries that are categories has."""
        count = self.mixed_categories if self.continuous else len(self.low)
        return tuple(int(self.high[i] - self.low[i]) + 1 for i in range(count))

    @property
    def quantities(self) -> int:
        """How many entries are continuous."""
        return len(self.low) - len(self.sizes)

    @property
    def highest(self) -> np.ndarray:
        """`[D]` the highest value of each entry of the agent's vector."""
        return np.array([size - 1 for size in self.sizes] + [1] * self.quantities, np.float32)

    @functools.cached_property
    def units(self) -> np.ndarray:
        """`[D]` what 1 in the agent's vector is in the space."""
        ranges = np.array(self.high, float) - np.array(self.low, float)
        return np.where(np.arange(len(ranges)) < len(self.sizes), 1.0, ranges)

    @functools.cached_property
    def sinh_ends(self) -> np.ndarray:
        """`[2, D]` the x of each entry's bounds. It means nothing for an entry without a scale."""
        return self._to_x(np.array([self.low, self.high]))

    @property
    def useful_ranges(self) -> np.ndarray:
        """`[2, D]` the ends of each entry's useful range, which without a scale are its bounds."""
        bounds = np.array([self.low, self.high], float)
        if not self.scales:
            return bounds
        ends = self.centres + np.outer([-0.5, 0.5], self.scales) * SCALES_IN_A_RANGE
        return np.where(self.scales, ends, bounds)

    @property
    def useful_shares(self) -> np.ndarray:
        """`[2, D]` the same in the agent's vector."""
        return self._spread(np.outer([0, 1], self.highest), self.useful_ranges).astype(np.float32)

    def _spread(self, even: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The agent's `[N, D]` vectors for these values, given those of entries without a scale."""
        if not self.scales:
            return even
        spans = np.ptp(self.sinh_ends, axis=0)
        uneven = (self._to_x(values) - self.sinh_ends[0]) / np.where(spans > 0, spans, 1)
        return np.where(self.scales, uneven, even)

    def _to_x(self, values: np.ndarray) -> np.ndarray:
        return np.arcsinh((values - self.centres) / np.where(self.scales, self.scales, 1))

    def decode(self, action: np.ndarray) -> Any:
        """The member of the space that a `[D]` action stands for, or a batch for `[N, D]`."""
        values = self.low + action * self.units
        if self.scales:
            x = self.sinh_ends[0] + np.clip(action, 0, 1) * np.ptp(self.sinh_ends, axis=0)
            values = np.where(self.scales, self.centres + self.scales * np.sinh(x), values)
        values = values.clip(self.low, self.high)
        arrays = []
        for part in self.parts:
            own = values[..., part.entries].reshape(values.shape[:-1] + part.shape)
            own = (own if np.dtype(part.dtype).kind == "f" else np.rint(own)).astype(part.dtype)
            is_discrete = self.nested and not own.shape and part.first < len(self.sizes)
            arrays.append(int(own) if is_discrete else np.asarray(own))
        return _nest(list(zip(self.parts, arrays, strict=True)), 0)

    def encode(self, actions: Any, count: int) -> np.ndarray:
        """The `[count, D]` vectors of a batch of members. Raises `UserError` for anything else."""
        vectors = np.zeros((count, len(self.low)))
        for part in self.parts:
            name = name_of(part.path, "action")
            given = read_array(actions, part.path, (count, *part.shape), name).reshape(count, -1)
            shifted, units = given - np.array(self.low)[part.entries], self.units[part.entries]
            own = shifted / np.where(units > 0, units, 1)
            wrong = (own < -_ROUNDING) | (own > self.highest[part.entries] + _ROUNDING)
            if part.first < len(self.sizes):
                wrong |= own % 1 != 0
            if len(steps := np.flatnonzero(wrong.any(axis=1))):
                shown = np.array2string(given[steps[0]].reshape(part.shape), threshold=20)
                raise UserError(
                    f"{name} is {shown} at step {steps[0]}, which is outside its space, "
                    f"{self._bounds(part)}"
                )
            vectors[:, part.entries] = own
        vectors = self._spread(vectors, self.low + vectors * self.units)
        return vectors.clip(0, self.highest).astype(np.float32 if self.continuous else np.int32)

    def draw(
        self, rng: np.random.Generator, shape: tuple[int, ...], legal: np.ndarray | None = None
    ) -> np.ndarray:
        """Uniformly random actions, `[*shape, D]`, within a `[*shape, A]` mask if one is given."""
        categories = np.zeros((*shape, 0), np.int32)
        if legal is not None:
            scores = self.by_entry(legal * (1 + rng.random(legal.shape)))
            categories = np.stack([each.argmax(-1) for each in scores], -1).astype(np.int32)
        elif self.sizes:
            categories = rng.integers(self.sizes, size=(*shape, len(self.sizes))).astype(np.int32)
        if not self.continuous:
            return categories
        quantities = rng.random((*shape, self.quantities), np.float32)
        return np.concatenate([categories, quantities], -1, dtype=np.float32)

    def by_entry(self, mask: np.ndarray) -> list[np.ndarray]:
        """Splits the last axis of a mask, which has each entry's categories in turn."""
        return np.split(mask, np.cumsum(self.sizes)[:-1], axis=-1)

    def _bounds(self, part: Part) -> str:
        ends = (np.array(x[part.entries]) for x in (self.low, self.high))
        return "from {} to {}".format(*(np.array2string(x, threshold=8) for x in ends))

    def __str__(self) -> str:
        def described(part: Part) -> str:
            kind = "categorical" if part.first < len(self.sizes) else "continuous"
            name = name_of(part.path, "action") if self.nested else "actions"
            return f"{kind} {name} {part.shape} {self._bounds(part)}"

        return ", ".join(map(described, self.parts))


def _bounds(space: Any, path: Path) -> tuple[Any, Any]:
    subject = f"the space of {name_of(path, 'action')}" if path else "its action space"
    if isinstance(space, spaces.Box) and not space.is_bounded():
        raise UserError(
            f"{subject} is {space}; give every entry finite bounds. ClipAction hides them, and "
            "is not needed"
        )
    if (bounds := bounds_of(space)) is None:
        raise UserError(
            f"{subject} is {space}, which is not supported. Use Discrete, Box, MultiDiscrete or "
            "MultiBinary, nested in any Tuple or Dict"
        )
    return bounds


def _nest(arrays: Sequence[tuple[Part, Any]], depth: int) -> Any:
    """Puts the arrays whose paths agree up to `depth` in their dicts and tuples."""
    part, array = arrays[0]
    if len(part.path) == depth:
        return array
    keys = dict.fromkeys(each.path[depth] for each, _ in arrays)
    nest = {key: _nest([x for x in arrays if x[0].path[depth] == key], depth + 1) for key in keys}
    return tuple(nest.values()) if part.in_tuple[depth] else nest
