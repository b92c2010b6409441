"""Turns observations of any nesting of spaces into a flat tuple of arrays."""

import dataclasses
import enum
import functools
import math
import reprlib
from collections.abc import Iterator, Mapping
from typing import Any, Literal

import numpy as np
from gymnasium import spaces

from muzero_tf.errors import NonFiniteError, UserError

Observation = tuple[np.ndarray, ...]
Path = tuple[Any, ...]
Storage = Literal["uint8", "int32", "float32"]

MOST_ENTRIES = 2**24  # Of an observation, and of the actions.
_MOST_BOUNDS = 2**12  # Entries of an array whose bounds are kept with the agent.
_LEAST_SIDE, _LEAST_UNBOUNDED_SIDE = 5, 24  # Of a picture that is made of floats.


@dataclasses.dataclass(frozen=True)
class Leaf:
    """One array of an observation.

    Attributes:
        path: the keys and positions that lead to it.
        shape: its shape, without a batch axis.
        dtype: how it is stored: uint8 for images and bits, int32 for categories, else float32.
        scale: what the network multiplies it by: one number, or one per entry in flat order.
        sizes: for categories, how many each entry has, in flat order.
        starts: for categories, each entry's first.
        channels_first: for three axes, whether the channels are the first and not the last.
        is_table: for three axes, whether the space looks like a table of quantities.
        is_stack: for four axes, whether the space looks like several pictures.
        origin: what is subtracted before it is rounded to float32, so that a large reading keeps
            its last digits: one number, or one per entry. It is empty if nothing needs rounding.
        low: a Box's lowest values, likewise. It is empty if they are not known, or are too many.
        high: its highest.
    """

    path: Path
    shape: tuple[int, ...]
    dtype: Storage
    scale: float | tuple[float, ...] = dataclasses.field(default=1.0, compare=False)
    sizes: tuple[int, ...] = ()
    starts: tuple[int, ...] = ()
    channels_first: bool = False
    is_table: bool = dataclasses.field(default=False, compare=False)
    is_stack: bool = dataclasses.field(default=False, compare=False)
    origin: tuple[float, ...] = dataclasses.field(default=(), compare=False)
    low: tuple[float, ...] = dataclasses.field(default=(), compare=False)
    high: tuple[float, ...] = dataclasses.field(default=(), compare=False)

    @functools.cached_property
    def name(self) -> str:
        """How Python would spell it, such as `observation['goal'][0]`."""
        return name_of(self.path)

    @property
    def input_size(self) -> int:
        """Its entries, counting each category as one."""
        return sum(self.sizes) or math.prod(self.shape)

    @property
    def grid(self) -> tuple[int, int] | None:
        """The height and width, if this leaf can be read as an image."""
        if self.sizes or not (len(self.shape) in (2, 3) or self.is_stack):
            return None
        return self.shape[self.height_axis], self.shape[self.height_axis + 1]

    @property
    def height_axis(self) -> int:
        """The width's is the next. Every other axis holds channels."""
        return (
            1 + _has_channels_first(self.shape[1:]) if self.is_stack else int(self.channels_first)
        )

    @functools.cached_property
    def origins(self) -> np.ndarray | None:
        """`[*shape]` int64 or float64, unless all are 0."""
        return np.reshape(self.origin, self.shape) if any(self.origin) else None

    def encode(self, observation: Any, batch: tuple[int, ...] = ()) -> np.ndarray:
        """Copies this leaf out of a whole observation. Categories come to count from 0."""
        path, shape = self.path, batch + self.shape
        if self.origins is not None:
            raw = read_array(observation, path, shape, self.name)
            # NumPy would subtract a signed integer from an unsigned one in floats.
            observation, path = (
                (raw.astype(int) if raw.dtype.kind == "u" else raw) - self.origins,
                (),
            )
        given = read_array(observation, path, shape, self.name, np.float32)
        if self.dtype == "float32" or (given.dtype == self.dtype and not self.sizes):
            return given.astype(self.dtype)
        index = given.reshape(*batch, -1) - np.array(self.starts or 0)
        if ((index < 0) | (index >= (self.sizes or 256)) | (index % 1 != 0)).any():
            shown = np.array2string(given, threshold=20, separator=", ")
            if given.ndim > 1:
                shown = f"an array of {given.dtype} from {given.min():g} to {given.max():g}"
            ends = ""
            if len(self.sizes) == 1:
                first = int(np.ravel(self.starts or 0)[0])
                ends = f", from {first} to {first + self.sizes[0] - 1}"
            raise UserError(f"{self.name} is {shown}, which is outside its space{ends}")
        return index.reshape(given.shape).astype(self.dtype)

    def decode(self, values: np.ndarray) -> np.ndarray:
        """The environment's own values, from `[..., *shape]` encoded ones."""
        if self.origins is not None:
            return values.astype(self.origins.dtype) + self.origins
        return values + np.reshape(self.starts, self.shape) if self.sizes else values


