"""PettingZoo's own games."""

import pytest
from gymnasium import spaces
from pettingzoo.classic import tictactoe_v3

from muzero_tf import UserError
from muzero_tf.envs import source
from muzero_tf.envs.environment import Environment
from tests import coins


def test_turns_masks_and_rewards_are_the_mover_s():
    environment = Environment(source.find("pettingzoo.classic.tictactoe_v3:env"))
    assert environment.spec.multiplayer and environment.spec.masked
    states = [environment.reset(0), *map(environment.step, [0, 3, 1, 4, 8, 5])]
    assert [state.to_play for state in states[:6]] == [0, 1] * 3
    assert [state.legal_actions.sum() for state in states[:6]] == [9, 8, 7, 6, 5, 4]
    assert [(x.reward, x.terminated) for x in states[1:]] == [(0, False)] * 5 + [(1, True)]


def test_players_with_different_spaces_are_refused():
    game = tictactoe_v3.raw_env()
    game.action_spaces["player_2"] = spaces.Discrete(3)
    with pytest.raises(UserError, match="different spaces"):
        Environment(source.find(lambda: game))


def test_a_game_that_pays_only_through_last_is_read():
    environment = Environment(source.find(coins.ZooCalls))
    for seed in range(8):
        environment.reset(seed)
        for _ in range(2):
            assert environment.step(0).reward == environment.env.adapted.unwrapped.won
