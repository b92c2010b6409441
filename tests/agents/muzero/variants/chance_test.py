"""The codes' loss, and what the model gives a search."""

import numpy as np
import pytest
import tensorflow as tf

from muzero_tf.agents.muzero.mcts import SearchSettings
from muzero_tf.agents.muzero.variants import chance
from muzero_tf.inference.scoring.search_tree import search_tree
from muzero_tf.reporting import model_plots
from tests.agents.muzero.tiny import random_policy, seen, spec_of


def test_sigma_learns_the_encoder_s_pick_and_an_idle_encoder_settles_on_code_0():
    encoded, predicted = tf.Variable([[0.0, 2.0, 1.0, 0.0]]), tf.Variable(tf.zeros([1, 4]))

    def descend(variable):
        with tf.GradientTape() as tape:
            loss = chance.code_losses(encoded, predicted, price=1.0)
        variable.assign_sub(tape.gradient(loss, variable))

    for variable, likeliest in [(predicted, 1), (encoded, 0)]:
        for _ in range(200):
            descend(variable)
        assert np.argmax(variable) == likeliest
    assert tf.nn.softmax(predicted)[0, 1] > 0.99
    assert tf.nn.softmax(encoded)[0].numpy().min() > 0.1  # The other codes are still drawn.


def test_a_draw_is_one_hot_and_follows_the_probabilities():
    logits = tf.math.log(tf.tile([[0.1, 0.6, 0.3]], [4000, 1]))
    codes = chance.draw_codes(logits, tf.constant([0, 1])).numpy()
    np.testing.assert_allclose(np.sort(codes), np.tile([0, 0, 1], (4000, 1)), atol=1e-6)
    np.testing.assert_allclose(codes.mean(0), [0.1, 0.6, 0.3], atol=0.025)


def test_the_drawn_tree_has_the_search_s_chance_nodes(tmp_path):
    policy = random_policy(spec_of(players=2), chance_codes=3, search="gumbel", num_simulations=10)
    legal, settings = np.ones(3, bool), SearchSettings(10, tf.constant([0, 0]))
    root, chosen = search_tree(policy, seen(1), legal)
    result, _ = policy.planner.plan(policy.model, seen(1), legal[None], settings)
    assert max(len(node.children) for node in root.children.values()) > 1
    for node in root.children.values():
        assert node.odds.sum() == pytest.approx(1)
        assert node.visits == result.visit_counts[0, node.action]
        assert node.q == pytest.approx(float(result.q_values[0, node.action]), rel=1e-3, abs=1e-3)
    assert model_plots.draw_tree(root, chosen, str, "", tmp_path / "tree.png").stat().st_size
