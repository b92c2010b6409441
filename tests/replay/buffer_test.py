"""Replay against its naive twin."""

import numpy as np
import pytest
from hypothesis import given, strategies

from tests.replay.recorded_play import (
    Play,
    copy_table,
    filled_buffers,
    legal_actions_of,
    make_buffer,
    seeded,
    states_in,
    stored_states,
)


def four_steps(**options):
    """A buffer whose rows 0 to 3 can all be drawn."""
    buffer = make_buffer(6, **options)
    buffer.add(Play(sizes=[1], terminate=1, truncate=0).segment(4))
    return buffer


def drawn_ids(buffer):
    return set(buffer.sample(512, np.random.default_rng(0)).ids.tolist())


def assert_paths_match(play, buffer, length):
    stored = stored_states(buffer)
    paths = buffer.follow(np.array(list(stored)), length)
    visited = states_in(buffer, paths.slots)
    for row, state in enumerate(stored.values()):
        states, steps = play.future(state)
        terminates = bool(steps) and steps[-1].terminated
        assert visited[:, row].tolist() == (states + states[-1:] * length)[: length + 1]
        assert paths.real[:, row].tolist() == [k < len(steps) for k in range(length)]
        absorbed = [terminates and k >= len(steps) for k in range(length)]
        assert paths.absorbed[:, row].tolist() == absorbed


@seeded
@given(filled_buffers())
def test_each_state_is_stored_once_with_its_step(filled):
    play, buffer = filled
    states = list(stored_states(buffer).values())
    assert len(set(states)) == len(states) == min(len(play.delivered), buffer.table.capacity)
    rows = buffer.table.read(buffer.table.start, buffer.table.stop)
    np.testing.assert_array_equal(rows["legal_actions"], legal_actions_of(states))
    for row, state in enumerate(states):
        for step in play.future(state)[1][:1]:
            for name in ("action", "reward", "terminated", "player_changed", "policy"):
                np.testing.assert_array_equal(rows[name][row], getattr(step, name), name)


@seeded
@given(filled_buffers(), strategies.integers(1, 8))
def test_paths_stay_within_their_episode(filled, length):
    assert_paths_match(*filled, length)


@seeded
@given(filled_buffers(), strategies.integers(1, 4))
def test_history_stops_at_the_episodes_start_and_at_overwritten_rows(filled, history):
    play, buffer = filled
    stored = stored_states(buffer)
    (frames,), actions = buffer.observe(np.array(list(stored)) % buffer.table.capacity, history)
    for row, state in enumerate(stored.values()):
        past = [(s, action) for s, action in play.past(state) if s in stored.values()][-history:]
        missing = history - len(past)
        assert actions[row].tolist() == [-1] * missing + [action for _, action in past]
        assert frames[row, missing:, 0].tolist() == [s for s, _ in past] + [state]


@seeded
@given(filled_buffers())
def test_exactly_the_steps_with_a_known_outcome_are_drawn(filled):
    play, buffer = filled
    expected = {row for row, state in stored_states(buffer).items() if play.future(state)[1]}
    assert buffer.can_sample == bool(expected)
    if expected:
        assert drawn_ids(buffer) == expected


def test_a_step_waits_for_its_successor_from_the_same_source():
    play, buffer = Play(sizes=[1, 1], terminate=0, truncate=0), make_buffer(8)
    for source in (0, 1):
        buffer.add(play.segment(1, source))
        assert not buffer.can_sample
    buffer.add(play.segment(1, source=1))
    assert drawn_ids(buffer) == {1}


def test_a_source_may_come_back_with_another_number_of_environments():
    buffer = make_buffer(16)
    for size in (2, 3):
        buffer.add(Play(sizes=[size], terminate=0, truncate=0).segment(2))
    assert drawn_ids(buffer) == {0, 1, 4, 5, 6}