def read_array(
    nest: Any, path: Path, shape: tuple[int, ...], name: str, floats: type | None = np.float64
) -> np.ndarray:
    """The finite numbers of this shape that `path` leads to. Raises `UserError` for all else."""
    try:
        for key in path:
            nest = nest[key]
        given = np.asarray(nest)
        if given.dtype.kind not in "biuf":
            raise TypeError("it is not numeric")
    except (LookupError, TypeError, ValueError) as error:
        raise UserError(
            f"{name} is missing or unreadable in {reprlib.repr(nest)} ({error!r})"
        ) from None
    if given.shape != shape:
        raise UserError(f"{name} has shape {given.shape}, but its space has {shape}")
    if given.dtype.kind == "f":
        if floats and given.dtype != floats:
            with np.errstate(over="ignore"):  # An overflow becomes infinite, and is reported.
                given = given.astype(floats)
        if np.count_nonzero(np.isfinite(given)) < given.size:  # Quicker than `all`.
            raise NonFiniteError(f"{name} holds a NaN or infinite value")
    return given


def stacked(members: Any) -> Any:
    """A list of dicts or tuples, as one of them that holds lists. Anything else stays as it is."""
    if getattr(members, "ndim", None) == 1 and getattr(members, "dtype", None) == np.dtype(object):
        members = list(members)  # A table's column, whose cells may be arrays or dicts.
    if not (isinstance(members, list) and members):
        return members
    if all(isinstance(each, Mapping) for each in members):
        keys = dict.fromkeys(key for each in members for key in each)
        return {key: stacked([each.get(key) for each in members]) for key in keys}
    if all(isinstance(each, tuple) and len(each) == len(members[0]) for each in members):
        return _Columns(members)
    return members


class _Columns:
    """A list of tuples, which may be a Tuple space's members or the rows of one array."""

    def __init__(self, rows: Any) -> None:
        self._rows = rows

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, position: Any) -> Any:
        if isinstance(position, slice):
            return self._rows[position]
        return stacked([row[position] for row in self._rows])

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.array(self._rows, dtype)


def arrays_of(
    space: Any, path: Path = (), in_tuple: tuple[bool, ...] = ()
) -> Iterator[tuple[Path, tuple[bool, ...], Any]]:
    """Each part that has no parts: its path, which keys of that are positions, and its space."""
    if not (isinstance(space, spaces.Dict | spaces.Tuple) and space.spaces):
        yield path, in_tuple, space
        return
    is_tuple = isinstance(space, spaces.Tuple)
    for key, part in enumerate(space) if isinstance(space, spaces.Tuple) else space.items():
        yield from arrays_of(part, (*path, _storable_key(key)), (*in_tuple, is_tuple))


def by_path(space: Any) -> dict[Path, Any]:
    """The spaces of those parts."""
    return {path: part for path, _, part in arrays_of(space)}


