"""Live episodes are scored, and can be played again from their seeds and actions."""

import numpy as np
import pytest

from muzero_tf.envs.vector import episodes as episodes_module
from muzero_tf.envs.vector.episodes import Episodes
from tests.envs.doubles import Clock, Scripted, Turn, batch_of


def uneven_cartpoles():
    """Three episodes, of 5, 2 and 0 steps so far."""
    episodes = Episodes(batch_of("CartPole-v1", 3), [1, 2, 3])
    for step in range(5):
        episodes.step(np.array([step % 2, 1, 0]))
        if step == 2:
            episodes.restart(np.array([1]), [4])
    episodes.restart(np.array([2]), [5])
    return episodes


def test_scores_and_lengths_count_from_each_restart():
    episodes = uneven_cartpoles()
    episodes.step(np.array([0]), rows=np.array([1]))
    assert episodes.lengths.tolist() == episodes.returns.tolist() == [5, 3, 0]


def test_a_games_score_is_that_of_player_zero():
    turns = [Turn(reward=r, info={"to_play": p}) for r, p in [(0, 0), (1, 1), (10, 1), (100, 0)]]
    episodes = Episodes(batch_of(lambda: Scripted(*turns), 1), [0])
    for _ in range(3):
        episodes.step(np.array([0]))
    assert episodes.returns.tolist() == [1 - 10 - 100]


def test_replay_brings_back_the_environments_hidden_state(caplog):
    original, restored = uneven_cartpoles(), Episodes(batch_of("CartPole-v1", 3), [7, 8, 9])
    assert restored.replay(original.get_state()).tolist() == []
    np.testing.assert_equal(restored.step(np.ones(3, int)), original.step(np.ones(3, int)))
    np.testing.assert_equal(restored.get_state(), original.get_state())
    assert restored.returns.tolist() == [6, 3, 1]
    assert not caplog.records


@pytest.mark.parametrize(
    ("key", "index", "value"),
    [
        pytest.param("seeds", 1, 14, id="another observation"),
        pytest.param("seeds", 1, 10, id="an earlier end"),
        pytest.param("actions", (1, 1), 1, id="an illegal action"),
    ],
)
def test_an_episode_that_does_not_repeat_is_reported(caplog, key, index, value):
    original = Episodes(batch_of(Clock, 2), [4, 9])
    for action in (1, 2, 0):
        original.step(np.full(2, action))
    saved = original.get_state()
    saved[key][index] = value
    restored = Episodes(batch_of(Clock, 2), [0, 0])
    assert restored.replay(saved).tolist() == [1]
    assert restored.state.observation[0][0].tolist() == [4, 3, 3]
    assert "1 of 2 live episodes did not repeat" in caplog.text


@pytest.mark.parametrize(("limit", "lost"), [(4, [0]), (5, [])])
def test_an_episode_longer_than_the_record_is_given_up(caplog, monkeypatch, limit, lost):
    monkeypatch.setattr(episodes_module, "MAX_REPLAYED_STEPS", limit)
    restored = Episodes(batch_of("CartPole-v1", 3), [7, 8, 9])
    assert restored.replay(uneven_cartpoles().get_state()).tolist() == lost
    assert ("1 of 3 live episodes were longer than" in caplog.text) == bool(lost)
