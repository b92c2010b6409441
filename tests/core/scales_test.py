"""Statistics that outliers do not upset."""

from types import SimpleNamespace

import numpy as np
import pytest
from gymnasium import spaces

from muzero_tf.core.acting.history import History
from muzero_tf.core.learning.scales import Scales
from muzero_tf.envs import features
from tests.agents.muzero.tiny import spec_of

SPEC = spec_of(spaces.Box(-np.inf, np.inf, (3,)))


def show(scales, observations=None, rewards=None):
    observations = np.zeros((64, 3)) if observations is None else observations
    rewards = np.ones(64) if rewards is None else rewards
    seen = np.concatenate([observations, observations[:1]])[:, None]
    dtype = np.uint8 if seen.dtype == np.uint8 else np.float32
    scales.observe(SimpleNamespace(observation=(seen.astype(dtype),), reward=np.float32(rewards)))


def standardized(scales, observations):
    return scales.standardize(History((observations,), ())).frames[0].numpy()


@pytest.mark.parametrize("spiked", [0, 5])
def test_a_wild_reading_is_named_and_left_out(spiked, caplog):
    scales, rng = Scales(SPEC, None, observations=True), np.random.default_rng(0)
    batches = rng.normal(size=(10, 64, 3)) * [1e-6, 1, 1e6] + [0, 5000, 0]
    clean = np.float32(batches.reshape(-1, 3))
    batches[spiked, 7, 1] = 1e9
    for batch in batches:
        show(scales, batch)
    z = standardized(scales, clean)
    np.testing.assert_allclose([z.mean(0), z.std(0)], [[0] * 3, [1] * 3], atol=0.02)
    assert np.abs(standardized(scales, np.float32(batches[spiked]))).max() < 30
    (message,) = caplog.messages
    assert "observation was 1e+09" in message


def test_a_constant_observation_is_not_turned_into_zeros():
    scales = Scales(SPEC, None, observations=True)
    show(scales, np.full((64, 3), 7.0))
    assert standardized(scales, np.full((1, 3), 7, np.float32)).all()


def test_a_stack_of_faint_pictures_gets_contrast():
    spec = spec_of(spaces.Box(0, 255, (2, 8, 8, 3), np.uint8))
    scales = Scales(spec, spec.grid, observations=True)
    pictures = np.random.default_rng(0).integers(3, size=(64, 2, 8, 8, 3), dtype=np.uint8)
    show(scales, pictures)
    planes = features.as_planes(spec.leaves[0], standardized(scales, pictures)).numpy()
    assert planes.shape == (64, 8, 8, 6) and planes.std() == pytest.approx(1, abs=0.01)


def test_the_unit_ignores_huge_rewards_and_then_stays(caplog):
    scales = Scales(SPEC, None, observations=False, warmup=100)
    for _ in range(3):
        show(scales, rewards=np.zeros(64))
    show(scales, rewards=np.resize([0, 0.5, -1e4, 0], 64))
    assert (scales.reward_unit.size.numpy(), caplog.messages) == (0.5, [])
    for _ in range(9):
        show(scales, rewards=np.full(64, 1e9))
    assert scales.reward_unit.size.numpy() == 0.5
    (message,) = caplog.messages
    assert "A reward was 1e+09" in message
