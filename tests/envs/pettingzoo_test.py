"""PettingZoo's own games."""

import pytest
from pettingzoo.classic import rps_v2, tictactoe_v3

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


def for_three():
    game = tictactoe_v3.raw_env()
    game.possible_agents = [*game.possible_agents, "player_3"]
    for spaces in (game.observation_spaces, game.action_spaces):
        spaces["player_3"] = spaces["player_1"]
    return game


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (rps_v2.env, "rps_v2.*simultaneous"),
        (rps_v2.parallel_env, "rps_v2.*simultaneous"),
        (for_three, "tictactoe_v3.*3 players"),
    ],
)
def test_other_kinds_of_game_are_refused_by_name(make, cause):
    with pytest.raises(UserError, match=cause):
        Environment(source.find(make))


def test_a_game_that_pays_only_through_last_is_read():
    environment = Environment(source.find(coins.ZooCalls))
    for seed in range(8):
        environment.reset(seed)
        for _ in range(2):
            assert environment.step(0).reward == environment.env.adapted.unwrapped.won
