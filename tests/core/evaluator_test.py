"""An evaluation plays out every episode that it begins."""

import numpy as np
import pytest

from muzero_tf.core.acting.evaluator import finish, play_episodes, step_limit
from muzero_tf.core.contract import Paired
from tests.core.counting_policy import CountingPolicy
from tests.envs.doubles import Clock, Scripted, Turn, batch_of, length_of


def run(envs, count=12, max_steps=100, policy=None, seed=0):
    rng = np.random.default_rng(seed)
    return finish(play_episodes(policy or CountingPolicy(), envs, count, max_steps, rng))


@pytest.mark.parametrize("num_envs", [1, 5, 12, 20])
def test_the_batchs_size_does_not_favour_short_episodes(num_envs):
    alone = batch_of(Clock, 1)
    run(alone)
    seeds = alone.environments[0].env.seeds
    lengths = [length_of(seed) for seed in seeds]
    assert len(set(seeds)) == 12
    assert len(set(lengths)) > 2

    evaluation = run(batch_of(Clock, num_envs))
    assert evaluation.returns == lengths
    assert (evaluation.env_steps, evaluation.cut_short) == (sum(lengths), 0)
    assert evaluation.mean_return == pytest.approx(sum(lengths) / 12)


def test_the_generator_decides_the_episodes():
    envs = batch_of("CartPole-v1", 2)
    assert run(envs, 4, seed=0) == run(envs, 4, seed=0) != run(envs, 4, seed=1)


def test_only_episodes_that_outlast_the_step_limit_are_cut_short():
    whole, cut = (run(batch_of(Clock, 3), 30, max_steps) for max_steps in (100, 3))
    assert {3, 4} <= set(whole.returns)
    assert cut.returns == [min(score, 3) for score in whole.returns]
    assert cut.cut_short == sum(score > 3 for score in whole.returns)


def test_scores_are_not_clipped():
    turns = Turn(), Turn(reward=1000), Turn(reward=-30.5, terminated=True)
    assert run(batch_of(lambda: Scripted(*turns), 2), 3).returns == [969.5] * 3


def test_the_policy_does_not_explore_and_forgets_each_episode():
    policy = CountingPolicy()
    run(batch_of(Clock, 3), policy=policy)
    for call in policy.calls:
        assert not call["explore"]
        seed, time, _ = call["observation"].T
        live = time < length_of(seed)
        np.testing.assert_array_equal(call["count"][live], time[live])


def test_the_episodes_do_not_depend_on_who_plays_them():
    """Beyond `count`, seeds are drawn as they are needed."""
    played = [
        finish(
            play_episodes(
                CountingPolicy(), batch_of(Clock, 2), 2, 100, np.random.default_rng(0), None, 60, x
            )
        ).returns
        for x in ("greedy", "random")
    ]
    assert played[0] == played[1] and len(played[0]) > 10


def test_a_lead_shows_in_pairs_though_the_episodes_differ_far_more():
    luck = np.random.default_rng(0).normal(0, 100, 8)
    paired = Paired.of([*(luck + np.linspace(4, 6, 8)), 1e6], luck)
    assert paired.is_ahead and (paired.lead, paired.episodes) == (pytest.approx(5), 8)
    assert not Paired.of(luck[::-1] + 5, luck).is_ahead


@pytest.mark.parametrize(("length", "limit"), [(3, 10), (12, 24), (101, 10)])
def test_the_step_limit_makes_room_for_an_episode_that_ends_by_itself(length, limit):
    turns = *[Turn()] * length, Turn(truncated=True)
    assert finish(step_limit(CountingPolicy(), batch_of(lambda: Scripted(*turns), 2), 10)) == limit
