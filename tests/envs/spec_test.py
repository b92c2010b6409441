"""A spec survives a JSON file, and tells when another environment does not fit."""

import dataclasses
import json

import numpy as np
import pytest
from gymnasium import spaces

from muzero_tf.envs.spaces import leaves_of
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.errors import UserError

SPACE = spaces.Dict(
    icon=spaces.Box(0, 1, (2, 2)),
    image=spaces.Box(0, 255, (3, 5, 4), np.uint8),
    parts=spaces.Tuple([spaces.Discrete(3, start=-1), spaces.MultiBinary(2)]),
    table=spaces.MultiDiscrete(np.full((6, 6), 2), start=np.full((6, 6), 4)),
    seed=0,
)
SPEC = EnvSpec(tuple(leaves_of(SPACE)), 4, action_start=-2, masked=True, players=2)


def test_json_round_trip():
    observation = SPACE.sample()
    encoded = SPEC.encode(observation)
    restored = EnvSpec.from_json(json.loads(json.dumps(SPEC.to_json())))
    assert restored == SPEC
    restored.require(SPEC, "Same-v0")
    np.testing.assert_equal(restored.encode(observation), encoded)


def test_the_grid_is_that_of_the_largest_image():
    assert SPEC.grid == (5, 4)
    assert EnvSpec(tuple(leaves_of(spaces.Box(0, 1, (4,)))), 2).grid is None


@pytest.mark.parametrize(
    "change",
    [
        {"num_actions": 5},
        {"action_start": 0},
        {"masked": False},
        {"players": 1},
        {"leaves": SPEC.leaves[1:]},
    ],
)
def test_a_misfit_is_shown_beside_the_runs_spec(change):
    with pytest.raises(UserError, match="--env=Other-v0") as raised:
        dataclasses.replace(SPEC, **change).require(SPEC, "Other-v0")
    run, other = (line.partition(": ")[2] for line in str(raised.value).splitlines()[1:])
    assert run == str(SPEC) != other
