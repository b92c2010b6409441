import numpy as np
import pytest
from gymnasium import spaces

from muzero_tf import UserError
from muzero_tf.envs import entries, limits
from muzero_tf.envs.limits import UNBOUNDED, Limits
from muzero_tf.envs.spec import EnvSpec

NESTED = spaces.Dict(
    gear=spaces.Discrete(3, start=1),
    motor=spaces.Dict(heat=spaces.Box(0, 200, (1,))),
    wheels=spaces.Box(-5, 5, (2,)),
)
SEEN = dict(gear=3, motor=dict(heat=np.float32([90])), wheels=np.float32([1, -2]))


def spec_of(space):
    return EnvSpec.of(space, spaces.Discrete(2), masked=False, players=1)


def bounds(space, *given):
    found = np.array(Limits.of(spec_of(space), *map(limits.read, given)))[:, 0]
    return np.where(np.abs(found) > UNBOUNDED / 2, None, found).T.tolist()


def test_an_observation_goes_to_a_row_and_back_to_its_structure_and_units():
    spec = spec_of(NESTED)
    (row,) = entries.flat(spec.leaves, spec.encode(SEEN, 0))
    np.testing.assert_equal(entries.structured(spec.leaves, row), SEEN)
    names = [name for leaf in spec.leaves for name in entries.names(leaf)]
    assert names == ["gear", "motor.heat", "wheels.0", "wheels.1"]


def test_a_limit_names_an_array_an_entry_or_an_index():
    given = {"gear": (2, None), ("motor", "heat"): (None, 80), "wheels": ([-1, -2], 3)}
    assert bounds(NESTED, given) == [[1, None], [None, 80], [-1, 3], [-2, 3]]
    assert bounds(NESTED, '{"wheels.1": [0, null]}')[2:] == [[None, None], [0, None]]
    assert bounds(spaces.Box(-9, 9, (2,)), {0: (-1, 1)}) == [[-1, 1], [None, None]]


def test_later_limits_replace_earlier_ones_and_can_lift_them():
    own = {"gear": (2, 3), "wheels.0": (0, 1)}
    assert bounds(NESTED, own, {"wheels.0": (None, 4)})[::2] == [[1, 2], [None, 4]]
    texts = limits.read({"gear": (2, 3)}), limits.read({"gear": (None, None)})
    assert Limits.of(spec_of(NESTED), *texts) is None


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"weels": (0, 1)}, "only gear, motor.heat, wheels. Did you mean 'wheels'"),
        ({"wheels.2": (0, 1)}, "'wheels.2'"),
        ({"gear": (3, 1)}, "low, 3.0, above its high, 1.0"),
        ({"gear": 3}, "two numbers or None"),
        ({"gear": ("a", "b")}, "two numbers or None"),
        ({"gear": (np.nan, 1)}, "NaN"),
        ({"wheels": ([1, 2, 3], None)}, r"shape \(2,\)"),
        ("gear>2", "a low and a high by key"),
    ],
)
def test_a_mistake_is_named(given, message):
    with pytest.raises(UserError, match=message):
        bounds(NESTED, given)
