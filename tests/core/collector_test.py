"""Segments record what was played, and a restored collector plays on unchanged."""

import numpy as np
import pytest

from muzero_tf.agents.ppo.config import PpoConfig
from muzero_tf.core.acting.collector import Collector
from tests.core.counting_policy import CountingPolicy
from tests.envs.doubles import Clock, Scripted, Turn, batch_of, length_of


def make_collector(envs, steps=20, seed=0, policy=None):
    return Collector(
        policy or CountingPolicy(),
        envs,
        PpoConfig(segment_steps=steps),
        7,
        np.random.default_rng(seed),
    )


@pytest.fixture(scope="module")
def output():
    return make_collector(batch_of(Clock, 3)).collect({}, 0)


def test_ends_masks_and_memory_line_up_with_the_observations(output):
    segment = output.segment
    assert segment.observation[0].shape == (21, 3, 3)
    seed, time, total = np.moveaxis(segment.observation[0], -1, 0)
    last = (time + 1 == length_of(seed))[:-1]
    np.testing.assert_array_equal(segment.terminated, last & (seed[:-1] % 2 == 0))
    np.testing.assert_array_equal(segment.truncated, last & (seed[:-1] % 2 == 1))
    np.testing.assert_array_equal(time[1:], np.where(last, 0, time[:-1] + 1))
    np.testing.assert_array_equal(total[1:], np.where(last, 0, total[:-1] + segment.action))
    np.testing.assert_array_equal(segment.first, time[:-1] == 0)
    np.testing.assert_array_equal(segment.legal_actions, time[..., None] % 3 != np.arange(3))
    np.testing.assert_array_equal(segment.recorded["count"], time[:-1])
    assert segment.source == 7


def test_a_time_limit_keeps_the_true_last_observation(output):
    segment = output.segment
    expected = segment.observation[0][:-1][segment.truncated]
    assert len(expected) > 3
    expected[:, 1] += 1
    expected[:, 2] += segment.action[segment.truncated]
    np.testing.assert_array_equal(segment.final_observation[0], expected)
    np.testing.assert_array_equal(segment.final_legal_actions, expected[:, 1:2] % 3 != np.arange(3))


def test_scores_are_those_of_whole_episodes_across_segments():
    collector = make_collector(batch_of(Clock, 3), steps=2)
    scores = []
    for _ in range(10):
        segment, env_steps, episodes, metrics, *_ = collector.collect({}, 0)
        seeds = segment.observation[0][:-1, :, 0][segment.terminated | segment.truncated]
        assert (env_steps, episodes) == (6, len(seeds))
        np.testing.assert_array_equal(metrics["actor/return"], length_of(seeds))
        np.testing.assert_array_equal(metrics["actor/episode_length"], length_of(seeds))
        scores.extend(metrics["actor/return"])
    assert max(scores) == 5


def test_short_segments_join_into_a_long_one(output):
    collector = make_collector(batch_of(Clock, 3), steps=1)
    segments = [collector.collect({}, 0).segment for _ in range(20)]
    for name in ("first", "action", "reward", "terminated", "truncated", "final_legal_actions"):
        joined = np.concatenate([getattr(segment, name) for segment in segments])
        np.testing.assert_array_equal(joined, getattr(output.segment, name), name)


def test_every_episode_and_every_move_has_its_own_seed():
    envs, policy = batch_of(Clock, 3), CountingPolicy()
    output = make_collector(envs, policy=policy).collect({}, 0)
    seeds = [seed for copy in envs.environments for seed in copy.env.seeds]
    assert len(set(seeds)) == len(seeds) == 3 + output.episodes
    assert len({call["seed"] for call in policy.calls}) == 20


def test_the_policy_explores_with_the_given_weights_and_step_count():
    policy, weights = CountingPolicy(), {"w": np.ones(1)}
    make_collector(batch_of(Clock, 1), policy=policy).collect(weights, 123)
    assert policy.weights is weights
    assert {(call["explore"], call["env_steps"]) for call in policy.calls} == {(True, 123)}


def test_a_change_of_player_is_recorded_with_the_movers_reward():
    turns = [Turn(reward=r, info={"to_play": p}) for r, p in [(0, 0), (1, 1), (2, 1), (3, 0)]]
    segment = make_collector(batch_of(lambda: Scripted(*turns), 1), steps=3).collect({}, 0).segment
    assert segment.player_changed[:, 0].tolist() == [True, False, True]
    assert segment.reward[:, 0].tolist() == [1, 2, 3]


@pytest.mark.parametrize("env", [Clock, "CartPole-v1", "FrozenLake-v1"])
def test_a_restored_collector_plays_on_as_the_original_does(env):
    original, restored = (make_collector(batch_of(env, 3), seed=seed) for seed in (0, 1))
    original.collect({}, 0)
    restored.set_state(original.get_state())
    np.testing.assert_equal(restored.collect({}, 0), original.collect({}, 0))


def test_an_episode_that_cannot_be_restored_starts_afresh():
    original, restored = (make_collector(batch_of("CartPole-v1", 2), steps=3) for _ in range(2))
    original.collect({}, 0)
    state = original.get_state()
    state["episodes"]["seeds"][1] += 1
    restored.set_state(state)
    segment = restored.collect({}, 0).segment
    assert segment.first[0].tolist() == [False, True]
    assert segment.recorded["count"][0].tolist() == [3, 0]


def test_another_number_of_environments_starts_afresh(caplog):
    caplog.set_level("INFO")
    original, restored = (make_collector(batch_of(Clock, size)) for size in (2, 3))
    original.collect({}, 0)
    restored.set_state(original.get_state())
    assert restored.collect({}, 0).segment.first[0].all()
    assert "number of environments has changed" in caplog.text
