"""Which games are found to be beyond a search, and how their players are paid."""

import dataclasses

import numpy as np
import pyspiel
import pytest
from pettingzoo.classic import rps_v2

import muzero_tf
from muzero_tf import UserError
from muzero_tf.checkup import report
from muzero_tf.checkup.config import CheckConfig
from muzero_tf.envs import source
from muzero_tf.envs.adapters import openspiel
from muzero_tf.envs.discovery import discover_spec
from muzero_tf.envs.environment import Environment
from muzero_tf.envs.opponents import exploitability, matches
from muzero_tf.training import launch
from tests import secret_games


@pytest.mark.parametrize(
    ("env", "players", "competitive", "reason"),
    [
        ("openspiel/kuhn_poker", 2, True, "hidden information"),
        ("openspiel/kuhn_poker(players=3)", 3, True, "3 players"),
        ("openspiel/matrix_pd", 2, False, "simultaneous"),
        ("openspiel/tiny_hanabi", 2, False, "not zero-sum"),
        (rps_v2.env, 2, True, "simultaneous"),
        (rps_v2.parallel_env, 2, True, "simultaneous"),
        (secret_games.Chorus, 3, False, "simultaneous"),
        (secret_games.Bluff, 2, True, "random play shows"),
        (secret_games.Declared, 2, True, "hidden information"),
        (secret_games.Relay, 3, False, "3 players"),
    ],
)
def test_ppo_takes_a_game_that_muzero_refuses(env, players, competitive, reason):
    flags, passed = dict(env=source.name_of(env)), dict(env=env)
    settings, inputs, _ = launch.new_run(flags, passed)
    assert (inputs.spec.players, inputs.spec.competitive) == (players, competitive)
    assert settings.run.agent == "ppo" and reason in settings.origins["agent"]
    assert settings.run.eval_opponent == "random" * competitive
    with pytest.raises(UserError, match=f"{reason}.*--agent=ppo"):
        launch.new_run(flags | dict(agent="muzero"), passed).settings.agent.check(inputs.spec)


@pytest.mark.parametrize(
    "env", [secret_games.OpenCoin, "openspiel/pig", "pettingzoo/classic/tictactoe-v3"]
)
def test_dice_in_plain_view_are_no_secret(env):
    assert not discover_spec(source.find(env)).unsearchable


@pytest.mark.parametrize(
    ("env", "share"),
    [(secret_games.Prize, 0.5), (secret_games.Bluff, 0), ("openspiel/kuhn_poker", 0)],
)
def test_a_win_is_more_than_an_even_share(env, share):
    spec = discover_spec(source.find(env))
    assert spec.even_share == share
    tally = matches.tally(share + np.array([0.5, 0, -0.5, -0.5]), spec.players, spec.even_share)
    assert (tally["wins"], tally["draws"], tally["losses"]) == (1, 1, 2)


def test_a_game_goes_on_without_a_player_who_has_left():
    game = Environment(source.find(secret_games.Chorus))
    states = [game.reset(0)]
    while not states[-1].done:
        states.append(game.step(int(states[-1].observation[0])))
    assert [x.to_play for x in states[:-1]] == [0, 1, 2, 0, 1, 0, 1] and states[-1].terminated
    assert np.sum([x.player_rewards for x in states[1:]], axis=0).tolist() == [7, 7, 3]


def test_pay_that_contradicts_the_spec_is_named():
    found = source.find(secret_games.Relay)
    spec = discover_spec(found)
    for changes, message in [(dict(players=2), "each player"), (dict(unsearchable=""), "zero_sum")]:
        game = Environment(found, dataclasses.replace(spec, **changes))
        game.reset(0)
        with pytest.raises(UserError, match=message):
            game.step(1)


def test_check_refuses_players_that_count_from_one():
    found = report.check(CheckConfig(env="tests.secret_games:FromOne", steps=200))
    errors = [x["message"] for x in found["findings"] if x["level"] == "error"]
    assert "from 0" in errors[0] and not found["agents"]


@pytest.mark.parametrize(
    ("agent", "message"), [("auto", "--memory does not work with games"), ("ppo", "--memory")]
)
def test_a_game_takes_no_memory(agent, message, tmp_path):
    with pytest.raises(UserError, match=message):
        muzero_tf.fit(env=secret_games.Declared, agent=agent, memory=True, run_dir=tmp_path)


def test_a_game_with_secrets_takes_no_logs(tmp_path):
    episode = dict(observations=[[0.0], [1.0]], actions=[0], rewards=[1.0])
    with pytest.raises(UserError, match="hidden information"):
        muzero_tf.fit(env=secret_games.Declared, dataset=[episode], run_dir=tmp_path)


def test_a_simultaneous_state_looks_as_it_does_in_training_whatever_the_others_chose():
    name = "goofspiel(num_cards=3,points_order=descending)"
    game, state = openspiel.OpenSpielEnv(name), pyspiel.load_game(name).new_initial_state()
    for hidden_choice in range(3):
        seen = [game.reset(seed=0)[0], game.step(hidden_choice)[0]]
        np.testing.assert_array_equal(seen, [openspiel.view(state, seat)[0] for seat in (0, 1)])
    with pytest.raises(UserError, match="player="):
        openspiel.player_to_move(state, name)


@pytest.mark.parametrize(
    ("name", "wanted"), [("kuhn_poker", 11 / 24), ("matrix_rps", 0), ("liars_dice", None)]
)
def test_the_exploitability_of_uniform_play(name, wanted):
    spec = discover_spec(source.find(f"openspiel/{name}"))
    assert exploitability.measure(spec, lambda _, legal: legal) == pytest.approx(wanted)
