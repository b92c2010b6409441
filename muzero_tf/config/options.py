"""Frozen, validated settings. Every field of an `Options` dataclass is also a flag."""

import dataclasses
import difflib
import functools
import inspect
import math
import numbers
import os
import re
import typing
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from muzero_tf.errors import UserError

T = TypeVar("T")

_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_KIND_NAMES = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


def option(
    default: T,
    help: str,
    *,
    at_least: float | None = None,
    above: float | None = None,
    at_most: float | None = None,
    choices: tuple[str, ...] = (),
    fixed: bool = False,
    read: Callable[[Any], Any] | None = None,
) -> T:
    """Declares a field of an `Options` dataclass. A `fixed` one cannot change on resume.

    `read` takes the place of the usual conversion of what the user gave.
    """
    metadata = dict(
        help=help, at_least=at_least, above=above, at_most=at_most, choices=choices, fixed=fixed
    )
    return dataclasses.field(default=default, metadata=metadata | {"read": read})


@dataclasses.dataclass(frozen=True)
class Option:
    """What is known about one field."""

    name: str
    kind: type
    optional: bool
    default: Any
    help: str
    at_least: float | None
    above: float | None
    at_most: float | None
    choices: tuple[str, ...]
    fixed: bool
    read: Callable[[Any], Any] | None
    note: str = ""  # For `--help`: when a run takes another value than the default.

    def parse(self, value: Any) -> Any:
        """Gives `value`, which may be a flag's text, this option's type, and checks its range."""
        return self.checked(self.convert(value))

    def convert(self, value: Any) -> Any:
        """`parse` without the check of the range."""
        if self.read:
            return self.read(value)
        if self.optional and (value is None or str(value).lower() == "none"):
            return None
        try:
            return _convert(self.kind, value)
        except (ValueError, KeyError, OverflowError):
            expected = _KIND_NAMES[self.kind] + (" or none" if self.optional else "")
            raise UserError(f"--{self.name} must be {expected}, not {value!r}.") from None

    def checked(self, value: Any) -> Any:
        """Returns a value of the right type, unless it is out of range."""
        if value is None:
            return value
        if self.choices and value not in self.choices:
            expected = "one of " + ", ".join(self.choices)
        elif self.at_least is not None and value < self.at_least:
            expected = f"at least {self.at_least:g}"
        elif self.above is not None and value <= self.above:
            expected = f"above {self.above:g}"
        elif self.at_most is not None and value > self.at_most:
            expected = f"at most {self.at_most:g}"
        else:
            return value
        raise UserError(f"--{self.name} must be {expected}, not {value!r}.")


def _convert(kind: type, value: Any) -> Any:
    if kind is str:
        if not isinstance(value, str | os.PathLike):
            raise ValueError(value)
        return os.fspath(value)
    if kind is bool:
        return _BOOLEANS[str(value).lower()]
    if isinstance(value, bool | np.bool_) or not isinstance(value, str | numbers.Real):
        raise ValueError(value)
    if kind is int and str(value).isdigit():
        return int(str(value))  # Exact, where a float would round.
    if kind is int and re.fullmatch(r"\d+\.\d{3}", str(value)):
        raise ValueError(value)  # 40.000 is forty, or forty thousand.
    number = float(value)
    if not math.isfinite(number) or (kind is int and not number.is_integer()):
        raise ValueError(value)
    return kind(number)


def flag_or_auto(name: str) -> Callable[[Any], Any]:
    """Reads a flag that is true, false, or left for a new run to work out."""

    def read(value: Any) -> Any:
        if (found := (_BOOLEANS | {"auto": "auto"}).get(str(value).lower())) is None:
            raise UserError(f"--{name} must be auto, true or false, not {value!r}.")
        return found

    return read


def as_text(value: Any) -> str:
    """Spells a value as `Option.parse` reads it."""
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


class Sourced(NamedTuple):
    """A flag's value, and where it came from."""

    value: Any
    origin: str


def values_of(flags: Mapping[str, Sourced]) -> dict[str, Any]:
    """The flags without their origins."""
    return {name: flag.value for name, flag in flags.items()}


def unknown_flag(name: str, known: Iterable[str]) -> str:
    """A message that suggests the nearest known flag."""
    nearest = difflib.get_close_matches(name.lower().replace("-", "_"), list(known), 1, 0.5)
    advice = f"Did you mean --{nearest[0]}?" if nearest else "--help lists them."
    return f"There is no flag --{name}. {advice}"


@dataclasses.dataclass(frozen=True)
class Options:
    """Base of the config dataclasses. A field is converted only if it lacks its type yet."""

    def __post_init__(self) -> None:
        for name, declared in self.options().items():
            value = getattr(self, name)
            typed = isinstance(value, str) if declared.kind is str else type(value) is declared.kind
            object.__setattr__(self, name, (declared.checked if typed else declared.parse)(value))

    @classmethod
    def parse(cls, flags: Mapping[str, Any]) -> Self:
        """Builds the dataclass from those of `flags` that are its fields, as a user wrote them."""
        return cls(**{k: each.parse(flags[k]) for k, each in cls.options().items() if k in flags})

    @classmethod
    def options(cls) -> dict[str, Option]:
        """Describes the fields, in the order of their declaration."""
        return dict(_described(cls))  # type: ignore[arg-type]

    @classmethod
    def with_default(cls, name: str, default: T) -> T:
        """Declares one of these fields again in a subclass, with another default."""
        (field,) = (field for field in dataclasses.fields(cls) if field.name == name)
        return dataclasses.field(default=default, metadata=field.metadata)

    @classmethod
    def from_values(cls, values: Mapping[str, Any]) -> Self:
        """Builds the dataclass from those of the parsed `values` that are its fields."""
        return cls(**{name: values[name] for name in cls.options() if name in values})


@functools.cache
def _described(config_type: Any) -> dict[str, Option]:
    declared = {field.name for field in dataclasses.fields(config_type)}
    for base in config_type.__mro__:
        own = inspect.get_annotations(base).keys()
        if own and "__dataclass_fields__" not in vars(base):
            raise UserError(f"{base.__name__} needs @dataclasses.dataclass(frozen=True).")
        if untyped := sorted(declared & vars(base).keys() - own):
            raise UserError(f"{base.__name__}.{untyped[0]} needs a type, as in `name: int = 1`.")
    types, described = typing.get_type_hints(config_type), {}
    plain: Any = option(None, "")  # For a user's field that has only a default.
    for field in dataclasses.fields(config_type):
        kinds = typing.get_args(types[field.name]) or (types[field.name],)
        if kinds[0] not in _KIND_NAMES or typing.get_origin(types[field.name]) in (list, tuple):
            raise UserError(f"The flag {field.name} must be a bool, an int, a float or a str.")
        inherited = [base for base in config_type.__mro__[1:] if dataclasses.is_dataclass(base)]
        same_name = [
            x for base in inherited for x in dataclasses.fields(base) if x.name == field.name
        ]
        metadata = next(x.metadata for x in (field, *same_name, plain) if x.metadata)
        optional = type(None) in kinds
        described[field.name] = Option(field.name, kinds[0], optional, field.default, **metadata)
    return described
