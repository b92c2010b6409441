"""Actions with several entries, to and from an agent's form."""

import json

import numpy as np
import pytest
from gymnasium import spaces

from muzero_tf.envs.actions import ActionVector
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.errors import UserError

BOX = spaces.Box(np.float32([[-2, 0]]), np.float32([[2, 10]]))


@pytest.mark.parametrize(
    ("space", "action", "member"),
    [
        (BOX, [0.25, 1.0], [[-1, 10]]),
        (BOX, [-0.5, 1.5], [[-2, 10]]),
        (spaces.Box(0, 4, (1,), np.int64), [0.7], [3]),
        (spaces.MultiDiscrete([3, 2], start=[-1, 5]), [0, 1], [-1, 6]),
        (spaces.MultiBinary([1, 2]), [1, 0], [[1, 0]]),
    ],
)
def test_an_action_becomes_a_member_of_the_space(space, action, member):
    decoded = ActionVector.of(space).decode(np.array(action))
    assert decoded in space and decoded.dtype == space.dtype
    assert decoded.tolist() == member


def test_random_actions_reach_every_category_and_no_other():
    drawn = ActionVector.of(spaces.MultiDiscrete([3, 2])).draw(np.random.default_rng(0), (100,))
    assert [set(entry) for entry in drawn.T] == [{0, 1, 2}, {0, 1}]


@pytest.mark.parametrize(
    ("space", "message"),
    [
        (spaces.Box(0, np.inf, (1,)), "finite bounds"),
        (spaces.Text(3), "not supported"),
        (spaces.Dict(a=spaces.Tuple([spaces.Text(3)])), r"action\['a'\]\[0\]"),
    ],
)
def test_a_space_with_no_encoding_is_refused(space, message):
    with pytest.raises(UserError, match=message):
        ActionVector.of(space)


MIXED = spaces.Dict(
    amount=BOX,
    choice=spaces.Tuple([spaces.Discrete(3, start=-1), spaces.Dict({7: spaces.MultiBinary(2)})]),
)


@pytest.mark.parametrize("space", [MIXED, MIXED["choice"], spaces.Tuple([BOX, BOX]), BOX])
def test_nested_actions_go_there_and_back_and_survive_json(space):
    spec = EnvSpec.of(spaces.Discrete(2), space, masked=False, players=1)
    stored = EnvSpec.from_json(json.loads(json.dumps(spec.to_json())))
    actions = spec.random_actions(np.random.default_rng(0), (20,))
    assert stored == spec and actions.dtype == spec.action_dtype
    assert all(stored.decode_action(action) in space for action in actions)
    np.testing.assert_allclose(
        spec.encode_actions(stored.decode_actions(actions), 20), actions, atol=1e-6
    )


def test_the_categories_of_a_mixed_action_come_first():
    decoded = ActionVector.of(MIXED).decode(np.array([2, 0, 1, 0.25, 1.0]))
    assert decoded["amount"].tolist() == [[-1, 10]]
    assert decoded["choice"][0] == 1 and decoded["choice"][1][7].tolist() == [0, 1]


def test_a_mask_has_each_entry_s_categories_in_turn():
    spec = EnvSpec.of(BOX, spaces.MultiDiscrete([3, 2]), masked=True, players=1)
    legal, rng = spec.encode_mask([1, 0, 1, 0, 1]), np.random.default_rng(0)
    assert {tuple(spec.random_legal_action(rng, legal)) for _ in range(50)} == {(0, 1), (2, 1)}
    assert spec.allows(np.tile(legal, (2, 1)), np.array([[2, 1], [2, 0]])).tolist() == [True, False]
    with pytest.raises(UserError, match="nothing for entry 1"):
        spec.encode_mask([1, 0, 1, 0, 0])
    with pytest.raises(UserError, match="5 categories of all entries, in one flat array"):
        spec.encode_mask([[1, 0, 1], [0, 1]])
