import dataclasses

import numpy as np
import pytest

from muzero_tf import UserError
from muzero_tf.envs import source
from muzero_tf.envs.adapters import openspiel
from muzero_tf.envs.discovery import discover_spec
from muzero_tf.envs.environment import Environment


def started(game, seed=0, **changes):
    environment = Environment(dataclasses.replace(source.find(f"openspiel/{game}"), **changes))
    environment.reset(seed)
    return environment


def test_the_winning_move_pays_its_mover_from_either_seat():
    for moves in ([0, 3, 1, 4, 2], [0, 3, 1, 4, 8, 5]):
        environment = started("tic_tac_toe")
        steps = [environment.step(move) for move in moves]
        assert [step.reward for step in steps] == [0] * (len(moves) - 1) + [1]
        assert [step.to_play for step in steps[:3]] == [1, 0, 1] and steps[-1].terminated
        assert [int(step.observation[-1]) for step in steps[:3]] == [1, 0, 1]


def test_closing_a_box_keeps_the_turn():
    environment = started("dots_and_boxes")
    assert [environment.step(line).to_play for line in (0, 2, 6, 7, 1)] == [1, 0, 1, 1, 0]


def test_parameters_set_the_board_and_channels_come_first():
    spec = discover_spec(source.find("openspiel/connect_four(rows=4, columns=4)"))
    assert (spec.grid, spec.num_actions, spec.game) == ((4, 4), 4, "connect_four(columns=4,rows=4)")
    assert started("connect_four(rows=6)").spec.game == "connect_four"
    assert spec.multiplayer and spec.masked and spec.largest_return == 1


def test_chance_follows_the_seed_and_one_player_needs_no_self_play():
    boards = [started("catch", seed).latest.observation[0].argmax() for seed in [*range(20), 0]]
    assert len(set(boards)) == 5 and boards[0] == boards[-1]
    assert not started("catch").spec.multiplayer


def test_counts_are_scaled_and_bits_are_not():
    assert max(discover_spec(source.find("openspiel/mancala")).leaves[0].scale[1:7]) <= 1 / 4
    assert discover_spec(source.find("openspiel/tic_tac_toe")).leaves[0].scale == 1


def test_openings_vary_repeat_from_their_seed_and_leave_the_game_live():
    def opened(seed):
        return started("tic_tac_toe", seed, opening_moves=range(12)).env.state

    states = [opened(seed) for seed in range(100)]
    assert {len(state.history()) for state in states} == set(range(9))
    assert not any(state.is_terminal() for state in states)
    np.testing.assert_equal(opened(7).history(), states[7].history())


@pytest.mark.parametrize(
    ("game", "reason"),
    [
        ("crossword", "no observation tensor"),
        ("connect4", "nearest are: connect_four"),
        ("connect_four(row=5)", "Unknown parameter 'row'"),
    ],
)
def test_other_games_are_refused_with_the_reason(game, reason, capfd):
    with pytest.raises(UserError, match=reason):
        started(game)
    assert capfd.readouterr().err == ""


def test_known_issues_are_passed_on_once(caplog, capfd):
    openspiel.pass_on_warning.cache_clear()
    for game in ("quoridor", "quoridor", "tic_tac_toe"):
        started(game)
    assert ["'quoridor' has known issues" in line for line in caplog.messages] == [True]
    assert capfd.readouterr().err == ""
