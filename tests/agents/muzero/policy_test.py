"""Acting: masks, exploration, and a history that agrees with the learner's."""

import numpy as np
import pytest
import tensorflow as tf

from muzero_tf.agents.ppo.config import PpoConfig
from muzero_tf.core.acting.collector import Collector
from muzero_tf.core.acting.history import History
from muzero_tf.core.learning.replay_learner import columns_for
from muzero_tf.replay.buffer import ReplayBuffer
from tests.agents.muzero.tiny import random_weights, spec_of, tiny_agent
from tests.envs.doubles import Clock, batch_of

SIZE = 16
HISTORY = 2
SPEC = spec_of(Clock.observation_space, masked=True)
OBSERVATION = (np.random.default_rng(0).normal(size=(SIZE, 3)).astype(np.float32),)
ALL_LEGAL = np.ones((SIZE, 3), bool)


@pytest.fixture(scope="module")
def shared_policy():
    return tiny_agent(SPEC, history=HISTORY).make_policy()


@pytest.fixture
def policy(shared_policy):
    shared_policy.set_weights(random_weights(shared_policy.model))
    return shared_policy


def decide(policy, seed=0, legal=ALL_LEGAL, **options):
    memory = policy.initial_memory(SIZE)
    return policy.step(OBSERVATION, legal, memory, np.int32([seed, 0]), **options)


@pytest.mark.parametrize("explore", [False, True])
def test_illegal_actions_are_neither_taken_nor_taught(policy, explore):
    masks = 1 + np.arange(SIZE) % 7
    legal = (masks[:, None] >> np.arange(3)) % 2 == 1
    for seed in range(20):
        decision = decide(policy, seed, legal, explore=explore)
        assert legal[np.arange(SIZE), decision.action].all()
        assert not decision.recorded["policy"][~legal].any()
        np.testing.assert_allclose(decision.recorded["policy"].sum(axis=1), 1, rtol=1e-6)


def test_without_exploration_there_is_no_noise_and_the_most_visited_action_is_taken(policy):
    first, second = (decide(policy, seed, explore=False) for seed in (0, 1))
    visits = first.recorded["policy"]
    np.testing.assert_array_equal(visits, second.recorded["policy"])
    np.testing.assert_array_equal(visits[np.arange(SIZE), first.action], visits.max(axis=1))


def test_exploration_adds_noise_and_draws_from_the_visits_by_its_seed(policy):
    decisions = [decide(policy, seed, explore=True) for seed in range(40)]
    np.testing.assert_equal(decide(policy, 0, explore=True)[:-1], decisions[0][:-1])
    visits = np.array([decision.recorded["policy"] for decision in decisions])
    assert np.any(visits[0] != visits[1])
    actions = np.array([decision.action for decision in decisions])
    most_visited = actions == visits.argmax(axis=-1)
    assert most_visited.mean() == pytest.approx(visits.max(axis=-1).mean(), abs=0.06)


@pytest.mark.parametrize(
    ("env_steps", "temperature"), [(0, 1), (49, 1), (50, 0.5), (74, 0.5), (75, 0.25), (999, 0.25)]
)
def test_the_temperature_follows_its_schedule(policy, env_steps, temperature):
    metrics = decide(policy, explore=True, env_steps=env_steps).metrics
    assert np.mean(metrics["actor/temperature"]) == temperature


def test_the_logged_entropy_is_that_of_the_visits(policy):
    decision = decide(policy, explore=True)
    expected = [-sum(p * np.log(p) for p in row if p) for row in decision.recorded["policy"]]
    np.testing.assert_allclose(decision.metrics["actor/visit_entropy"], expected, atol=1e-5)


def test_new_weights_reach_the_compiled_search(policy):
    before = decide(policy, explore=False).recorded["policy"]
    policy.set_weights(random_weights(policy.model, seed=1))
    assert np.any(decide(policy, explore=False).recorded["policy"] != before)


def test_the_policy_sees_the_history_that_replay_gives_the_learner(policy, monkeypatch):
    step, seen = policy.step, []

    def recording_step(observation, legal_actions, memory, *args, **kwargs):
        seen.append((*observation, *memory, policy.value(observation, None, memory)))
        return step(observation, legal_actions, memory, *args, **kwargs)

    monkeypatch.setattr(policy, "step", recording_step)
    collector = Collector(
        policy, batch_of(Clock, SIZE), PpoConfig(segment_steps=3), 0, np.random.default_rng(0)
    )
    replay = ReplayBuffer(
        512, columns_for(SPEC, policy.planner.columns()), alpha=1, beta=1, priority_floor=1
    )
    weights, slots = random_weights(policy.model), []
    for _ in range(4):
        slots.extend(replay.table.stop + np.arange(3 * SIZE))
        replay.add(collector.collect(weights, 0).segment)

    present, past, past_actions, values = map(np.concatenate, zip(*seen, strict=True))
    (frames,), actions = replay.observe(np.array(slots), HISTORY)
    assert set((actions >= 0).sum(axis=1)) == {0, 1, 2}
    np.testing.assert_array_equal(actions, past_actions)
    np.testing.assert_array_equal(frames[:, -1], present)
    np.testing.assert_array_equal(frames[:, :-1][actions >= 0], past[actions >= 0])
    history = History((tf.constant(frames),), tf.constant(actions))
    np.testing.assert_allclose(policy.model.initial_inference(history).value, values, atol=1e-3)
