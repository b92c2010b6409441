"""A warm start measures the new task's units, and drops weights that would be in the way."""

import numpy as np
import pytest
from gymnasium import spaces

import muzero_tf
from muzero_tf.core.learning import units
from muzero_tf.storage.run_directory import RunDirectory
from tests import habits

BRIEF = dict(eval_episodes=16, eval_min_steps=0, quiet=True)
AGENTS = {
    "dqn": dict(hidden_size=16, warmup_steps=100, epsilon_steps=500, max_env_steps=1024),
    "ppo": dict(hidden_size=16, max_env_steps=2048, epochs=4),
}


class Dial(habits.Echo):
    """Echo in other units. With a `turn`, each cue calls for another action."""

    observation_space = spaces.Box(-np.inf, np.inf, (1,))

    def __init__(self, zero=0, gain=1, wage=0, price=1, turn=0):
        self.zero, self.gain, self.wage, self.price, self.turn = zero, gain, wage, price, turn

    def step(self, action):
        observation, reward, *rest = super().step((action + self.turn) % 3)
        return observation, self.wage + self.price * reward, *rest

    def show(self):
        return np.float32([self.zero + self.gain * self.cue])


@pytest.fixture(scope="module", params=AGENTS)
def old(request, tmp_path_factory):
    flags = dict(agent=request.param, learning_rate=0.01, **AGENTS[request.param], **BRIEF)
    run = muzero_tf.fit(env=Dial, run_dir=tmp_path_factory.mktemp("old"), **flags)
    assert run.final_return == 5
    return run


def begun(old, folder, **kwargs):
    """A run that stops at its first evaluation, with its checkpoint."""
    flags = dict(env_kwargs=kwargs, stop_at_return=-1e9, run_dir=folder, **BRIEF)
    run = muzero_tf.fit(env=Dial, init_from=old, **flags)
    return run, RunDirectory(run).checkpoints.read_best()


@pytest.mark.slow
@pytest.mark.usefixtures("without_xla")
class TestAWarmStart:
    def test_in_the_same_units_takes_every_weight_as_it_is(self, old, tmp_path):
        expected = RunDirectory(old).checkpoints.read_best()["weights"]
        weights = begun(old, tmp_path)[1]["weights"]
        for path in expected.keys() - {"actor_critic/version"}:
            np.testing.assert_array_equal(weights[path], expected[path])

    def test_in_other_units_plays_as_well_from_its_first_step(self, old, tmp_path):
        run, saved = begun(old, tmp_path, zero=273.15, gain=1e3, wage=1, price=2**-10)
        assert run.final_return == 5 + 5 * 2**-10 and not run.warnings
        assert saved["flags"]["reward_offset"] == 1
        assert saved["weights"]["scales/fixed_unit/size"] == 2**-10

    def test_after_an_offset_keeps_the_scale_that_it_has_learned(self, old, tmp_path):
        run, saved = begun(old, tmp_path, zero=273)
        variance = "scales/leaf_0/variance"
        expected = RunDirectory(old).checkpoints.read_best()["weights"][variance]
        assert run.final_return == 5 and saved["weights"][variance] == expected

    def test_whose_habits_no_longer_pay_begins_anew(self, old, tmp_path):
        run, saved = begun(old, tmp_path, turn=1)
        assert "starts from new weights" in run.warnings[0]
        assert saved["weights"]["scales/leaf_0/count"] == 0
        assert saved["flags"].get("epsilon_steps", 500) == 500

    @pytest.mark.parametrize("old", ["dqn"], indirect=True)  # PPO has no warm-up.
    def test_that_begins_anew_and_makes_no_update_is_untrained(self, old, tmp_path):
        flags = dict(env_kwargs=dict(turn=1), max_env_steps=1, segment_steps=1, num_envs=1)
        with pytest.raises(muzero_tf.UserError, match="untrained"):
            muzero_tf.fit(env=Dial, init_from=old, run_dir=tmp_path, **flags, **BRIEF)


def test_only_the_entries_that_have_changed_are_measured_again():
    def moments(mean, variance):
        return {"seen/mean": np.float32(mean), "seen/variance": np.float32(variance)}

    old = moments([0, 0, 0, 0, 0], [1, 1, 1, 1, 1])
    new = units.with_new_observations(old, moments([1, 9, 0, 0, 0], [2, 1, 900, 1e-4, 0]))
    np.testing.assert_equal(new, moments([0, 9, 0, 0, 0], [1, 1, 900, 1e-4, 1]))
    assert units.with_new_observations(old, moments([1] * 5, [2] * 5)) is old
