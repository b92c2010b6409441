"""Settings that depend on each other, or on the environment."""

import numpy as np
import pytest
from gymnasium import spaces

from muzero_tf.agents.muzero.variants.config import MuZeroConfig
from muzero_tf.errors import UserError
from muzero_tf.training.setup.settings import Settings
from tests.agents.muzero.tiny import VECTOR, spec_of, tiny_agent

IMAGE = spaces.Box(0, 255, (8, 8, 3), np.uint8)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"q_min": 1, "q_max": 1}, "--q_min must be below --q_max"),
        ({"num_envs": 4, "segment_steps": 5, "replay_capacity": 39}, "must be at least 40"),
        ({"priority_floor": 0}, "--priority_floor must be above 0"),
        ({"discount": 1.1}, "--discount must be at most 1"),
    ],
)
def test_settings_that_cannot_work_are_refused(values, message):
    with pytest.raises(UserError, match=message):
        MuZeroConfig(**values)


@pytest.mark.parametrize(
    ("space", "given", "name", "expected"),
    [
        (VECTOR, {}, "network", "mlp"),
        (IMAGE, {}, "network", "conv"),
        (spaces.Dict(image=IMAGE, vector=VECTOR), {}, "network", "conv"),
        (IMAGE, {"network": "mlp"}, "network", "mlp"),
        (VECTOR, {"max_env_steps": 123}, "schedule_steps", 123),
    ],
)
def test_defaults_suit_the_environment(space, given, name, expected):
    config = Settings.for_new_run(given | {"agent": "muzero"}, spec_of(space)).agent
    assert getattr(config, name) == expected


def test_a_residual_network_needs_an_image():
    with pytest.raises(UserError, match="Use --network=mlp"):
        tiny_agent(spec_of(VECTOR), network="residual")


def test_history_is_refused_in_a_game():
    with pytest.raises(UserError, match="only its own turns"):
        tiny_agent(spec_of(players=2), history=1)


def test_the_memory_estimate_counts_each_frame_once_as_bytes():
    spec = spec_of(spaces.Box(0, 255, (84, 84), np.uint8))
    agent = tiny_agent(spec, history=3, replay_capacity=1000)
    assert 1000 * 84 * 84 < agent.replay_bytes() < 1000 * (84 * 84 + 200)
