"""Every supported space becomes a flat tuple of arrays, and any other is refused by its key."""

import re

import numpy as np
import pytest
from gymnasium import spaces

from muzero_tf.envs.spaces import leaves_of
from muzero_tf.errors import NonFiniteError, UserError


@pytest.mark.parametrize(
    ("space", "observation", "expected", "dtype"),
    [
        (spaces.Box(-1, 1, (2,), np.float64), np.array([0.5, -1]), [0.5, -1], "float32"),
        (spaces.Box(-1, 1, ()), 0.5, 0.5, "float32"),
        (spaces.Box(-500, 500, (1,), np.int64), [-300], [-300], "float32"),
        (spaces.Box(0, 255, (1, 2), np.uint8), np.uint8([[0, 255]]), [[0, 255]], "uint8"),
        (spaces.Box(0, 1, (2,), np.bool_), [True, False], [1, 0], "uint8"),
        (spaces.Discrete(3), 2, 2, "int32"),
        (spaces.Discrete(3, start=-1), np.int64(-1), 0, "int32"),
        (spaces.MultiDiscrete([2, 3], start=[5, -1]), [6, 1], [1, 2], "int32"),
        (spaces.MultiDiscrete([[2, 3], [4, 5]]), [[1, 2], [3, 4]], [[1, 2], [3, 4]], "int32"),
        (spaces.MultiBinary([2, 1]), np.int8([[1], [0]]), [[1], [0]], "uint8"),
    ],
)
def test_each_space_is_encoded(space, observation, expected, dtype):
    (leaf,) = leaves_of(space)
    encoded = leaf.encode(observation)
    assert (encoded.tolist(), encoded.dtype) == (expected, dtype)
    assert (leaf.shape, leaf.dtype) == (encoded.shape, dtype)


def test_nested_spaces_are_read_by_key_not_by_order():
    inner = spaces.Tuple([spaces.Discrete(2), spaces.Dict(x=spaces.Box(0, 9, (1,)))])
    leaves = leaves_of(spaces.Dict({"a": inner, "b": spaces.Discrete(9)}))
    observation = {"b": 7, "a": (1, {"x": [4.0]})}
    assert {leaf.name: leaf.encode(observation).tolist() for leaf in leaves} == {
        "observation['a'][0]": 1,
        "observation['a'][1]['x']": [4.0],
        "observation['b']": 7,
    }


@pytest.mark.parametrize(
    "space",
    [
        spaces.Text(5),
        spaces.Sequence(spaces.Discrete(2)),
        spaces.Graph(spaces.Discrete(2), None),
        spaces.OneOf([spaces.Discrete(2), spaces.Discrete(3)]),
    ],
)
def test_an_unsupported_space_is_refused_by_its_key(space):
    nested = spaces.Dict(fine=spaces.Discrete(2), odd=spaces.Tuple([space]))
    message = f"observation['odd'][0] is a {type(space).__name__} space"
    with pytest.raises(UserError, match=re.escape(message)):
        list(leaves_of(nested))


@pytest.mark.parametrize(
    ("space", "observation", "error", "message"),
    [
        (spaces.Box(0, 1, (2,)), {}, UserError, "is missing"),
        (spaces.Box(0, 1, (2,)), {"x": None}, UserError, "is missing or unreadable"),
        (spaces.Box(0, 1, (2,)), {"x": [[0], [0, 1]]}, UserError, "is missing or unreadable"),
        (spaces.Box(0, 1, (2,)), {"x": [0]}, UserError, "has shape (1,), but its space has (2,)"),
        (spaces.Box(0, 1, (2,)), {"x": [0, np.nan]}, NonFiniteError, "holds a NaN"),
        (spaces.Box(0, 1, (2,)), {"x": [0, -np.inf]}, NonFiniteError, "holds a NaN or infinite"),
        (spaces.Box(0, 1, (2,)), {"x": [0, 1e300]}, NonFiniteError, "holds a NaN or infinite"),
        (spaces.Discrete(3, start=1), {"x": 0}, UserError, "is 0, which is outside its space"),
        (
            spaces.Discrete(3, start=1),
            {"x": 4},
            UserError,
            "is 4, which is outside its space, from 1 to 3",
        ),
        (spaces.MultiDiscrete([2, 5]), {"x": [2, 2]}, UserError, "is [2, 2], which is outside"),
    ],
)
def test_a_bad_observation_is_refused_by_its_key(space, observation, error, message):
    (leaf,) = leaves_of(spaces.Dict(x=space))
    with pytest.raises(error, match=re.escape(f"observation['x'] {message}")):
        leaf.encode(observation)


@pytest.mark.parametrize(
    ("space", "observation"),
    [
        (spaces.Box(0, 255, (1,), np.uint8), [300]),
        (spaces.Box(0, 255, (1,), np.uint8), [0.5]),
        (spaces.MultiBinary(1), [-1]),
        (spaces.Discrete(3), 1.5),
    ],
)
def test_a_value_that_storage_would_change_is_refused(space, observation):
    (leaf,) = leaves_of(spaces.Dict(x=space))
    with pytest.raises(UserError, match=re.escape("observation['x']")):
        leaf.encode({"x": observation})


@pytest.mark.parametrize(
    ("shape", "grid"),
    [
        ((4,), None),
        ((6, 7), (6, 7)),
        ((210, 160, 3), (210, 160)),
        ((3, 210, 160), (210, 160)),
        ((4, 84, 84), (84, 84)),
        ((8, 8, 20), (8, 8)),
        ((20, 8, 8), (8, 8)),
        ((4, 84, 84, 3), (84, 84)),
        ((4, 3, 3, 3), None),
    ],
)
def test_the_grid_of_an_image(shape, grid):
    (leaf,) = leaves_of(spaces.Box(0, 1, shape))
    assert leaf.grid == grid
