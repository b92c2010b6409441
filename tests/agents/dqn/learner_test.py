"""DQN's transitions, targets and exploration."""

import numpy as np
import pytest
import tensorflow as tf

import muzero_tf
from muzero_tf.agents import registry
from muzero_tf.agents.dqn.config import DqnConfig
from muzero_tf.agents.dqn.loss import td_errors
from muzero_tf.agents.ppo.config import PpoConfig
from muzero_tf.core.acting.collector import Collector
from muzero_tf.core.learning.transitions import gather_transitions
from muzero_tf.replay.buffer import Sample
from tests import runs
from tests.envs.doubles import Clock, batch_of, length_of


def filled(**flags):
    envs = batch_of(Clock, 3)
    config = DqnConfig(hidden_size=8, batch_size=8, **flags)
    agent = registry.make_agent(config, envs.spec)
    learner = agent.make_learner(0, tf.distribute.get_strategy())
    collector = Collector(
        agent.make_policy(), envs, PpoConfig(segment_steps=30), 0, np.random.default_rng(0)
    )
    segment = collector.collect(learner.get_weights(), 0).segment
    learner.observe(segment)
    return config, learner, segment


def test_n_step_transitions_stop_at_the_end_of_an_episode():
    config, learner, segment = filled(td_steps=3, discount=0.5)
    batch = gather_transitions(learner.replay, Sample(np.arange(60), np.ones(60)), config)
    seed, time, _ = batch.before.frames[0][:, 0].T
    left = (length_of(seed) - time).astype(int)
    steps, terminates = np.minimum(left, 3), (left <= 3) & (seed % 2 == 0)
    np.testing.assert_array_equal(batch.discount, np.where(terminates, 0, 0.5**steps))
    np.testing.assert_array_equal(
        batch.after.frames[0][~terminates, 0, 1], (time + steps)[~terminates]
    )
    rewards = segment.reward.ravel()
    expected = [sum(0.5**k * rewards[i + 3 * k] for k in range(n)) for i, n in enumerate(steps)]
    np.testing.assert_allclose(batch.reward, expected)


def test_an_illegal_action_is_not_in_the_target_s_maximum():
    q, legal = tf.constant([[1.0, 9.0, 3.0]]), tf.constant([[True, False, True]])
    assert td_errors(0 * q, [0], 1.0, 0.5, q, q, legal).numpy().tolist() == [2.5]


def test_the_target_can_be_what_plays():
    _, learner, _ = filled(target_every_updates=1, tau=0.25, act_with_target=True)
    learner.update(0)
    state, weights = learner.get_state(), learner.get_weights()
    np.testing.assert_equal(dict(weights), state["target"])
    assert any(np.any(weights[path] != online) for path, online in state["online"].items())


@pytest.mark.parametrize("tau", [1.0, 0.25])
def test_the_target_starts_equal_and_moves_only_when_due(tau):
    _, learner, _ = filled(target_every_updates=2, tau=tau)
    first = learner.get_weights()
    learner.update(0)
    np.testing.assert_equal(learner.get_state()["target"], first)
    learner.update(0)
    state = learner.get_state()
    for path, online in state["online"].items():
        assert (online != first[path]).any()
        expected = tau * online + (1 - tau) * first[path]
        np.testing.assert_allclose(state["target"][path], expected, atol=1e-6)


def test_a_call_of_several_updates_makes_every_move_that_fell_due():
    _, learner, _ = filled(target_every_updates=2, tau=0.5, updates_per_call=4)
    first = learner.get_weights()
    learner.update(0)
    state = learner.get_state()
    for path, online in state["online"].items():
        expected = 0.75 * online + 0.25 * first[path]
        np.testing.assert_allclose(state["target"][path], expected, atol=1e-6)


@pytest.mark.parametrize(("env_steps", "epsilon"), [(100, 1.0), (150, 0.6), (999, 0.2)])
def test_epsilon_falls_after_the_warm_up_and_explores_legal_actions(env_steps, epsilon):
    config = DqnConfig(hidden_size=8, warmup_steps=100, epsilon_steps=100, final_epsilon=0.2)
    policy = registry.make_agent(config, batch_of(Clock, 1).spec).make_policy()
    inputs = (np.zeros((2000, 3), np.float32),), np.tile([False, True, True], (2000, 1)), ()
    action = policy.step(*inputs, np.int32([0, 1]), explore=True, env_steps=env_steps).action
    assert action.min() == 1 and (action == 2).mean() == pytest.approx(epsilon / 2, abs=0.04)


@pytest.mark.slow
@pytest.mark.usefixtures("without_xla")
def test_the_breakout_preset_trains_once_it_is_made_small_and_shows_its_frames(tmp_path):
    budget = dict(num_envs=1, warmup_steps=8, max_env_steps=16, replay_capacity=64, batch_size=4)
    scoring = dict(eval_episodes=1, max_eval_episode_steps=3, quiet=True)
    budget["overlap"] = False  # It would leave the last segment's updates for a resume.
    run = muzero_tf.fit("breakout_dqn", run_dir=tmp_path, log_frames=True, **budget, **scoring)
    assert run.updates == 2 and runs.event_steps(run)["images", "frames"] == [16]
    with pytest.raises(muzero_tf.UserError, match="needs an agent that searches"):
        muzero_tf.load(run, num_simulations=4)
