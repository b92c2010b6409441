"""Chance codes, through the whole loop: known values, plans, pictures and export."""

import numpy as np
import pyspiel
import pytest
import tensorflow as tf

import muzero_tf
from muzero_tf.inference.config import EvaluateConfig, ExportConfig
from muzero_tf.inference.exporting import exporting
from muzero_tf.inference.snapshot import open_agent
from tests import runs

pytestmark = pytest.mark.slow

SMALL = dict(env="tests.tiny_envs:Dice", discount=1, hidden_size=32, head_size=32, quiet=True)


@pytest.mark.long
def test_a_deep_search_does_not_count_on_luck_and_ships(tmp_path):
    run = muzero_tf.fit(**SMALL, agent="muzero", max_env_steps=20_000, run_dir=tmp_path / "run")
    # Every checkpoint that rolls has the same policy, so the dice choose the best one.
    agent = muzero_tf.load(run, "latest", num_simulations=64)
    plan = agent.plan(0)
    np.testing.assert_allclose(plan.q_values, [0.25, 0.5], atol=0.08)
    assert plan.action == agent.act(0) == 1 and plan.visit_counts.sum() == 64
    line = agent.plan(2).line  # For one player, it runs on through states that pay nothing.
    assert line[0].action == 1 and [round(step.reward) for step in line] == [1] + [0] * 9
    assert 2.5 < runs.metrics(run)[-1]["chance/codes_in_use"] < 8

    shown = runs.score(EvaluateConfig(run, episodes=2, explain=tmp_path))["files"]
    assert len(shown) == 2
    config = ExportConfig(run_dir=run, output=tmp_path / "model")
    exporting.export(config, open_agent(config))
    model = tf.saved_model.load(config.output)
    served = model.signatures["serving_default"](
        observation=tf.constant([0, 1, 2], tf.int64), legal_actions=tf.ones([3, 2], tf.bool)
    )
    assert served["action"].numpy().tolist() == [1, 0, 1]


@pytest.mark.long
def test_chance_decides_who_moves_and_whether_the_game_ends(tmp_path):
    flags = dict(env_kwargs={"players": 2}, reanalyse_share=0.1, unroll_steps=2, num_blocks=1)
    flags |= dict(random_move_share=1, random_opening_moves=0, eval_opponent="random")
    run = muzero_tf.fit(**SMALL, **flags, max_env_steps=20_000, run_dir=tmp_path)
    plan = muzero_tf.load(run, num_simulations=64).plan(0)
    np.testing.assert_allclose(plan.q_values, [0.25, -1 / 6], atol=0.1)
    assert plan.line == [(0, pytest.approx(0.25, abs=0.05))]


@pytest.mark.long
def test_the_2048_preset_learns_the_slide(tmp_path):
    small = dict(max_env_steps=6000, steps_per_update=4, batch_size=32, replay_capacity=6000)
    scoring = dict(horizon=1, eval_episodes=2, eval_min_steps=0, log_every_steps=2000)
    run = muzero_tf.fit("2048", **small, **scoring, run_dir=tmp_path, quiet=True)
    # A guess that ignores the board has a cross-entropy of about 1.6 a cell. The weight is 5.
    assert runs.metrics(run)[-1]["loss/observation"] < 5 * 0.6
    state = pyspiel.load_game("2048").new_initial_state()
    while state.is_chance_node():
        state.apply_action(state.chance_outcomes()[0][0])
    plan = muzero_tf.load(run).plan(state)
    assert np.flatnonzero(np.isfinite(plan.q_values)).tolist() == state.legal_actions()