@seeded
@given(
    errors=strategies.lists(strategies.floats(-5, 5), min_size=4, max_size=4),
    alpha=strategies.sampled_from([0.5, 0.0, 1.0]),
    beta=strategies.sampled_from([0.4, 0.0, 1.0]),
)
def test_frequencies_and_weights_follow_the_priorities(errors, alpha, beta):
    buffer = four_steps(alpha=alpha, beta=beta, priority_floor=0.1)
    buffer.update_priorities(np.arange(4), np.array(errors))
    powers = np.array([max(abs(error), 0.1) ** alpha for error in errors])
    chances = powers / powers.sum()
    ids, weights, _ = buffer.sample(20_000, np.random.default_rng(0))
    np.testing.assert_allclose(np.bincount(ids, minlength=4) / len(ids), chances, atol=0.01)
    expected = chances[ids] ** -beta
    np.testing.assert_allclose(weights, expected / expected.mean(), rtol=1e-5)


def test_batches_of_one_follow_the_priorities_too():
    buffer, rng = four_steps(), np.random.default_rng(0)
    buffer.update_priorities(np.arange(4), np.array([1.0, 2.0, 3.0, 4.0]))
    ids = [buffer.sample(1, rng).ids[0] for _ in range(2000)]
    np.testing.assert_allclose(np.bincount(ids) / 2000, [0.1, 0.2, 0.3, 0.4], atol=0.04)


def test_an_error_of_zero_leaves_a_step_drawable():
    buffer = four_steps(priority_floor=0.25)
    buffer.update_priorities(np.arange(4), np.array([0.0, -2.0, 0.0, 0.0]))
    assert buffer.priorities().tolist() == [0.25, 2.0, 0.25, 0.25]
    assert drawn_ids(buffer) == {0, 1, 2, 3}


def test_new_steps_get_the_highest_priority_so_far():
    buffer = four_steps(alpha=0.5)
    buffer.update_priorities(np.array([0]), np.array([9.0]))
    buffer.update_priorities(np.array([0]), np.array([4.0]))
    buffer.add(Play(sizes=[1], terminate=1, truncate=0).segment(1))
    assert buffer.priorities().tolist() == [2, 1, 1, 1, 3]


@pytest.mark.parametrize(
    ("ids", "expected"), [([0, 1], [1, 1, 1, 1, 1, 1]), ([0, 3], [1, 1, 1, 5, 1, 1])]
)
def test_a_priority_for_an_overwritten_row_is_dropped(ids, expected):
    buffer = four_steps()
    buffer.add(Play(sizes=[1], terminate=1, truncate=0).segment(4))
    buffer.update_priorities(np.array(ids), np.array([7.0, 5.0]))
    assert buffer.priorities().tolist() == expected


@seeded
@given(filled_buffers())
def test_a_restored_buffer_carries_on_as_the_original_does(filled):
    play, original = filled
    for _ in range(2):
        original.add(play.segment(1))
    ids = original.sample(8, np.random.default_rng(0)).ids
    original.update_priorities(ids, np.arange(8.0))
    restored = make_buffer(original.table.capacity)
    copy_table(original.table, restored.table)
    restored.set_state(original.get_state())

    segment = play.segment(2)
    for buffer in (original, restored):
        buffer.add(segment)
    samples = [buffer.sample(64, np.random.default_rng(1)) for buffer in (original, restored)]
    np.testing.assert_equal(*samples)
    assert_paths_match(play, restored, 6)


def test_a_buffer_can_be_restored_without_its_oldest_rows():
    play, original, restored = Play(terminate=0, truncate=0), make_buffer(10), make_buffer(10)
    for _ in range(4):
        original.add(play.segment(2))
    original.update_priorities(np.arange(6, 14), np.arange(6.0, 14.0))
    copy_table(original.table, restored.table, lost_rows=5)
    restored.set_state(original.get_state())
    assert drawn_ids(restored) == {11, 12, 13}
    assert restored.priorities().tolist() == [11, 12, 13]
    assert_paths_match(play, restored, 3)
