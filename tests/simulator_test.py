"""`--model=simulator`, from training to `act`, `plan`, `play` and `export`."""

import io
import re

import gymnasium
import numpy as np
import pyspiel
import pytest
import tensorflow as tf
from pettingzoo.classic import tictactoe_v3

import muzero_tf
from muzero_tf import UserError, export, play
from muzero_tf.inference.config import EvaluateConfig
from tests import coins, runs
from tests.tiny_envs import FULLY_OBSERVED, Aim, Dice, Drift, MaskedCue

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("without_xla")]

SMALL = dict(
    model="simulator",
    hidden_size=16,
    head_size=16,
    num_envs=4,
    num_simulations=4,
    eval_simulations=4,
    segment_steps=4,
    batch_size=16,
    warmup_steps=32,
    updates_per_call=1,
    eval_episodes=2,
    eval_min_steps=0,
    max_env_steps=64,
    quiet=True,
)


def fit(run_dir, **flags):
    return muzero_tf.fit(**SMALL | flags, run_dir=run_dir)


def test_guessing_a_coin_is_worth_a_half_however_it_is_drawn(tmp_path, monkeypatch):
    agent = muzero_tf.load(fit(tmp_path, env=coins.Coin, discount=1), num_simulations=600)
    for env in [*map(coins.Coin, coins.WAYS.keys() - {"system"}), coins.Cloned()]:
        observation, _ = env.reset(seed=0)
        assert agent.plan(observation, simulator=env).q_values == pytest.approx([1, 1], abs=0.15)
        env.close()
    monkeypatch.setattr(coins.Coin, "metadata", {})
    for use in (agent.evaluate, lambda: muzero_tf.fit(run_dir=tmp_path, max_env_steps=128)):
        with pytest.raises(UserError, match="fully_observed"):
            use()


