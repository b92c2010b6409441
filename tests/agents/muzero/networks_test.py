"""The networks, on vectors, large images and Dict observations, with and without history."""

import numpy as np
import pytest
import tensorflow as tf
from gymnasium import spaces

from muzero_tf.core.acting.history import History
from muzero_tf.networks.weights import VariableSet
from tests.agents.muzero.tiny import VECTOR, random_weights, spec_of, tiny_agent

MIXED = spaces.Dict(
    camera=spaces.Box(0, 255, (3, 40, 30), np.uint8),
    depth=spaces.Box(0, 1, (40, 30)),
    parts=spaces.Tuple([spaces.Discrete(50, start=1), spaces.MultiBinary(16), VECTOR]),
)
FORMS = {
    "vector": (VECTOR, {}, (8,)),
    "dict, mlp": (MIXED, {"history": 2}, (8,)),
    "large image": (spaces.Box(0, 255, (96, 96, 3), np.uint8), {"network": "residual"}, (6, 6, 8)),
    "dict, residual": (MIXED, {"network": "residual", "history": 2, "num_blocks": 2}, (5, 4, 8)),
}


def make_networks(space=VECTOR, seed=0, **settings):
    return tiny_agent(spec_of(space), **settings).make_model(np.random.default_rng(seed))


def randomized(networks):
    VariableSet(networks.variables).write(random_weights(networks))
    return networks


def sample_frames(space, history, seed=0):
    """`[2, history + 1, ...]` per leaf."""
    space.seed(seed)
    observations = [spec_of(space).encode(space.sample()) for _ in range(2 * (history + 1))]
    leaves = map(np.array, zip(*observations, strict=True))
    return [leaf.reshape(2, history + 1, *leaf.shape[1:]) for leaf in leaves]


def infer(networks, frames, actions):
    history = History(tuple(map(tf.constant, frames)), tf.constant([actions] * 2, tf.int32))
    return networks.initial_inference(history)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_unrolls_and_every_weight_can_learn(form):
    space, settings, state_shape = FORMS[form]
    settings = settings | {"head_size": 32}  # Wide enough that some units are always active.
    networks, history = randomized(make_networks(space, **settings)), settings.get("history", 0)
    with tf.GradientTape() as tape:
        root = infer(networks, sample_frames(space, history), [1] * history)
        step = networks.recurrent_inference(root.state, tf.constant([0, 2]))
        outputs = step.reward + step.value + step.prior_logits[:, 0]
    for inference in (root, step):
        assert inference.state.shape == (2, *state_shape)
        assert (inference.prior_logits.shape, inference.value.shape) == ((2, 3), (2,))
        np.testing.assert_allclose(np.mean(inference.state, axis=-1), 0, atol=1e-5)
        np.testing.assert_allclose(np.std(inference.state, axis=-1), 1, atol=0.05)
    assert step.reward.shape == step.discount.shape == (2,)
    np.testing.assert_allclose(step.discount, networks.discount)
    gradients = tape.gradient(outputs, networks.variables)
    pairs = zip(networks.variables, gradients, strict=True)
    assert [variable.path for variable, gradient in pairs if not np.any(gradient)] == []


@pytest.mark.parametrize("network", ["mlp", "residual"])
def test_the_state_depends_on_all_that_was_seen_and_on_no_padding(network):
    networks = randomized(make_networks(MIXED, network=network, history=2))
    frames, others = sample_frames(MIXED, 2), sample_frames(MIXED, 2, seed=1)
    state = infer(networks, frames, [-1, 0]).state
    for leaf in range(len(frames)):
        for age, matters in enumerate([False, True, True]):
            changed = [array.copy() for array in frames]
            changed[leaf][:, age] = others[leaf][:, age]
            assert np.any(infer(networks, changed, [-1, 0]).state != state) == matters, (leaf, age)
    assert np.any(infer(networks, frames, [-1, 1]).state != state)

    first, second = (networks.recurrent_inference(state, tf.fill([2], a)).state for a in (0, 1))
    assert np.any(first != second)


def test_first_predictions_are_uniform_and_zero():
    networks = make_networks()
    root = infer(networks, sample_frames(VECTOR, 0), [])
    step = networks.recurrent_inference(root.state, tf.constant([0, 1]))
    for prediction in (root.value, root.prior_logits, step.value, step.reward):
        np.testing.assert_allclose(prediction, 0, atol=1e-5)


def test_the_seed_decides_the_initial_weights():
    first, same, other = (
        VariableSet(make_networks(MIXED, seed, network="residual").variables).read()
        for seed in (0, 0, 1)
    )
    np.testing.assert_equal(first, same)
    drawn = [path for path, value in first.items() if value.any()]
    assert drawn
    assert [path for path in drawn if np.array_equal(first[path], other[path])] == []


@pytest.mark.parametrize("network", ["mlp", "residual"])
def test_mixed_precision_keeps_weights_and_predictions_in_float32(network):
    networks = make_networks(MIXED, network=network, history=1, mixed_precision=True)
    root = infer(networks, sample_frames(MIXED, 1), [0])
    step = networks.recurrent_inference(root.state, tf.constant([0, 1]))
    assert [x.dtype for x in root[:3]] == [tf.bfloat16] + [tf.float32] * 2
    assert [x.dtype for x in step] == [tf.bfloat16] + [tf.float32] * 4
    assert {variable.dtype for variable in networks.variables} == {"float32"}


def test_a_jackpot_fits_on_the_support_once_it_has_come_twice():
    networks = make_networks(normalize_rewards=True, warmup_steps=0)
    support, rewards = networks.reward_support, np.float32([-0.001] * 99 + [100])
    for fits in (False, True):
        networks.scales.reward_unit.update(rewards)
        assert (support.decode(support.encode(tf.constant(100.0))) > 99.9) == fits