def bounds_of(space: Any) -> tuple[np.ndarray, np.ndarray] | None:
    """The lowest and the highest value of each entry, flat. None if the space has no encoding."""
    if isinstance(space, spaces.Box):
        return space.low.ravel(), space.high.ravel()
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        sizes = space.n if isinstance(space, spaces.Discrete) else space.nvec
        return np.ravel(space.start), np.ravel(space.start + sizes - 1)
    if isinstance(space, spaces.MultiBinary):
        return np.zeros(space.shape, int).ravel(), np.ones(space.shape, int).ravel()
    return None


def leaves_of(whole: Any) -> Iterator[Leaf]:
    """Lists the arrays of an observation space, and refuses a space that has no encoding."""
    for path, space in by_path(whole).items():
        if isinstance(space, spaces.Discrete):
            yield Leaf(path, (), "int32", sizes=(int(space.n),), starts=(int(space.start),))
        elif isinstance(space, spaces.MultiDiscrete):
            sizes, starts = space.nvec.ravel().tolist(), space.start.ravel().tolist()
            yield Leaf(path, space.shape, "int32", sizes=tuple(sizes), starts=tuple(starts))
        elif isinstance(space, spaces.MultiBinary):
            yield _array(path, space.shape, "uint8")
        elif isinstance(space, spaces.Box) and space.dtype in (np.uint8, np.bool_):
            leaf = _array(path, space.shape, "uint8", scale=1 / max(int(space.high.max()), 1))
            yield _with_bounds(leaf, space)
        elif isinstance(space, spaces.Box):
            ends = np.union1d(space.low, space.high) if space.low.size <= MOST_ENTRIES else ()
            leaf = _array(path, space.shape, "float32", alike=space.is_bounded() and len(ends) <= 2)
            yield _with_bounds(leaf, space)
        elif not isinstance(space, spaces.Dict | spaces.Tuple):  # An empty one has no arrays.
            raise UserError(
                f"{name_of(path)} is a {type(space).__name__} space, which is not supported. Use "
                "Box, Discrete, MultiDiscrete or MultiBinary, nested in any Tuple or Dict"
            )


def _storable_key(key: Any) -> Any:
    """A Dict's key in a form that equals it, and that survives a trip through JSON."""
    if isinstance(key, tuple):
        return tuple(map(_storable_key, key))
    plain = key.item() if isinstance(key, np.generic) else key
    plain = plain.value if isinstance(plain, enum.Enum) else plain
    if not (isinstance(plain, str | int | float | None) and {key: True}.get(plain)):
        raise UserError(
            f"the key {key!r} of a Dict cannot be saved with the agent. Use text, numbers, or "
            "tuples of those"
        )
    return plain


def _array(
    path: Path, shape: tuple[int, ...], dtype: Storage, scale: float = 1.0, alike: bool = True
) -> Leaf:
    """`alike` says that all entries have the same finite bounds, as a picture's do."""
    if len(shape) not in (3, 4):
        return Leaf(path, shape, dtype, scale)
    first = _has_channels_first(shape[-3:])
    side = min(shape[-2:] if first else shape[-3:-1])
    picture = dtype == "uint8" or side >= (_LEAST_SIDE if alike else _LEAST_UNBOUNDED_SIDE)
    if len(shape) == 4:
        return Leaf(path, shape, dtype, scale, is_stack=picture)
    return Leaf(path, shape, dtype, scale, channels_first=first, is_table=not picture)


def _with_bounds(leaf: Leaf, space: spaces.Box) -> Leaf:
    if not 0 < space.low.size <= _MOST_BOUNDS:
        return leaf
    low, high = (x.ravel()[: 1 if x.min() == x.max() else None] for x in (space.low, space.high))
    return dataclasses.replace(leaf, low=tuple(map(float, low)), high=tuple(map(float, high)))


def _has_channels_first(shape: tuple[int, ...]) -> bool:
    """The channels are the odd axis beside a square, and else the shorter end."""
    first, middle, last = shape
    return first != middle and (middle == last or first < last)


def name_of(path: Path, whole: str = "observation") -> str:
    """How Python would spell a part of the whole."""
    return whole + "".join(f"[{key!r}]" for key in path)
