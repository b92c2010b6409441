"""Targets, read from replay, against a loop over each episode."""

from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import assume, given, strategies

from muzero_tf.replay.buffer import Sample
from tests.agents.muzero.tiny import tiny_agent
from tests.replay.recorded_play import Play, filled_buffers, make_buffer, seeded, stored_states

DISCOUNT = 0.9


def networks_valuing(value_of):
    def initial_inference(history):
        return SimpleNamespace(value=value_of(history.frames[0][:, -1, 0]))

    return SimpleNamespace(initial_inference=initial_inference)


def gather(buffer, ids, **settings):
    sample = Sample(np.array(ids), np.arange(len(ids), dtype=np.float32))
    targets = tiny_agent(discount=DISCOUNT, **settings).targets
    return targets.read_batch(buffer, sample, np.random.default_rng(0))


def value_targets(model, batch):
    return tiny_agent().targets.with_values(model, batch).values


def targets_of(batch, value_of):
    tensors = tf.nest.map_structure(tf.constant, batch)
    return value_targets(networks_valuing(value_of), tensors).numpy()


def naive_return(states, steps, n):
    """The n-step return when each state is worth its own number."""
    if n == 0 or not steps:
        return states[0]
    step = steps[0]
    if step.terminated:
        return step.reward
    discount = -DISCOUNT if step.player_changed else DISCOUNT
    return step.reward + discount * naive_return(states[1:], steps[1:], n - 1)


@seeded
@given(filled_buffers(), *(strategies.integers(*span) for span in [(1, 4), (1, 6), (0, 2)]))
def test_targets_match_a_loop_over_the_episode(filled, unroll, n, history):
    play, buffer = filled
    roots = {row: state for row, state in stored_states(buffer).items() if play.future(state)[1]}
    assume(roots)
    batch = gather(buffer, list(roots), unroll_steps=unroll, td_steps=n, history=history)
    values = targets_of(batch, lambda state: state)
    assert batch.history.frames[0][:, -1, 0].tolist() == list(roots.values())
    assert batch.weights.tolist() == list(range(len(roots)))

    for row, root in enumerate(roots.values()):
        states, steps = play.future(root)
        for k in range(unroll + 1):
            real = k < len(steps)
            known = real or steps[-1].terminated
            assert (batch.in_episode[row, k], batch.value_mask[row, k]) == (real, known)
            if real:
                expected = naive_return(states[k:], steps[k:], n)
                assert values[row, k] == pytest.approx(expected, abs=1e-4)
                assert batch.rewards[row, k] == steps[k].reward
                assert batch.policies[row, k].tolist() == steps[k].policy.tolist()
                assert k == unroll or batch.actions[row, k] == steps[k].action
            elif known:
                assert values[row, k] == batch.rewards[row, k] == 0


@pytest.mark.parametrize(
    ("end", "values", "known"),
    [
        ("terminated", [1.9, 1, 0, 0], [True, True, True, True]),
        ("truncated", [1.9 + 0.81 * 30, 1 + 0.9 * 30], [True, True, False, False]),
        (None, [1 + 0.9 * 20], [True, False, False, False]),
    ],
)
def test_an_episode_of_two_rewards(end, values, known):
    segment = Play(sizes=[1], terminate=0, truncate=0).segment(2)
    segment.reward[:], segment.player_changed[:] = 1, False
    if end:
        getattr(segment, end)[1] = True
    if end == "truncated":
        last = (segment.observation[0][2],)
        segment = segment._replace(
            final_observation=last, final_legal_actions=segment.legal_actions[2]
        )
    buffer = make_buffer(8)
    buffer.add(segment)
    batch = gather(buffer, [0], unroll_steps=3, td_steps=5)
    assert batch.value_mask[0].tolist() == known
    targets = targets_of(batch, lambda state: 10 * state)  # The states are numbered 1, 2, 3.
    np.testing.assert_allclose(targets[batch.value_mask], values, rtol=1e-6)


def test_actions_past_termination_are_random():
    buffer = make_buffer(8)
    buffer.add(Play(sizes=[1], terminate=1, truncate=0).segment(1))
    actions = gather(buffer, [0] * 1500, unroll_steps=3).actions
    assert len(set(actions[:, 0])) == 1
    np.testing.assert_allclose(np.bincount(actions[:, 1:].ravel()) / 3000, [1 / 3] * 3, atol=0.04)


def test_no_gradient_flows_through_the_bootstrap_value():
    buffer = make_buffer(8)
    buffer.add(Play(sizes=[1], terminate=0, truncate=0).segment(4))
    batch, weight = tf.nest.map_structure(tf.constant, gather(buffer, [0])), tf.Variable(1.0)
    with tf.GradientTape() as tape:
        values = value_targets(networks_valuing(lambda state: weight * state), batch)
    assert tape.gradient(values, weight) is None


@seeded
@given(filled_buffers(), strategies.integers(1, 4), strategies.integers(1, 6))
def test_a_shared_bootstrap_lengthens_the_earlier_windows(filled, unroll, n):
    play, buffer = filled
    roots = {row: state for row, state in stored_states(buffer).items() if play.future(state)[1]}
    assume(roots)
    settings = dict(unroll_steps=unroll, td_steps=n, shared_bootstrap=True, reconstruction_weight=1)
    batch = gather(buffer, list(roots), **settings)
    values = targets_of(batch, lambda state: state)
    for row, root in enumerate(roots.values()):
        states, steps = play.future(root)
        for k in range(min(unroll + 1, len(steps))):
            expected = naive_return(states[k:], steps[k:], unroll + n - k)
            assert values[row, k] == pytest.approx(expected, abs=1e-4)
            assert batch.observations.frames[0][row, k, -1, 0] == states[k]
