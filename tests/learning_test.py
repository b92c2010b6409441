"""MuZero's options, through the whole loop."""

import functools

import pytest

import muzero_tf
from tests import runs
from tests.tiny_envs import Aim, Dispatch

pytestmark = pytest.mark.slow

SMALL = dict(
    num_simulations=8,
    chance_codes=0,
    consistency_weight=0,
    warmup_steps=500,
    steps_per_update=4,
    eval_episodes=32,
    eval_min_steps=0,
    hidden_size=32,
    head_size=32,
    batch_size=32,
    unroll_steps=1,
    td_steps=1,
    learning_rate=0.005,
    max_env_steps=4000,
    quiet=True,
)
PUCT = dict(search="puct", num_simulations=24, q_normalization="bounds")
PUCT |= dict(chance_codes=8, consistency_weight=1, steps_per_update=8)  # As in the recipe.


@pytest.mark.parametrize(
    ("kind", "flags"),
    [
        ("box", dict(reanalyse_share=0.25, history=1)),
        ("multi_discrete", PUCT),
        ("multi_binary", dict(mixed_precision=True)),
    ],
)
@pytest.mark.long
def test_sampled_actions_find_each_cue_s_target(kind, flags, tmp_path):
    flags = SMALL | flags
    run = muzero_tf.fit(env=functools.partial(Aim, kind), run_dir=tmp_path, **flags)
    assert run.final_return > 0.9


@pytest.mark.parametrize(
    ("mixed", "flags"),
    [
        pytest.param(
            True, SMALL | dict(max_env_steps=3000, chance_codes=2), marks=pytest.mark.long
        ),
        (False, SMALL | dict(max_env_steps=2500)),
        (True, dict(agent="ppo", max_env_steps=8000, quiet=True)),
        (False, dict(agent="appo", max_env_steps=8000, quiet=True)),
    ],
)
def test_mixed_and_masked_actions_are_learned_within_the_mask(mixed, flags, tmp_path):
    env = functools.partial(Dispatch, mixed, masked=True)
    run = muzero_tf.fit(
        env=env, run_dir=tmp_path, **flags | dict(eval_min_steps=0, eval_episodes=32)
    )
    assert run.final_return > 1.9 and run.random_return < 1.75


@pytest.mark.usefixtures("without_xla")
def test_the_atari_preset_trains_once_it_is_made_small(tmp_path):
    sizes = dict(hidden_size=4, head_size=8, batch_size=4, unroll_steps=1, num_envs=1)
    budget = dict(warmup_steps=8, max_env_steps=16, replay_capacity=64, num_simulations=2)
    scoring = dict(eval_episodes=1, max_eval_episode_steps=3, quiet=True)
    run = muzero_tf.fit("atari", run_dir=tmp_path, **sizes, **budget, **scoring)
    assert run.updates == 8 and runs.metrics(run)[-1]["loss/consistency"] > 0
