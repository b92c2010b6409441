"""The user's own `VectorEnv`: only real steps are learned from, in each autoreset mode."""

import contextlib
import functools

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv
from gymnasium.vector.utils import batch_space
from gymnasium.wrappers.vector import DictInfoToList, TransformReward

import muzero_tf
from muzero_tf.agents.ppo.config import PpoConfig
from muzero_tf.core.acting import evaluator
from muzero_tf.core.acting.collector import Collector
from muzero_tf.core.learning.replay_learner import columns_for
from muzero_tf.envs import source
from muzero_tf.envs.discovery import discover_spec
from muzero_tf.envs.vector.batching import make_batch
from muzero_tf.replay.buffer import ReplayBuffer
from muzero_tf.training import launch
from tests import runs
from tests.core.counting_policy import CountingPolicy


class Countdown(gymnasium.Env):
    """Shows the steps left and the length, pays 1 a step, and forbids one action in turn.

    An episode of even length terminates, and any other meets a time limit.
    """

    observation_space = spaces.Box(0, 9, (2,))
    action_space = spaces.Discrete(3)

    def __init__(self, by_method=False):
        self.by_method = by_method
        if by_method:
            self.action_masks = self.mask

    def mask(self):
        return np.arange(3) != self.left % 3

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.left = self.length = int(self.np_random.integers(2, 7))
        return self.observe()

    def observe(self):
        info = {"paid": 2} | ({} if self.by_method else {"action_mask": self.mask()})
        return np.float32([self.left, self.length]), info

    def step(self, action):
        assert self.left and self.mask()[action]
        self.left -= 1
        observation, info = self.observe()
        over, even = not self.left, self.length % 2 == 0
        return observation, 1.0, over and even, over and not even, info


def batch(mode, by_method=False, wrap=lambda x: x):
    def make():
        copies = [lambda: Countdown(by_method)] * 3
        return wrap(SyncVectorEnv(copies, copy=False, autoreset_mode=mode))

    found = source.EnvSource("vector", make, info_metrics="paid")
    return contextlib.closing(make_batch(found, discover_spec(found), size=50))


@pytest.mark.parametrize("wrap", [lambda x: x, DictInfoToList], ids=["dict", "list"])
@pytest.mark.parametrize("by_method", [False, True])
@pytest.mark.parametrize("mode", AutoresetMode)
def test_replay_draws_every_real_step_and_no_other(mode, by_method, wrap):
    with batch(mode, by_method, wrap) as envs:
        rng, config = np.random.default_rng(0), PpoConfig(segment_steps=7)
        collector = Collector(CountingPolicy(), envs, config, 0, rng, "paid")
        outputs = [collector.collect({}, 0) for _ in range(8)]
    replay = ReplayBuffer(999, columns_for(envs.spec, {}), alpha=0, beta=0, priority_floor=1)
    for output in outputs:
        replay.add(output.segment)
        np.testing.assert_array_equal(
            output.metrics["info/paid"], 2 * output.metrics["actor/return"]
        )
    steps = sum(output.env_steps for output in outputs)
    assert (steps < 8 * 7 * 3) == (mode == AutoresetMode.NEXT_STEP)
    ids = np.unique(replay.sample(5000, rng).ids)
    assert steps - 3 <= len(ids) <= steps  # The newest steps wait for their successors.
    columns, (now, then) = replay.table.columns, replay.follow(ids, 1).slots
    (left, length), ended = columns["observation_0"][now].T, columns["terminated"][now]
    assert (columns["reward"][now] == 1).all()
    np.testing.assert_array_equal(ended, (left == 1) & (length % 2 == 0))
    np.testing.assert_array_equal(
        columns["observation_0"][then][~ended].T, [(left - 1)[~ended], length[~ended]]
    )


@pytest.mark.parametrize("mode", AutoresetMode)
def test_an_evaluation_plays_whole_episodes_and_repeats(mode):
    def play():
        with batch(mode) as envs:
            match = (200, 100, np.random.default_rng(0))
            return evaluator.finish(evaluator.play_episodes(CountingPolicy(), envs, *match))

    evaluation = play()
    assert len(evaluation.returns) == 200 and evaluation.returns == play().returns
    assert evaluation.mean_return == pytest.approx(4, abs=0.3)
    assert evaluation.info("paid") == {"paid": pytest.approx(2 * evaluation.mean_return)}


NEXT, SAME, DISABLED = AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP, AutoresetMode.DISABLED


