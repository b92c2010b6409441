"""Atari and MinAtar, on the real emulators."""

import numpy as np
import pytest

import muzero_tf
from muzero_tf.agents import registry
from muzero_tf.envs import source
from muzero_tf.envs.adapters.atari import UNSEEDED, Game
from muzero_tf.envs.discovery import discover_spec
from muzero_tf.envs.vector.batch import AtariBatch
from muzero_tf.envs.vector.batching import make_batch
from muzero_tf.envs.vector.episodes import Episodes
from muzero_tf.training.setup.request import read_config
from muzero_tf.training.setup.settings import Settings


def batch_of(name, size):
    found = source.find(name)
    return make_batch(found, discover_spec(found), size)


@pytest.mark.parametrize(
    ("name", "game"),
    [
        ("atari/pong", Game("pong", 84, 0.0)),
        ("atari/pong(size=42, sticky=0.1)", Game("pong", 42, 0.1)),
        ("ALE/MontezumaRevenge-v5", Game("montezuma_revenge", 84, 0.25)),
    ],
)
def test_a_game_is_named_with_its_settings(name, game):
    assert Game.named(name) == game


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("atari/Pongg", "Did you mean atari/pong"),
        ("atari/pong(colour=1)", "write atari/pong"),
        ("atari/pong(sticky=2)", "sticky from 0 to 1"),
    ],
)
def test_a_wrong_name_is_explained(name, message):
    with pytest.raises(muzero_tf.UserError, match=message):
        Game.named(name)


def test_the_native_batch_shows_what_one_environment_does_and_does_not_clip_scores():
    envs, single = batch_of("atari/ms_pacman", 2), muzero_tf.make_env("atari/ms_pacman")
    assert isinstance(envs, AtariBatch)
    frames = envs.reset([0, 1], [3, 7]).observation[0]
    np.testing.assert_array_equal(frames[1], single.reset(seed=7)[0])
    rewards = []
    for _ in range(100):
        step, (frame, reward, *_) = envs.step([0, 1], [0, 3]), single.step(3)
        np.testing.assert_array_equal(step.observation[0][1], frame)
        assert step.reward[1] == reward
        rewards.append(reward)
    assert (frame.shape, frame.dtype, max(rewards)) == ((1, 84, 84), np.uint8, 10)


@pytest.mark.parametrize("name", ["ALE/Pong-v5", "MinAtar/Freeway-v1"])
def test_live_episodes_of_unequal_length_repeat_despite_sticky_actions(name):
    rng = np.random.default_rng(0)
    episodes = Episodes(batch_of(name, 2), [1, 2])
    for step in range(60):
        episodes.step(rng.integers(3, size=2))
        if step == 20:
            episodes.restart(np.array([1]), [5])
    again = Episodes(batch_of(name, 2), [8, 9])
    assert not len(again.replay(episodes.get_state()))
    assert again.lengths.tolist() == [60, 39]


def test_atari_s_episodes_follow_from_one_seed_and_repeat_all_the_same(monkeypatch):
    rng, seeds = np.random.default_rng(0), []
    episodes = Episodes(envs := batch_of("ALE/Breakout-v5", 1), [1])
    reset = envs.reset
    monkeypatch.setattr(envs, "reset", lambda rows, x: seeds.extend(x) or reset(rows, x))
    while len(seeds) < 2 or episodes.lengths[0] < 30:
        if episodes.step(rng.integers(4, size=1)).terminated[0]:
            episodes.restart(np.array([0]), [5], may_follow=True)
    again = Episodes(batch_of("ALE/Breakout-v5", 1), [8])
    assert seeds == [UNSEEDED] * 2 and not len(again.replay(episodes.get_state()))
    assert again.lengths.tolist() == [30]


def test_atari_s_replay_takes_under_8_kb_a_step():
    given = read_config("atari")
    spec = discover_spec(source.find(given["env"]))
    config = Settings.for_new_run(given | {"agent": "muzero"}, spec).agent
    assert (
        84 * 84 < registry.make_agent(config, spec).replay_bytes() / config.replay_capacity < 8000
    )
