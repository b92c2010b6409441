"""PPO in self-play, from training to a served model."""

import io
import sys

import numpy as np
import pyspiel
import pytest
import tensorflow as tf
from open_spiel.python import policy
from open_spiel.python.algorithms import exploitability

import muzero_tf
from muzero_tf import UserError, play
from muzero_tf.cli import messages
from tests import runs

pytestmark = pytest.mark.slow

KUHN = dict(env="openspiel/kuhn_poker", eval_every_steps=20_000, quiet=True)
BRIEF = dict(num_envs=16, segment_steps=16, batch_size=64, hidden_size=16, quiet=True)


@pytest.fixture(scope="module")
def kuhn(tmp_path_factory):
    return muzero_tf.fit(**KUHN, max_env_steps=150_000, run_dir=tmp_path_factory.mktemp("kuhn"))


def dealt(*cards):
    state = pyspiel.load_game("kuhn_poker").new_initial_state()
    for card in cards:
        state.apply_action(card)
    return state


def test_it_ships_its_least_exploitable_strategy(kuhn):
    agent, game = muzero_tf.load(kuhn), pyspiel.load_game("kuhn_poker")
    table = policy.TabularPolicy(game)
    table.action_probability_array[:] = [agent.policy(state) for state in table.states]
    truth, result = exploitability.exploitability(game, table), agent.evaluate(episodes=4)
    tag = "evaluation/exploitability"
    least = min(row[tag] for row in runs.metrics(kuhn) if tag in row)
    assert [least, kuhn.exploitability, result["exploitability"]] == pytest.approx(
        [truth] * 3, 1e-4
    )
    assert truth < 0.1 < agent.evaluate(episodes=4, sample=False)["exploitability"]
    assert agent.evaluate(episodes=4, opponent=kuhn.run_dir)["opening_moves"] == 0
    with pytest.raises(UserError, match="hidden information"):
        agent.evaluate(opponent="mcts:5")


def test_it_bluffs_in_python_and_in_an_export(kuhn, tmp_path):
    agent, state = muzero_tf.load(kuhn), dealt(1, 0, 0)  # The lowest card, after a pass.
    bluffs = agent.policy(state)[1]
    assert 0.1 < bluffs < 0.6 and agent.policy(dealt(2, 0, 0))[1] == bluffs
    agent.reset(seed=0)
    assert np.mean([agent.act(state) for _ in range(500)]) == pytest.approx(bluffs, abs=0.08)
    assert agent.act_batch([state] * 500).mean() == pytest.approx(bluffs, abs=0.08)
    agent.export(tmp_path / "model")
    served = tf.saved_model.load(tmp_path / "model").signatures["serving_default"](
        observation=np.float32([state.information_state_tensor()] * 500),
        observation_to_play=np.ones(500, np.int64),
        legal_actions=np.ones((500, 2), bool),
        noise=np.random.default_rng(0).random((500, 2), np.float32),
    )
    assert np.mean(served["action"]) == pytest.approx(bluffs, abs=0.08)


def played(run, seat, monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", io.StringIO("0\n0\n"))
    play.main(dict(run_dir=str(run.run_dir), seat=seat))
    return capsys.readouterr().out


def test_a_person_sees_only_their_own_card(kuhn, monkeypatch, capsys):
    lines = played(kuhn, 1, monkeypatch, capsys).splitlines()
    views = [line for line in lines if line[:1].isdigit()]
    assert len(views) == 2 and all(x[0] == views[0][0] and x[1:].isalpha() for x in views)
    assert "your return is" in lines[-1]


def test_a_resume_changes_nothing_and_play_never_renders_a_secret(tmp_path, monkeypatch, capsys):
    flags = BRIEF | dict(env="tests.secret_games:Bluff", schedule_steps=2048)
    whole = muzero_tf.fit(**flags, max_env_steps=2048, run_dir=tmp_path / "whole")
    for steps in (1024, 2048):
        parts = muzero_tf.fit(**flags, max_env_steps=steps, run_dir=tmp_path / "parts")
    assert runs.same_weights(whole, parts)
    shown = played(whole, 1, monkeypatch, capsys)
    assert "your return is" in shown and "secret" not in shown


def test_getting_nothing_is_a_loss_where_the_winner_gets_one(tmp_path):
    run = muzero_tf.fit(
        **BRIEF, env="tests.secret_games:Prize", max_env_steps=256, run_dir=tmp_path
    )
    result = muzero_tf.load(run).evaluate(episodes=40)
    assert result["losses"] == result["returns"].count(0) > 0 == result["draws"]


def test_a_team_that_moves_at_once_learns_on_ray(tmp_path):
    flags = BRIEF | dict(env="tests.secret_games:Chorus", learning_rate=0.01, num_actors=1)
    run = muzero_tf.fit(**flags, max_env_steps=8000, baseline="random", run_dir=tmp_path)
    assert run.final_return > 5 and run.baseline["difference"] > 3  # The most is 17 / 3.
    agent = muzero_tf.load(run)
    result = agent.evaluate(episodes=3, opponent="random")
    assert "wins" not in result and "own seat, against random" in messages.evaluation_lines(result)
    with pytest.raises(UserError, match="simultaneous"):
        agent.evaluate(record=str(tmp_path / "logs"))
