"""PPO's minibatches and the bonus."""

import numpy as np
import pytest
import tensorflow as tf

import muzero_tf
from muzero_tf.agents import registry
from muzero_tf.agents.ppo.config import PpoConfig
from muzero_tf.core.acting.collector import Collector
from muzero_tf.core.learning.distillation import next_observations
from tests import runs
from tests.envs.doubles import Clock, batch_of


def learner_and_segment(num_envs=3, **flags):
    envs, config = batch_of(Clock, num_envs), PpoConfig(hidden_size=16, num_envs=num_envs, **flags)
    agent = registry.make_agent(config, envs.spec)
    learner = agent.make_learner(0, tf.distribute.get_strategy())
    rng = np.random.default_rng(0)
    collector = Collector(agent.make_policy(), envs, config, 0, rng)
    return learner, collector.collect(learner.get_weights(), 0).segment


def all_updates(learner):
    return [learner.update(0) for _ in iter(lambda: learner.can_update, False)]


def test_each_epoch_takes_every_step_in_a_new_order():
    learner, segment = learner_and_segment(segment_steps=8, batch_size=6, epochs=2)
    learner.observe(segment)
    first, second = np.reshape(list(learner._queue), (2, 24)).tolist()
    assert sorted(first) == sorted(second) == list(range(24)) and first != second


def test_a_segment_of_one_step_is_finite():
    learner, segment = learner_and_segment(1, segment_steps=1, epochs=1)
    learner.observe(segment)
    (metrics,) = all_updates(learner)
    assert metrics["loss/policy"] == 0 and np.isfinite(metrics["loss/total"])


@pytest.mark.slow
def test_novelty_is_that_of_the_state_after_the_action_and_fades_with_training():
    flags = dict(rnd=True, rnd_features=8, rnd_warmup_steps=100, learning_rate=0.01, epochs=60)
    learner, segment = learner_and_segment(**flags)
    after = next_observations(segment)
    before = segment.observation[0][:-1].swapaxes(0, 1).reshape(-1, 3)
    np.testing.assert_array_equal(after[0][:, :2], before[:, :2] + np.array([0, 1]))

    learner.observe(segment)
    assert not learner.can_update and learner.rnd.inputs_seen["vector"].count.numpy() == 96
    assert learner.rnd.bonus_sums.count.numpy() == 0  # The warm-up leaves the divisor alone.
    learner.observe(segment)
    fixed, errors = learner.rnd.fixed.get_weights(), learner.rnd.errors(after).numpy().mean()
    all_updates(learner)
    familiar = learner.rnd.errors(after).numpy().mean()
    assert familiar < errors / 5
    assert (
        learner.rnd.errors((after[0] * np.float32([1, -3, 1]) - np.float32([0, 5, 0]),))
        .numpy()
        .mean()
        > 3 * familiar
    )
    np.testing.assert_equal(learner.rnd.fixed.get_weights(), fixed)


def test_the_intrinsic_return_ignores_the_ends_of_episodes():
    flags = dict(rnd=True, rnd_features=8, intrinsic_discount=1, gae_lambda=1)
    learner, segment = learner_and_segment(**flags)
    assert segment.terminated.any()
    _, targets, _ = learner._compiled_targets(learner._rollout(segment), np.ones((32, 3), "f"))
    np.testing.assert_allclose(targets[..., 1], np.tile(np.arange(32, 0, -1), (3, 1)))


@pytest.mark.slow
@pytest.mark.usefixtures("without_xla")
def test_the_montezuma_preset_trains_once_it_is_made_small(tmp_path):
    budget = dict(num_envs=1, segment_steps=8, max_env_steps=16, rnd_warmup_steps=8, hidden_size=8)
    scoring = dict(eval_episodes=1, max_eval_episode_steps=3, quiet=True)
    run = muzero_tf.fit("montezuma_rnd", run_dir=tmp_path, **budget, **scoring)
    assert run.updates == 4 and runs.metrics(run)[-1]["loss/predictor"] > 0


@pytest.mark.parametrize(
    "flags", [dict(agent="ppo", rnd=True, rnd_warmup_steps=0), dict(agent="appo", lstm_size=4)]
)
@pytest.mark.slow
@pytest.mark.long
def test_it_trains_on_mirrored_devices_in_mixed_precision(flags, tmp_path):
    devices = dict(strategy="mirrored", cpu_replicas=2, mixed_precision=True, run_dir=tmp_path)
    done = runs.run_binary(
        "train", env="tests.tiny_envs:Drift", max_env_steps=512, **flags, **devices
    )
    assert done.returncode == 0, done.stderr
    assert runs.summary(tmp_path)["updates"] > 0
