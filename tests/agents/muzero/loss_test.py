"""The loss and its gradient scaling, in literal numbers."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf

from muzero_tf import ops
from muzero_tf.agents.muzero.learner import MuZeroLearner
from muzero_tf.agents.muzero.loss import sum_over_unroll, unroll
from muzero_tf.agents.muzero.targets import Batch
from muzero_tf.core.acting.history import History
from tests.agents.muzero.tiny import tiny_agent

K = 4
LN2 = math.log(2)
HIGH = 100.0  # Beyond the supports, so its target is (0, 1).


class ScalarNetworks:
    """The state is one number: the observation, plus `shifts[0]`, plus `shifts[k]` at step k.

    So the gradient of `shifts[k]` is all that reaches state k. The logits of the heads named in
    `reading` are (state, 0), and those of the others are (0, 0).
    """

    value_support = reward_support = ops.Support(-1, 1, 2)

    def __init__(self, *reading):
        self.shifts = tf.Variable(tf.zeros(K + 1))
        self._reading, self.heads = reading, {}

    def standardize(self, history):
        return history

    def reward_unit(self):
        return tf.ones(())

    def training_state(self, history, seed):
        return history.frames[0][:, -1] + self.shifts[0]

    def dynamics(self, state, action):
        return state + tf.gather(self.shifts, action + 1)[:, None]

    def prediction_logits(self, state):
        return self._logits("policy", state), self._logits("value", state)

    def outcome_logits(self, state):
        return self.reward_logits(state), None

    def reward_logits(self, state):
        return self._logits("reward", state)

    def _logits(self, head, state):
        return state * tf.constant([float(head in self._reading), 0.0])


def batch_of(observations=(0.0,), weights=(1.0,), real=K + 1, known=K + 1):
    """Positions whose every target is (0, 1), with `real` real and `known` known states."""
    size = len(observations)
    history = History((tf.reshape(observations, [size, 1, 1]),), tf.zeros((size, 0), tf.int32))
    return Batch(
        history=history,
        bootstrap=None,
        actions=tf.stack([tf.range(K)] * size),
        rewards=tf.fill((size, K + 1), HIGH),
        discounts=None,
        policies=tf.one_hot(tf.ones((size, K + 1), tf.int32), 2),
        in_episode=tf.sequence_mask([real] * size, K + 1),
        value_mask=tf.sequence_mask([known] * size, K + 1),
        weights=tf.constant(weights),
        seeds=tf.zeros((size, 2), tf.int32),
        legal=None,
    )


def differentiate(networks, batch, value_weight=1.0, values=None, **flags):
    """The learner's loss on `batch`, with the given value targets."""
    values = tf.fill(batch.value_mask.shape, HIGH) if values is None else values
    loss = tiny_agent(value_loss_weight=value_weight, **flags).loss
    targets = SimpleNamespace(with_values=lambda _, batch: batch._replace(values=values))
    learner = SimpleNamespace(_targets=targets, _loss=loss, online=networks, target=networks)
    with tf.GradientTape() as tape:
        loss, (errors, record) = MuZeroLearner.batch_loss(learner, batch, None)
    details = SimpleNamespace(terms=record.terms | record.totals, errors=errors)
    return float(loss), details, tf.convert_to_tensor(tape.gradient(loss, networks.shifts))


def test_unroll_halves_the_gradient_between_dynamics_steps_only():
    root, model = tf.Variable([[1.0]]), ScalarNetworks()
    model.training_state = lambda *_: root
    model.dynamics = lambda state, action: 3 * state + action
    with tf.GradientTape(persistent=True) as tape:
        batch = batch_of()._replace(actions=tf.constant([[1.0, 2, 3]]))
        states = unroll(model, model, batch).states
    assert [float(state[0, 0]) for state in states] == [1, 4, 14, 45]
    assert [float(tape.gradient(state, root)[0, 0]) for state in states[1:]] == [3, 4.5, 6.75]


def test_the_sum_is_whole_and_unrolled_gradients_are_scaled_by_one_over_k():
    losses = tf.Variable([[1.0, 2.0, 3.0, 4.0, 5.0]])
    with tf.GradientTape() as tape:
        total = sum_over_unroll(losses)
    np.testing.assert_array_equal(total, [15])
    np.testing.assert_array_equal(tape.gradient(total, losses), [[1, 0.25, 0.25, 0.25, 0.25]])


