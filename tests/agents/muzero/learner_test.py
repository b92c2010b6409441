"""Updates move the online networks, the target and the priorities, and all of it can be saved."""

import numpy as np
import pytest
import tensorflow as tf

from muzero_tf.core.acting.history import History
from muzero_tf.envs.spaces import Leaf
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.errors import NonFiniteError
from muzero_tf.networks.weights import VariableSet
from muzero_tf.storage.archive import read_archive, write_archive
from tests.agents.muzero.tiny import random_weights, tiny_agent
from tests.replay.recorded_play import NUM_ACTIONS, Play, copy_table, make_buffer, stored_states

SPEC = EnvSpec((Leaf((), (1,), "float32", scale=0.05),), NUM_ACTIONS)
SETTINGS = {
    "tau": 0.2,
    "discount": 0.5,
    "td_steps": 1,
    "learning_rate": 0.1,
    "learning_rate_floor": 0.01,
    "priority_alpha": 0.5,
    "priority_floor": 0.01,
}


def make_agent(**changes):
    return tiny_agent(SPEC, **SETTINGS | changes)


def make_learner(seed=0, **changes):
    return make_agent(**changes).make_learner(seed, tf.distribute.get_strategy())


def weights_of(networks):
    return VariableSet(networks.variables).read()


def value_of(networks, state):
    history = History((tf.fill((1, 1, 1), float(state)),), tf.zeros((1, 0), tf.int32))
    return float(networks.initial_inference(history).value[0])


@pytest.fixture(scope="module")
def shared_learner():
    learner = make_learner()
    return learner, learner.get_state()


@pytest.fixture
def eagerly():
    """Spares a compilation."""
    tf.config.run_functions_eagerly(True)
    yield
    tf.config.run_functions_eagerly(False)


@pytest.fixture
def play():
    return Play()


@pytest.fixture
def learner(shared_learner, play):
    """A learner with unrelated online and target weights, and only `play` in its replay."""
    learner, initial = shared_learner
    learner.replay = make_buffer(32, alpha=0.5)
    online, target = (random_weights(learner.online, seed) for seed in (1, 2))
    learner.set_state(initial | {"online": online, "target": target})
    learner.observe(play.segment(8))
    return learner


def test_learner_target_and_policy_start_from_the_same_weights():
    learner, policy = make_learner(seed=3), make_agent().make_policy()
    weights = learner.get_weights()
    policy.set_weights(weights)
    assert learner.target is not learner.online
    for networks in (learner.online, learner.target, policy.model):
        np.testing.assert_equal(weights_of(networks), weights)
    other = make_learner(seed=4).get_weights()
    assert any(np.any(weights[path] != other[path]) for path in weights)


def test_there_is_nothing_to_learn_until_an_outcome_is_known():
    learner, play = make_learner(), Play(terminate=0, truncate=0)
    learner.observe(play.segment(1))
    assert not learner.can_update
    assert learner.histograms() == {}
    learner.observe(play.segment(1))
    assert learner.can_update


def test_the_target_follows_the_updated_weights_by_tau(learner):
    for _ in range(2):
        online, target = learner.get_weights(), weights_of(learner.target)
        learner.update(0)
        updated = learner.get_weights()
        for path, moved in weights_of(learner.target).items():
            assert np.any(updated[path] != online[path]), path
            np.testing.assert_allclose(moved, 0.8 * target[path] + 0.2 * updated[path], atol=1e-6)


def assert_priorities_are_written_back(learner, play, bootstrap_networks):
    errors = {}
    for row, state in stored_states(learner.replay).items():
        states, steps = play.future(state)
        if steps:
            target = steps[0].reward
            if not steps[0].terminated:
                discount = -0.5 if steps[0].player_changed else 0.5
                target += discount * value_of(bootstrap_networks, states[1])
            errors[row] = value_of(learner.online, state) - target
    learner.update(0)
    drawn = learner.histograms()["batch/indices"]
    assert 1 < len(set(drawn)) < len(errors)
    expected = [max(abs(error), 0.01) if row in drawn else 1 for row, error in errors.items()]
    np.testing.assert_allclose(learner.replay.priorities() ** 2, expected, atol=1e-3)


def test_priorities_become_the_errors_against_the_target_networks_bootstrap(learner, play):
    assert_priorities_are_written_back(learner, play, learner.target)


def test_adamw_with_no_target_network_bootstraps_from_the_online_one(play, eagerly):
    learner = make_learner(target_network=False, optimizer="adamw", weight_decay=0)
    before = random_weights(learner.online)
    VariableSet(learner.online.variables).write(before)
    learner.observe(play.segment(8))
    assert_priorities_are_written_back(learner, play, learner.online)
    # Adam's first step has the size of the rate, whatever the gradient.
    moves = [np.abs(after - before[path]).max() for path, after in learner.get_weights().items()]
    np.testing.assert_allclose(moves, 0.1, rtol=0.02)


def test_the_rate_decays_with_environment_steps_to_its_floor(learner):
    rates = [learner.update(steps)["optimizer/learning_rate"] for steps in (0, 50, 100, 500)]
    np.testing.assert_allclose(rates, [0.1, 0.01, 0.001, 0.001], rtol=1e-5)


def test_compiling_changes_no_state(learner):
    before = learner.get_state()
    learner.compile()
    np.testing.assert_equal(learner.get_state(), before)


def test_updates_lower_every_loss(learner):
    metrics = [learner.update(30) for _ in range(200)]
    for name in ("loss/value", "loss/reward", "loss/policy"):
        losses = [update[name] for update in metrics]
        assert np.mean(losses[-20:]) < np.mean(losses[:5]), name


def test_a_restored_learner_learns_on_as_the_original_does(learner, play, tmp_path):
    for _ in range(4):
        learner.observe(play.segment(3))
        learner.update(0)
    write_archive(tmp_path / "state.npz", learner.get_state())
    restored = make_learner(seed=99)
    for name, table in learner.tables.items():
        copy_table(table, restored.tables[name])
    restored.set_state(read_archive(tmp_path / "state.npz"))

    for env_steps in (10, 20, 30):
        segment = play.segment(2)
        learner.observe(segment)
        restored.observe(segment)
        np.testing.assert_equal(restored.update(env_steps), learner.update(env_steps))
    np.testing.assert_equal(restored.get_state(), learner.get_state())


@pytest.mark.parametrize("head", ["value", "reward", "policy"])
def test_a_nan_names_its_loss_and_reaches_neither_priorities_nor_actors(learner, head):
    weights = learner.get_weights()
    (path,) = (path for path in weights if path.endswith(f"/{head}/bias"))
    VariableSet(learner.online.variables).write({**weights, path: weights[path] * np.nan})
    with pytest.raises(NonFiniteError, match=f"{head} loss became NaN.*--learning_rate"):
        learner.update(0)
    np.testing.assert_array_equal(learner.replay.priorities(), 1)
    with pytest.raises(NonFiniteError, match="weight"):
        learner.get_weights()
