"""`--init_from`, from the stored runs of every agent."""

import numpy as np
import pytest

import muzero_tf
from examples.inventory import Inventory
from muzero_tf import UserError
from muzero_tf.storage.run_directory import RunDirectory
from muzero_tf.training import launch
from muzero_tf.training.setup import request
from tests import runs

STORED = runs.ROOT / "testdata/runs"
BRIEF = dict(eval_episodes=1, eval_min_steps=0, max_eval_episode_steps=5, quiet=True)


def settings(name, **flags):
    return launch.new_run(
        request.resolve(dict(init_from=STORED / f"format_1_{name}", **flags))
    ).settings


@pytest.mark.slow
@pytest.mark.usefixtures("without_xla")
@pytest.mark.parametrize("name", ["cartpole", "dqn", "ppo", "appo", "prima"])
def test_a_new_run_begins_with_the_source_s_weights(name, tmp_path):
    source = STORED / f"format_1_{name}"
    flags = dict(eval_episodes=1, quiet=True) if name == "prima" else BRIEF
    before = runs.contents(source)
    run = muzero_tf.fit(init_from=source, seed=5, stop_at_return=-1e9, run_dir=tmp_path, **flags)
    old, new = (RunDirectory(x).checkpoints for x in (source, run.run_dir))
    state, expected = new.read_latest(["format_version", "learner"]), old.read_best()["weights"]
    for network in state["learner"].keys() & {"online", "target"}:
        np.testing.assert_equal(state["learner"][network], expected)
    assert run.env_steps == 0 and runs.contents(source) == before


def test_flags_are_the_source_s_but_for_budgets_and_those_that_are_given():
    stored = RunDirectory(STORED / "format_1_dqn").stored_flags()
    taken = settings(
        "dqn", learning_rate=0.5, max_env_steps=77, env_kwargs={"sutton_barto_reward": True}
    )
    assert (taken.run.agent, taken.run.env) == ("dqn", stored["env"])
    assert taken.agent.hidden_size == stored["hidden_size"] != 128
    assert (taken.agent.learning_rate, taken.agent.schedule_steps) == (0.5, 77)
    assert settings("ppo", agent="appo").agent.hidden_size == settings("ppo").agent.hidden_size


@pytest.mark.usefixtures("without_xla")
def test_arguments_are_laid_over_the_old_ones_and_shared_scales_are_no_start(tmp_path):
    flags = dict(max_env_steps=64, **runs.BRIEF_DQN, **BRIEF)
    old = muzero_tf.fit(env=Inventory, env_kwargs={"days": 3}, run_dir=tmp_path / "a", **flags)
    for _ in range(2):
        new = muzero_tf.fit(
            init_from=old, env_kwargs={"demand": 2}, run_dir=tmp_path / "b", **flags
        )
    assert RunDirectory(new).stored_flags()["env_kwargs"] == '{"days": 3, "demand": 2}'
    with pytest.raises(UserError, match="lacks 6 of"):
        muzero_tf.fit(init_from=old, agent="ppo", run_dir=tmp_path / "c")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (dict(env="Acrobot-v1"), r"differ in observation and the actions\.\n.*\(4,\).*\n.*\(6,\)"),
        (dict(hidden_size=3), r"kernel has shape \(4, \d+\), .* \(4, 3\).*--hidden_size=3 \(was"),
        (dict(agent="ppo"), r"lacks 5 of this run.s 6 layers.*--agent=ppo \(was dqn\)"),
        (dict(agent="prima", env=""), "is a run of dqn"),
        (dict(init_from="nowhere"), "--init_from=nowhere does not exist"),
    ],
)
def test_what_does_not_fit_is_named_and_nothing_is_written(flags, message, tmp_path):
    with pytest.raises(UserError, match=message):
        muzero_tf.fit(**dict(init_from=STORED / "format_1_dqn", run_dir=tmp_path / "run") | flags)
    assert not (tmp_path / "run").exists()