class Shifts(VectorEnv):
    """Two copies, whose episodes take 3 and 5 steps that pay 1. It `does` what it may not say."""

    num_envs = 2
    single_observation_space, single_action_space = spaces.Box(0, 99, (1,)), spaces.Discrete(2)
    observation_space = batch_space(single_observation_space, 2)
    action_space = batch_space(single_action_space, 2)

    def __init__(self, says, does, final=None, heeds_mask=True, carries=False):
        self.metadata = {"autoreset_mode": says} if says else {}
        self.does, self.final = does, does == SAME if final is None else final
        self.heeds_mask, self.carries = heeds_mask, carries
        self.hour, self.stock, self.over = np.zeros(2), np.zeros(2), np.zeros(2, bool)

    def seen(self):
        return np.float32(self.stock % 7 if self.carries else self.hour)[:, None]

    def reset(self, *, seed=None, options=None):
        which = options["reset_mask"] if options and self.heeds_mask else slice(None)
        self.hour[which] = self.over[which] = 0
        return self.seen(), {}

    def step(self, actions):
        pausing = self.over & (self.does == NEXT)
        self.hour, self.stock = np.where(pausing, 0, self.hour + 1), self.stock + 1
        self.over = self.hour >= [3, 5]
        info = {"final_obs": self.seen(), "_final_obs": self.over} if self.final else {}
        if self.does == SAME:
            self.hour[self.over] = 0
        return self.seen(), 1.0 - pausing, self.over.copy(), np.zeros(2, bool), info


def returns_of(make):
    found = source.EnvSource("vector", make)
    with contextlib.closing(make_batch(found, discover_spec(found), size=2)) as envs:
        rng, config = np.random.default_rng(0), PpoConfig(segment_steps=80)
        output = Collector(CountingPolicy(), envs, config, 0, rng, "").collect({}, 0)
    return set(output.metrics["actor/return"])


@pytest.mark.parametrize(
    ("habits", "message"),
    [
        (dict(says=None, does=SAME), "does not say when.*\n.*AutoresetMode.NEXT_STEP"),
        (dict(says=None, does=NEXT), "does not say when"),
        (dict(says="same", does=SAME), "gives 'same' for when"),
        (dict(says=NEXT, does=SAME), "declares NEXT_STEP, but it gives .*final_obs"),
        (dict(says=NEXT, does=SAME, final=False), "after an end has a reward"),
        (dict(says=NEXT, does=DISABLED), "after an end has a reward or another end"),
        (dict(says=SAME, does=NEXT), "declares SAME_STEP, but an episode ended without"),
        (dict(says=SAME, does=NEXT, final=True), "at every end its observation equals"),
        (dict(says=SAME, does=DISABLED, final=True), "at every end its observation equals"),
        (dict(says=DISABLED, does=SAME), "declares DISABLED, but it gives .*final_obs"),
        (dict(says=DISABLED, does=NEXT, heeds_mask=False), "reset_mask.* leaves out"),
    ],
)
def test_a_vector_must_say_when_it_resets_and_keep_to_that(habits, message):
    with pytest.raises(muzero_tf.UserError, match=message):
        returns_of(lambda: Shifts(**habits))


@pytest.mark.parametrize("carries", [False, True])
@pytest.mark.parametrize("mode", AutoresetMode)
def test_one_that_does_is_taken_even_if_its_state_outlasts_an_episode(mode, carries):
    assert returns_of(lambda: Shifts(mode, mode, carries=carries)) == {3, 5}


def test_a_wrapper_may_add_to_the_reward_of_a_step_that_only_resets():
    assert returns_of(lambda: TransformReward(Shifts(NEXT, NEXT), lambda x: x + 1)) == {6, 10}


def test_flags_that_need_single_environments_are_refused():
    vector = functools.partial(gymnasium.make_vec, "CartPole-v1", 3)
    assert launch.new_run(dict(env="v"), {"env": vector}).settings.agent.num_envs == 3
    for flags in (dict(env_processes=1), dict(model="simulator")):
        with pytest.raises(muzero_tf.UserError, match="not a VectorEnv"):
            launch.new_run(dict(env="v", **flags), {"env": vector})


@pytest.mark.slow
def test_one_native_vector_trains_and_scores_and_stays_open(tmp_path):
    vector = gymnasium.make_vec("CartPole-v1", 16)  # It ignores `reset_mask`.
    run = muzero_tf.fit(env=vector, agent="ppo", max_env_steps=12_000, run_dir=tmp_path, quiet=True)
    assert run.final_return > 150 > 40 > run.random_return and not vector.closed
    assert sum("eval_return" in row for row in runs.metrics(run)) > 1