@pytest.mark.parametrize(
    ("head", "root"), [("policy", 0.734375), ("value", 0.734375), ("reward", 0.234375)]
)
def test_the_loss_applies_both_scalings_to_each_head(head, root):
    # A head's gradient is 0.5, so an unrolled state gets 0.5 / K, plus half of the next one's.
    _, _, gradient = differentiate(ScalarNetworks(head), batch_of())
    np.testing.assert_allclose(gradient, [root, 0.234375, 0.21875, 0.1875, 0.125], rtol=1e-6)


@pytest.mark.parametrize("head", ["policy", "value", "reward"])
def test_each_term_reads_its_own_head_at_every_step(head):
    _, details, _ = differentiate(ScalarNetworks(head), batch_of([math.log(3)]))
    for name, steps in {"policy": K + 1, "value": K + 1, "reward": K}.items():
        expected = steps * math.log(4 if name == head else 2)
        np.testing.assert_allclose(details.terms[name], [expected], rtol=1e-6, err_msg=name)


@pytest.mark.parametrize(
    ("real", "known", "counts"),
    [
        pytest.param(2, K + 1, {"policy": 2, "value": 5, "reward": 4}, id="termination"),
        pytest.param(2, 2, {"policy": 2, "value": 2, "reward": 2}, id="time limit"),
    ],
)
def test_steps_past_an_end_are_masked(real, known, counts):
    _, details, _ = differentiate(ScalarNetworks(), batch_of(real=real, known=known))
    assert {name: float(details.terms[name][0]) / LN2 for name in counts} == pytest.approx(counts)


def test_the_reward_of_step_k_is_predicted_from_the_state_after_it():
    networks = ScalarNetworks("reward")
    networks.shifts.assign([0, 30, -60, 60, -60])  # Low, high, low and high from state 1 on.
    batch = batch_of()._replace(rewards=HIGH * tf.constant([[-1.0, 1, -1, 1, -1]]))
    _, details, _ = differentiate(networks, batch)
    np.testing.assert_allclose(details.terms["reward"], [0], atol=1e-6)


def test_the_value_coefficient_and_each_importance_weight_apply():
    batch = batch_of([0.0, math.log(3)], weights=[0.5, 1.5])
    loss, details, _ = differentiate(ScalarNetworks("value"), batch, value_weight=0.2)
    np.testing.assert_allclose(details.terms["total"] / LN2, [10, 11], rtol=1e-6)
    np.testing.assert_allclose(details.terms["weighted"] / LN2, [5, 16.5], rtol=1e-6)
    assert loss / LN2 == pytest.approx(10.75)


def test_the_error_is_the_roots_prediction_minus_its_target_in_reward_units():
    networks = ScalarNetworks("value")
    networks.shifts.assign([0, 60, 0, 0, 0])
    values = tf.constant([[2.0, 9, 9, 9, 9], [1.0, 9, 9, 9, 9]])
    _, details, _ = differentiate(networks, batch_of([0.0, -30.0], [1.0, 1.0]), values=values)
    np.testing.assert_allclose(details.errors, [0 - 2, 2.9880567 - 1], rtol=1e-5)


def test_reconstruction_pairs_each_real_state_with_its_own_observation():
    networks = ScalarNetworks()
    networks.heads["reconstruction"] = decoder = lambda state: state
    decoder.target = lambda seen: seen[0]
    seen = tf.constant([[1.0, 2, 3, 50, 50], [10, 10, 14, 50, 50]])[..., None]
    batch = batch_of([1.0, 10.0], [1.0, 1.0], real=3)._replace(
        observations=History((seen[:, :, None],), ())
    )
    plain, _, _ = differentiate(networks, batch)
    loss, details, _ = differentiate(networks, batch, reconstruction_weight=0.1)
    np.testing.assert_allclose(details.terms["reconstruction"], [0 + 1 + 4, 0 + 0 + 16])
    assert float(loss - plain) == pytest.approx(0.1 * 10.5, abs=1e-5)


def test_consistency_is_one_less_the_cosine_at_real_unrolled_states():
    networks = ScalarNetworks()
    networks.heads["consistency"] = head = lambda state: state * tf.constant([1.0, 0.0])
    projections = tf.constant([[[5.0, 0.0], [0.0, 2.0], [-1.0, 0.0], [-1.0, 0.0]]])
    head.project = lambda _: projections[0]
    seen = History((tf.zeros((1, K + 1, 1, 1)),), tf.zeros((1, K + 1, 0)))
    batch = batch_of(observations=(3.0,), real=K)._replace(observations=seen)
    plain, _, _ = differentiate(networks, batch)
    loss, details, _ = differentiate(networks, batch, consistency_weight=2.0)
    assert float(details.terms["consistency"][0]) == pytest.approx(0 + 1 + 2)
    assert float(loss - plain) == pytest.approx(6)
