"""The codes' loss, and what the two kinds of model give a search."""

import numpy as np
import pytest
import tensorflow as tf
from gymnasium import spaces

from muzero_tf import UserError
from muzero_tf.agents.muzero.diagnostics.search_tree import search_tree
from muzero_tf.agents.muzero.extensions import chance_codes
from muzero_tf.agents.muzero.mcts import SearchSettings
from muzero_tf.core.acting.history import History
from muzero_tf.reporting import model_plots
from tests.agents.muzero.extensions.tiny_afterstates import BOX, make, seen
from tests.agents.muzero.tiny import spec_of, tiny_agent

BOARD = spec_of(spaces.Box(0, 64, (2, 3)))


def test_sigma_learns_the_encoder_s_pick_and_an_idle_encoder_settles_on_code_0():
    encoded, predicted = tf.Variable([[0.0, 2.0, 1.0, 0.0]]), tf.Variable(tf.zeros([1, 4]))

    def descend(variable):
        with tf.GradientTape() as tape:
            loss = chance_codes.code_loss(encoded, predicted, price=1.0)
        variable.assign_sub(tape.gradient(loss, variable))

    for variable, likeliest in [(predicted, 1), (encoded, 0)]:
        for _ in range(200):
            descend(variable)
        assert np.argmax(variable) == likeliest
    assert tf.nn.softmax(predicted)[0, 1] > 0.99
    assert tf.nn.softmax(encoded)[0].numpy().min() > 0.1  # The other codes are still drawn.


def test_a_draw_is_one_hot_and_follows_the_probabilities():
    logits = tf.math.log(tf.tile([[0.1, 0.6, 0.3]], [4000, 1]))
    codes = chance_codes.draw_codes(logits, tf.constant([0, 1])).numpy()
    np.testing.assert_allclose(np.sort(codes), np.tile([0, 0, 1], (4000, 1)), atol=1e-6)
    np.testing.assert_allclose(codes.mean(0), [0.1, 0.6, 0.3], atol=0.025)


@pytest.mark.parametrize("afterstates", [False, True])
def test_the_drawn_tree_has_the_search_s_chance_nodes(afterstates, tmp_path):
    spec = spec_of(two_player=not afterstates)
    algorithm, model = make(spec, chance_codes=3, afterstates=afterstates, num_simulations=10)
    legal = np.ones(3, bool)
    if afterstates:  # Random weights make this sigma too sharp for a second outcome to be tried.
        model.chance_prior.logits.kernel.assign(0.1 * model.chance_prior.logits.kernel)
    root, chosen = search_tree(algorithm, model, seen(1), legal)
    result, _ = algorithm.plan(model, seen(1), legal[None], SearchSettings(10, tf.constant([0, 0])))
    assert max(len(node.children) for node in root.children.values()) > 1
    for node in root.children.values():
        assert node.odds.sum() == pytest.approx(1)
        assert node.visits == result.visit_counts[0, node.action]
        assert node.q == pytest.approx(float(result.q_values[0, node.action]), rel=1e-3, abs=1e-3)
    assert model_plots.draw_tree(root, chosen, str, "", tmp_path / "tree.png").stat().st_size


@pytest.mark.parametrize("spec", [spec_of(), spec_of(action_vector=BOX)])
def test_with_no_trust_every_outcome_is_worth_q(spec):
    _, model = make(spec, chance_codes=3, model_trust=0)
    root = model.initial_inference(seen(3))
    action = model.own_choice(root.prior_logits)
    afterstate = model.afterstate_inference(root.state, action)
    steps = [model.chance_inference(afterstate.state, tf.fill([3], code)) for code in range(3)]
    assert not np.allclose(steps[0].reward, steps[1].reward)
    for step in steps:
        rounding = 1e-4 + 1e-6 * np.abs(step.reward).max()  # Random weights predict huge rewards.
        worth = step.reward + step.discount * step.value
        np.testing.assert_allclose(worth, root.value, atol=rounding)


def test_a_board_keeps_each_number_s_place_and_refuses_too_many():
    _, model = make(BOARD, trained=False, cell_values=4)
    cells = model.representation
    cells.observe(np.array([8, 0, 8]))
    cells.observe(np.array([2, 0]))
    board = tf.constant([[[[0.0, 2, 8], [8, 64, 0]]]])
    np.testing.assert_array_equal(
        np.argmax(cells((board,), tf.zeros((1, 0))), -1), [[[0, 2, 1], [1, 1, 0]]]
    )
    with pytest.raises(UserError, match="held 5 different numbers"):
        cells.observe(np.array([16, 32]))


def test_a_board_model_s_search_takes_values_from_imagined_boards():
    _, model = make(BOARD, cell_values=4, model_trust=1, discount=0.9)
    model.representation.observe(np.arange(4))
    boards = np.random.default_rng(0).integers(4, size=(5, 1, 2, 3)).astype(np.float32)
    root = model.initial_inference(History((tf.constant(boards),), tf.zeros((5, 0), tf.int32)))
    step = model.recurrent_inference(root.state, tf.range(5) % 3)
    expected = step.state.goes_on * step.state.baseline
    np.testing.assert_allclose(step.value, expected, rtol=1e-3, atol=1e-2)


@pytest.mark.parametrize(
    ("spec", "flags", "message"),
    [
        (spec_of(), {}, "one array with two axes"),
        (spec_of(spaces.Box(0, 64, (2, 3)), two_player=True), {}, "cell_values needs one player"),
        (BOARD, dict(afterstates=False), "needs --afterstates"),
        (BOARD, dict(history=2), "cannot be used with --history"),
    ],
)
def test_what_a_board_model_cannot_take_is_named(spec, flags, message):
    with pytest.raises(UserError, match=message):
        tiny_agent(spec, **dict(afterstates=True, cell_values=4) | flags)
