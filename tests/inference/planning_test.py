"""`plan`, on runs that the first release stored."""

import numpy as np
import pyspiel
import pytest

import muzero_tf
from tests import runs

pytestmark = pytest.mark.slow

STORED = runs.ROOT / "testdata/runs"


def test_every_legal_move_has_a_value_even_if_the_search_skips_it():
    state = pyspiel.load_game("tic_tac_toe").new_initial_state().child(4)
    agent = muzero_tf.load(STORED / "format_1_tictactoe", num_simulations=3)
    plan = agent.plan(state)
    assert plan.action == agent.act(state) == plan.line[0].action
    assert plan.value == plan.q_values[plan.action] and plan.visit_counts.sum() == 3
    assert np.flatnonzero(np.isfinite(plan.q_values)).tolist() == state.legal_actions()
    assert len(set(plan.q_values)) == 9


def test_a_continuous_plan_holds_members_of_the_action_space():
    env, agent = muzero_tf.make_env("Pendulum-v1"), muzero_tf.load(STORED / "format_1_pendulum")
    observation, _ = env.reset(seed=0)
    plan = agent.plan(observation)
    np.testing.assert_array_equal(plan.action, agent.act(observation))
    assert plan.q_values is plan.visit_counts is None
    assert len(plan.line) == 10 and all(step.action in env.action_space for step in plan.line)


def test_an_agent_without_a_model_says_so():
    agent = muzero_tf.load(STORED / "format_1_dqn")
    with pytest.raises(muzero_tf.UserError, match="plan needs --agent=lookahead or muzero"):
        agent.plan(np.zeros(4))
