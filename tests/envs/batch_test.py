"""A batch steps only the copies that it is asked to."""

import numpy as np
import pytest

from muzero_tf.envs.vector import batch
from muzero_tf.errors import UserError
from tests.envs.doubles import Clock, batch_of


def test_rows_come_in_the_order_of_the_indices():
    envs = batch_of(Clock, 3)
    envs.reset(range(3), np.array([10, 11, 15]))
    step = envs.step([2, 0], np.array([1, 2]))
    assert step.observation[0].tolist() == [[15, 1, 1], [10, 1, 2]]
    assert (step.terminated.tolist(), step.truncated.tolist()) == ([False, True], [True, False])
    assert envs.step([1], [1]).observation[0].tolist() == [[11, 1, 1]]


def test_numpy_seeds_suit_gymnasium():
    (first, same, other) = batch_of("CartPole-v1", 3).reset(range(3), np.array([1, 1, 2]))[0][0]
    assert first.tolist() == same.tolist() != other.tolist()


def test_replacing_rows_leaves_the_original_alone():
    envs = batch_of(Clock, 2)
    before = envs.reset([0, 1], [3, 4])
    after = batch.replace_rows(before, [1], envs.step([1], [2]))
    assert (before.observation[0][1].tolist(), before.reward.tolist()) == ([4, 0, 0], [0, 0])
    assert (after.observation[0][1].tolist(), after.reward.tolist()) == ([4, 1, 2], [0, 1])
    np.testing.assert_equal(batch.take(after, [0]), batch.take(before, [0]))


def test_a_factory_that_gives_one_instance_is_refused():
    env = Clock()
    with pytest.raises(UserError, match="a new environment each time"):
        batch_of(lambda: env, 2)


def test_close_reaches_every_copy():
    envs = batch_of(Clock, 2)
    envs.close()
    assert [copy.env.closed for copy in envs.environments] == [True, True]
