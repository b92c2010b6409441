"""The reward offset, and the warning about a short horizon."""

import numpy as np
import pytest

from muzero_tf.agents.dqn.config import DqnConfig
from muzero_tf.core.acting.rewards import HorizonWatch, for_learning


@pytest.mark.parametrize(("offset_steps", "change"), [(0, 1000), (4, 343.9)])
@pytest.mark.parametrize("length", [1, 3, 4, 9])
def test_the_offset_changes_every_return_alike(length, offset_steps, change):
    config = DqnConfig(discount=0.9, reward_offset=100, offset_steps=offset_steps)
    steps = np.arange(length)
    rewards = 100.0 + steps
    learned = for_learning(config, rewards, steps == length - 1, steps)
    assert 0.9**steps @ (rewards - learned) == pytest.approx(change, rel=1e-5)


@pytest.mark.parametrize(("discount", "warns"), [(0.9, True), (0.99, False)])
def test_a_reward_past_the_horizon_is_pointed_out(discount, warns):
    rewards = np.zeros((100, 24))
    rewards[0, :12], rewards[-1, 12:] = 1, 10
    found = HorizonWatch(discount, 24).warnings(rewards, rewards > 0)
    assert ("after 99 steps" in found["horizon"]) if warns else found == {}


def test_one_quick_way_to_the_reward_is_enough():
    rewards = np.zeros((100, 24))
    rewards[5, 0], rewards[-1, 1:] = 10, 10
    assert HorizonWatch(0.9, 24).warnings(rewards, rewards > 0) == {}
