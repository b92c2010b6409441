"""The parts of the lookahead agent, against values that are worked out by hand."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from gymnasium import spaces

from muzero_tf.agents.lookahead import planner
from muzero_tf.agents.lookahead.config import LookaheadConfig
from muzero_tf.agents.lookahead.networks import Networks
from muzero_tf.agents.lookahead.world_model import Outcome
from muzero_tf.core.acting.action_head import ActionHead
from muzero_tf.core.learning.next_values import Luck, Numbers
from muzero_tf.envs.spaces import Leaf
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.errors import UserError
from muzero_tf.networks import value_heads
from muzero_tf.networks.distributions import Categorical
from muzero_tf.networks.weights import VariableSet

POSITION = spaces.Box(-9, 9, (1,))


def spec_of(actions, masked=False):
    return EnvSpec.of(POSITION, actions, masked, players=1)


def test_a_target_keeps_its_mean_on_the_support():
    head, rng = value_heads.Distribution(51), np.random.default_rng(0)
    later = np.float32(rng.normal(size=(2, 6, 51)) - np.abs(np.arange(51) - 25))
    reward, discount = np.float32([0, 1, -2, 0.01, 5, 3]), np.float32([0, 0.9, 1, 0.5, 0, 0.99])
    means = np.sinh([head.level(x) for x in later])
    for lowest, reduce in ((True, np.min), (False, np.mean)):
        target = head.target(*map(tf.constant, (reward, discount)), list(later), lowest).numpy()
        np.testing.assert_allclose(target.sum(axis=1), 1, rtol=1e-5)
        mean = np.sinh(head.level(np.log(np.maximum(target, 1e-30))))
        np.testing.assert_allclose(mean, reward + discount * reduce(means, axis=0), atol=1e-4)


def test_a_quantile_follows_the_odds():
    odds = Categorical(tf.math.log([[0.2, 0.5, 0.3, 0.9, 0.1]] * 3), sizes=(3, 2))
    drawn = odds.quantile(tf.constant([[0.1, 0.1], [0.6, 0.85], [0.8, 0.95]]))
    assert drawn.numpy().tolist() == [[0, 0], [1, 0], [2, 1]]


def test_numbers_stay_in_their_range_and_whole_ones_stay_whole():
    numbers = Numbers(Leaf((), (2,), "float32"), "numbers")
    # The jump of 50 is a reset, and no change.
    readings = tf.constant([[[0, 0.5]], [[2, 2.5]], [[4, 4.5]], [[54, 54.5]]], tf.float32)
    numbers.observe(readings, tf.constant([[True], [True], [False]]))
    unit, none = np.sqrt(8 / 3), Luck(None, tf.zeros((2, 2)))
    outputs = tf.constant([[1, 1, 0, 0], [-9, 99, 0, 0]], tf.float32)
    drawn = numbers.sample(outputs, tf.constant([[3.0, 3.0]] * 2), none)
    np.testing.assert_allclose(drawn, [[5, 3 + unit], [0, 54.5]], rtol=1e-6)


def test_choices_are_legal_and_differ():
    one = ActionHead(spec_of(spaces.Discrete(4), masked=True))
    outputs = one.masked(tf.constant([[0.0, 9, 2, 1]]), tf.constant([[True, False, True, True]]))
    choices = one.choices(outputs, 0.0, 4)
    assert choices.categories[choices.usable].numpy().ravel().tolist() == [2, 3, 0]

    several = ActionHead(spec_of(spaces.MultiDiscrete([2, 3]), masked=True))
    outputs = several.masked(tf.zeros((1, 5)), tf.constant([[True, True, True, False, True]]))
    gumbel = np.float32(np.random.default_rng(0).gumbel(size=several.choice_noise_shape(40)))
    choices = several.choices(outputs, gumbel, 40)
    found = sorted(choices.categories[choices.usable].numpy().tolist())
    assert found == [[0, 0], [0, 2], [1, 0], [1, 2]]


def test_each_part_of_a_subclass_has_weights_of_its_own():
    class Deep(LookaheadConfig):
        def make_dynamics(self):
            return keras.Sequential([keras.layers.Dense(7, "silu") for _ in range(3)])

        make_actor = make_critic = make_dynamics

    first, second = (
        VariableSet(Networks(Deep(), spec_of(POSITION), np.random.default_rng(0)).weights).read()
        for _ in range(2)
    )
    np.testing.assert_equal(first, second)
    assert sum(x.shape == (7, 7) for x in first.values()) == 2 * (1 + 2 + Deep.members)


class Scripted(Networks):
    """Its critic knows nothing, and its policy takes the first legal action or the middle one."""

    def script(self, step, mask=None):
        def imagined(state, action, luck):
            seen, reward, goes_on = step(state.observation[0][:, 0], action, luck)
            return self.root(seen, mask and mask(seen[0][:, 0]), ()), reward, goes_on

        self.step = imagined
        return self


def plan(actions, step, mask=None, legal=(True,), kind=LookaheadConfig, **flags):
    config = kind(horizon=2, hidden_size=4, head_size=4, model_size=4, discount=0.5, **flags)
    networks = Scripted(config, spec_of(actions, bool(mask)), np.random.default_rng(0))
    root = networks.root((tf.zeros((1, 1)),), tf.constant([legal]), ())
    lines = planner.Planner(networks.script(step, mask), config).plan(root, 2)
    return planner.Lines(*(x.numpy()[0] for x in lines))


def by_action(lines):
    return dict(
        zip(lines.first_actions[lines.usable].tolist(), lines.values[lines.usable], strict=True)
    )


def test_a_line_is_discounted_ends_and_keeps_to_the_imagined_mask():
    def step(at, action, luck):
        """From 0, action a leads to a + 1, and action 2 ends half the time. Later, it pays a."""
        taken = tf.cast(action, tf.float32)
        goes_on = tf.where((at == 0) & (action == 2), 0.5, 1.0)
        return Outcome(((taken + 1)[:, None],), tf.where(at > 0, 1 + taken, 0.0), goes_on)

    def mask(at):
        return tf.range(4.0) >= at[:, None]

    lines = plan(spaces.Discrete(4), step, mask, legal=(True, True, True, False))
    assert by_action(lines) == pytest.approx({0: 1.0, 1: 1.5, 2: 1.0}) and lines.action == 1


def test_all_lines_share_their_luck():
    def step(at, action, luck):
        reward = 100 * luck.normal[:, 0] ** 3 + 0.01 * tf.cast(action == 1, tf.float32)
        return Outcome((at[:, None],), reward, tf.ones_like(at))

    lines = plan(spaces.Discrete(3), step, legal=(True,) * 3)
    values = by_action(lines)
    assert lines.action == 1 and values[1] - values[0] == pytest.approx(0.01, abs=1e-3)


@pytest.mark.parametrize(("doubt", "chosen"), [(0, 1), (0.5, 0)])
def test_a_line_that_only_one_member_likes_is_doubted(doubt, chosen):
    def step(at, action, luck):
        view = tf.repeat([5.0, -1.0, -1.0], at.shape[0] // 3)
        return Outcome((at[:, None],), view * tf.cast(action, tf.float32), tf.ones_like(at))

    assert plan(spaces.Discrete(2), step, legal=(True, True), doubt=doubt).action == chosen


def test_a_plan_moves_quantities_to_where_they_pay_later():
    def step(at, action, luck):
        return Outcome((action,), -tf.abs(at - 0.7), tf.ones_like(at))

    assert plan(spaces.Box(0, 1, (1,)), step).action[0] == pytest.approx(0.7, abs=0.05)


def pays_for_going_up(at, action, luck):
    taken = tf.cast(action, tf.float32)
    return Outcome((taken[:, None],), taken + tf.where(taken > at, at, 0.0), tf.ones_like(at))


class EveryPair(LookaheadConfig):
    def make_planner(self, model):
        pairs = tf.constant([[[a, b] for a in range(3) for b in range(3)]])
        return lambda root, horizon: (pairs[..., 0], model.returns(root, pairs, horizon)[0])


@pytest.mark.parametrize(("legal", "chosen", "value"), [(True, 2, 3.0), (False, 1, 2.5)])
def test_a_subclass_s_planner_plays_its_best_legal_line(legal, chosen, value):
    def mask(at):
        return tf.ones((len(at), 3), tf.bool)

    lines = plan(spaces.Discrete(3), pays_for_going_up, mask, (True, True, legal), EveryPair)
    assert (lines.action, lines.value) == (chosen, pytest.approx(value))


def test_a_planner_that_returns_other_shapes_is_named():
    class Flat(LookaheadConfig):
        def make_planner(self, model):
            return lambda root, horizon: (model.policy(root), tf.zeros(1))

    with pytest.raises(UserError, match="must return first actions"):
        plan(spaces.Discrete(3), pays_for_going_up, legal=(True,) * 3, kind=Flat)
