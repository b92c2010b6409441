"""Options convert and check their values, and name the flag when they refuse one."""

import dataclasses
from pathlib import Path

import numpy as np
import pytest

from muzero_tf.config.options import Options, as_text, option
from muzero_tf.errors import UserError


@dataclasses.dataclass(frozen=True)
class Example(Options):
    count: int = option(3, "A count.", at_least=1)
    rate: float = option(0.5, "A rate.", above=0, at_most=1)
    limit: int | None = option(7, "A limit.", at_least=0, fixed=True)
    switch: bool = option(False, "A switch.")
    mode: str = option("fast", "A mode.", choices=("fast", "slow"))
    folder: str = option("", "A folder.")


@pytest.mark.parametrize(
    ("name", "given", "expected"),
    [
        ("count", "1", 1),
        ("count", "1e5", 100_000),
        ("count", "50_000", 50_000),
        ("count", 2e3, 2000),
        ("count", np.int64(4), 4),
        ("count", "9007199254740993", 2**53 + 1),
        ("rate", "1e-3", 0.001),
        ("rate", 1, 1.0),
        ("rate", np.float32(0.25), 0.25),
        ("limit", "None", None),
        ("limit", None, None),
        ("limit", "0", 0),
        ("switch", "TRUE", True),
        ("switch", "no", False),
        ("switch", 1, True),
        ("switch", np.False_, False),
        ("mode", "slow", "slow"),
        ("folder", Path("runs"), "runs"),
        ("folder", "none", "none"),
    ],
)
def test_values_take_the_declared_type(name, given, expected):
    value = getattr(Example(**{name: given}), name)
    assert (value, type(value)) == (expected, type(expected))


@pytest.mark.parametrize(
    ("name", "given", "expected"),
    [
        ("count", "many", "a whole number"),
        ("count", "", "a whole number"),
        ("count", 1.5, "a whole number"),
        ("count", True, "a whole number"),
        ("count", None, "a whole number"),
        ("count", [1], "a whole number"),
        ("count", 0, "at least 1"),
        ("rate", "nan", "a number"),
        ("rate", "inf", "a number"),
        ("rate", 0.0, "above 0"),
        ("rate", 1.01, "at most 1"),
        ("limit", "x", "a whole number or none"),
        ("limit", -1, "at least 0"),
        ("switch", "maybe", "true or false"),
        ("switch", 2, "true or false"),
        ("mode", "quick", "one of fast, slow"),
        ("folder", 3, "text"),
    ],
)
def test_a_refusal_names_the_flag_the_rule_and_the_value(name, given, expected):
    with pytest.raises(UserError) as raised:
        Example(**{name: given})
    assert str(raised.value) == f"--{name} must be {expected}, not {given!r}."


def test_options_cannot_be_changed_without_a_check():
    with pytest.raises(dataclasses.FrozenInstanceError):
        Example().count = 0
    with pytest.raises(UserError, match="--count"):
        dataclasses.replace(Example(), count=0)


def test_text_reads_back_as_the_same_values():
    example = Example(2**60 + 1, 0.1 + 0.2, None, True, "slow", "Runs/A")
    texts = {name: as_text(value) for name, value in dataclasses.asdict(example).items()}
    assert (texts["limit"], texts["switch"]) == ("none", "true")
    assert Example(**texts) == example


def test_from_values_takes_only_its_own_fields():
    assert Example.from_values({"count": "5", "other": 1}) == Example(count=5)


def test_fields_are_described_in_order():
    described = Example.options()
    assert list(described) == ["count", "rate", "limit", "switch", "mode", "folder"]
    limit = described["limit"]
    assert (limit.kind, limit.default, limit.help) == (int, 7, "A limit.")
    assert [name for name, field in described.items() if field.optional] == ["limit"]
    assert [name for name, field in described.items() if field.fixed] == ["limit"]