def test_a_stored_opponent_that_would_cheat_gives_way_to_random_moves(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(coins.SealedCalls, "metadata", FULLY_OBSERVED, raising=False)
        run = fit(tmp_path, env=coins.SealedCalls, model="learned")
    assert "--eval_opponent=mcts:20" in (tmp_path / "config.flags").read_text()
    assert muzero_tf.load(run).evaluate(episodes=2)["opponent"] == "random"
    with pytest.raises(UserError, match="fully_observed"):
        muzero_tf.load(run).evaluate(opponent="mcts:20")
    assert muzero_tf.fit(run_dir=run, max_env_steps=96, quiet=True).env_steps == 96
    assert "--eval_opponent=random" in (tmp_path / "config.flags").read_text()


def test_an_untrained_agent_has_the_true_rules_of_a_game(tmp_path, monkeypatch, capsys):
    run = fit(tmp_path / "run", env="openspiel/tic_tac_toe", eval_opponent="random")
    agent = muzero_tf.load(run, num_simulations=200)
    state = pyspiel.load_game("tic_tac_toe").new_initial_state()
    for move in (0, 1, 4, 8):
        state.apply_action(move)
    plan = agent.plan(state)  # Either move makes two threats.
    assert plan.action == agent.act(state) and plan.action in (3, 6)
    assert plan.value == pytest.approx(0.99**2) and [x.reward for x in plan.line] == [0, 0, 1]
    assert np.isneginf(plan.q_values).tolist() == [x in (0, 1, 4, 8) for x in range(9)]

    match = dict(run_dir=str(run.run_dir), episodes=4)
    assert runs.score(EvaluateConfig(**match, opponent=match["run_dir"]))["score"] == 0.5
    assert runs.score(EvaluateConfig(**match, opponent="minimax"))["wins"] == 0
    monkeypatch.setattr("sys.stdin", io.StringIO("".join(f"{x}\n" for x in range(9))))
    play.main(dict(run_dir=run.run_dir, num_simulations=200))
    assert capsys.readouterr().out.endswith("The agent wins.\n")

    export.main(dict(run_dir=run.run_dir, output=tmp_path / "model", num_simulations=0))
    assert "The search is not inside" in capsys.readouterr().out
    served = tf.saved_model.load(str(tmp_path / "model")).signatures["serving_default"]
    assert {"action", "policy", "value"} <= served.structured_outputs.keys()


@pytest.mark.parametrize("model", ["simulator", "learned"])
def test_a_pettingzoo_game_is_its_own_simulator(model, tmp_path):
    run = fit(tmp_path, env=tictactoe_v3.env, model=model, eval_opponent="mcts:2")
    agent, game = muzero_tf.load(run, num_simulations=60), tictactoe_v3.env()
    game.reset()
    for move in (0, 4, 1):
        game.step(move)
    assert agent.act(game.last()[0], simulator=game) == 2  # The one move that blocks.
    assert game.last()[0]["action_mask"].sum() == 6 and game.agent_selection == "player_2"

    stale = game.last()[0]
    game.step(3)
    with pytest.raises(UserError, match="another position"):
        agent.act(stale, simulator=game)
    game.step(2)
    for ended_or_new in (game, tictactoe_v3.env()):
        with pytest.raises(UserError, match="over, or has not begun"):
            agent.act(stale, simulator=ended_or_new)


@pytest.mark.parametrize(("players", "worth"), [(1, 0.5), (2, -1 / 6)])
def test_an_agent_that_learned_its_model_can_borrow_the_true_one(players, worth, tmp_path):
    class Shown(Dice):
        to_play = property(lambda self: int(self.face == 2))

    flags = dict(env=lambda: Shown(players), model="learned", discount=1)
    agent, env = muzero_tf.load(fit(tmp_path, **flags), num_simulations=800), Shown(players)
    plan = agent.plan(env.reset(seed=0)[0], simulator=env)
    assert plan.q_values == pytest.approx([0.25, worth], abs=0.12)
    with pytest.raises(UserError, match="does not have the spaces"):
        other = gymnasium.make("Taxi-v4")
        other.reset()
        agent.act(0, simulator=other)


@pytest.mark.parametrize(
    ("kind", "model"), [("box", "simulator"), ("box", "learned"), ("multi_discrete", "simulator")]
)
def test_sampled_actions_are_judged_by_their_true_rewards(kind, model, tmp_path):
    run, env = fit(tmp_path, env=lambda: Aim(kind), model=model), Aim(kind)
    cue, _ = env.reset(seed=0)
    plan = muzero_tf.load(run, num_simulations=32).plan(cue, simulator=env)
    assert plan.value == pytest.approx(env.step(plan.action)[1])


def test_history_and_masks_hold_at_every_node(tmp_path):
    # The environment raises on an illegal action.
    agent, env = muzero_tf.load(fit(tmp_path, env=MaskedCue, history=1, search="puct")), MaskedCue()
    observation, info = env.reset(seed=0)
    with pytest.raises(UserError, match="simulator=env"):
        agent.plan(observation, info["action_mask"])
    observation, *_, info = env.step(agent.act(observation, info["action_mask"], simulator=env))
    assert agent.plan(observation, info["action_mask"], simulator=env).q_values[env.answer + 1] == 1
    with pytest.raises(UserError, match="num_simulations=0"):
        agent.act(observation, info["action_mask"])


@pytest.mark.parametrize("env", [Drift, "openspiel/pig(winscore=10)"])
def test_resuming_changes_nothing_and_every_metric_is_documented(env, tmp_path):
    flags = dict(env=env, schedule_steps=192, steps_per_update=4)
    whole = fit(tmp_path / "whole", **flags, max_env_steps=192)
    fit(tmp_path / "halves", **flags, max_env_steps=96)
    halves = muzero_tf.fit(run_dir=tmp_path / "halves", max_env_steps=192, quiet=True)
    assert whole.updates == halves.updates > 0 and runs.same_weights(whole, halves)
    assert runs.metrics(whole)[-1]["actor/root_visits"] > 0
    text = "".join((runs.ROOT / f"docs/{x}.md").read_text("utf-8") for x in ("muzero", "runs"))
    tags = {
        re.sub("^gradient_norm/.*", "gradient_norm/<layer>", x) for _, x in runs.event_steps(whole)
    }
    assert [tag for tag in tags if f"`{tag}`" not in text] == []


@pytest.mark.long
def test_it_learns_on_ray(tmp_path):
    flags = dict(num_actors=2, num_envs=8, max_env_steps=1000, learning_rate=0.01, discount=1)
    agent = muzero_tf.load(fit(tmp_path, env=Dice, **flags), "latest", num_simulations=0)
    assert [agent.act(face) for face in (1, 2)] == [0, 1]  # By its policy alone.
    assert agent.value(1) > 0.7


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (dict(env=coins.Connected), r"clone\(\)"),
        (dict(env=coins.DrawnAhead), "fully_observed"),
        (dict(env=coins.Coin, eval_env=coins.DrawnAhead), "fully_observed"),
        (dict(env=Drift, env_processes=2), "--num_actors"),
        (dict(env=Drift, agent="dqn"), "does not use.*--model"),
    ],
)
def test_what_cannot_work_is_refused_before_a_run_exists(flags, message, tmp_path):
    with pytest.raises(UserError, match=message):
        muzero_tf.fit(**flags, model="simulator", run_dir=tmp_path / "run")
    assert not (tmp_path / "run").exists()
