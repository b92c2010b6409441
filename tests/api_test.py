"""`fit` and `load`, and what a run leaves in its folder."""

import functools
import re

import numpy as np
import pytest

import muzero_tf
from muzero_tf import UserError
from muzero_tf.storage.run_directory import RunDirectory
from tests import runs
from tests.runs import TINY_MUZERO
from tests.tiny_envs import Drift, ThreeEndings

pytestmark = pytest.mark.slow

SCALARS = """
    loss/total loss/weighted loss/value loss/reward loss/policy optimizer/learning_rate
    optimizer/gradient_norm optimizer/dead_share
    actor/games actor/return actor/episode_length actor/temperature
    actor/visit_entropy replay/size evaluation/return throughput/env_steps_per_second
    throughput/updates_per_second time/collect_seconds time/learn_seconds time/evaluate_seconds
    time/checkpoint_seconds traces/policy traces/train_step
"""
HISTOGRAMS = """
    replay/priorities batch/weights batch/indices targets/value targets/reward targets/policy
    targets/value_encoded targets/reward_encoded predictions/value predictions/reward
    predictions/policy norms/gradients norms/parameters
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return muzero_tf.fit(**TINY_MUZERO, run_dir=tmp_path_factory.mktemp("run"))


def test_the_ratio_of_updates_to_steps_holds(run):
    assert (run.env_steps, run.updates) == (480, (480 - 32) / 4)
    assert (run.status, run.stop_reason) == ("finished", "max_env_steps")


def test_every_metric_is_in_the_event_files_and_in_the_docs(run):
    expected = {("scalars", tag) for tag in SCALARS.split()}
    expected |= {("histograms", tag) for tag in HISTOGRAMS.split()}
    assert set(runs.event_steps(run)) == expected
    page = "".join(
        (runs.ROOT / f"docs/{name}.md").read_text("utf-8") for name in ("muzero", "runs")
    )
    assert [tag for _, tag in expected if f"`{tag}`" not in page] == []


def test_summary_and_metrics_agree_with_the_best_checkpoint(run):
    summary, rows = runs.summary(run), runs.metrics(run)
    assert [row["env_steps"] for row in rows] == [80, 160, 240, 320, 400, 480]
    assert all(row["wall_seconds"] > 0 for row in rows)
    score, step = max(
        (row["eval_return"], row["env_steps"]) for row in rows if "eval_return" in row
    )
    best = RunDirectory(run.run_dir).checkpoints.read_best()
    assert (best["score"], best["env_steps"]) == (score, step)
    assert summary["best_return"] == run.best_return == score != run.final_return
    assert summary["format_version"] == 2 and summary["versions"]["tensorflow"]


def test_the_stored_flags_repeat_the_run_to_the_last_bit(run, tmp_path):
    again = muzero_tf.fit(run.run_dir / "config.flags", run_dir=tmp_path)
    assert runs.same_weights(run, again)
    assert again.final_return == run.final_return


def test_a_finished_run_is_left_untouched(run):
    before = runs.contents(run)
    assert muzero_tf.fit(**TINY_MUZERO, run_dir=run.run_dir) == run
    assert runs.contents(run) == before


def test_a_finished_run_names_a_new_flag_that_it_does_not_take(run, capsys):
    before = runs.contents(run)
    assert muzero_tf.fit(run_dir=run.run_dir, learning_rate=0.125, quiet=False) == run
    assert re.search("changes nothing: .*--learning_rate=0.125", capsys.readouterr().err)
    assert runs.contents(run) == before


def test_a_loaded_agent_acts_and_checks_its_input(run):
    agent = muzero_tf.load(run, num_simulations=5)
    assert agent.act([0.5, 0.0]) in Drift.action_space
    assert agent.value([0.5, 0.0]) < 0
    with pytest.raises(UserError, match=r"shape \(3,\)"):
        agent.act([0.0, 0.0, 0.0])
    with pytest.raises(UserError, match="best, latest"):
        muzero_tf.load(run, checkpoint="last")


@pytest.mark.usefixtures("without_xla")
def test_a_run_shorter_than_its_warm_up_is_scored_though_episodes_never_end(
    tmp_path, capsys, caplog
):
    flags = dict(env=lambda: Drift(limit=None), max_env_steps=1, max_eval_episode_steps=7, seed=1)
    with pytest.raises(UserError, match=r"the agent is untrained.*Raise --max_env_steps"):
        muzero_tf.fit(**TINY_MUZERO | flags, run_dir=tmp_path)
    result = runs.summary(tmp_path)
    assert (result["status"], result["updates"]) == ("untrained", 0) and result["final_return"] < 0
    (warning,) = result["warnings"]
    assert "--max_eval_episode_steps=7" in warning and warning in capsys.readouterr().err
    assert muzero_tf.load(tmp_path).value([0, 0]) == pytest.approx(0, abs=1e-4)
    assert "its agent is untrained" in caplog.text
    run = muzero_tf.fit(**TINY_MUZERO | flags | dict(max_env_steps=64), run_dir=tmp_path)
    assert (run.status, run.warnings) == ("finished", [warning]) and run.updates


def test_another_factory_of_the_same_name_is_not_taken_for_the_run_s(tmp_path):
    one, another = (lambda make=make: make() for make in (Drift, ThreeEndings))
    muzero_tf.fit(**runs.TINY | dict(env=one, max_env_steps=64), run_dir=tmp_path)
    with pytest.raises(UserError, match="does not have the spaces"):
        muzero_tf.fit(**runs.TINY | dict(env=another, max_env_steps=64), run_dir=tmp_path)


@pytest.mark.usefixtures("without_xla")
def test_rewards_past_a_support_that_was_asked_for_stop_the_run(tmp_path):
    generous = functools.partial(Drift, lambda env: setattr(env, "reward", 100))
    with pytest.raises(UserError, match=r"reward of size 100 is clipped to 34\.59"):
        muzero_tf.fit(**TINY_MUZERO | dict(env=generous, normalize_rewards=False), run_dir=tmp_path)
    assert runs.summary(tmp_path)["status"] == "failed"


def spoil(attribute, env):
    if env.lifetime == 7:
        setattr(env, attribute, getattr(env, attribute) * np.nan)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (dict(env=lambda: Drift(functools.partial(spoil, "position"))), "step 7.*observation"),
        (dict(env=lambda: Drift(functools.partial(spoil, "reward"))), "step 7.*reward is nan"),
        (dict(learning_rate=1e30), "learner's (gradient|value loss) became NaN.*--learning_rate"),
    ],
)
@pytest.mark.usefixtures("without_xla")
def test_a_nan_names_its_origin_and_leaves_a_good_checkpoint(flags, message, tmp_path):
    with pytest.raises(UserError, match=message):
        muzero_tf.fit(**TINY_MUZERO | flags, run_dir=tmp_path, checkpoint_every_steps=16)
    assert runs.summary(tmp_path)["status"] == "failed"
    latest = RunDirectory(tmp_path).checkpoints.read_latest()
    assert latest["env_steps"] >= 16
    assert all(np.isfinite(weight).all() for weight in latest["weights"].values())


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (dict(env="CartPole-v1", discont=0.9), "Did you mean --discount?"),
        (dict(env="CartPole-v1", discount=2), "--discount must be at most 1"),
        (dict(env="CartPole-v1", network="residual"), "Use --network=mlp"),
        (dict(env="Cartpole-v1"), "Did you mean: `CartPole`?"),
        (dict(env="tests.tiny_envs:Drifts"), "Did you mean Drift?"),
        (dict(env=lambda size: Drift()), "made without arguments"),
        (dict(env="CartPole", max_env_steps="40.000"), "whole number"),
        (dict(config=Drift), "Pass an environment as env="),
        (dict(env="CartPole-v1", augment_shift=2), "Use --augment_shift=0"),
        (dict(env=Drift()), "function that makes a new environment"),
        (dict(), "--env=CartPole-v1"),
    ],
)
def test_a_mistake_is_named_before_any_folder_is_made(flags, message, tmp_path):
    with pytest.raises(UserError, match=re.escape(message)):
        muzero_tf.fit(**flags, run_dir=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_folder_holding_other_things_is_refused(tmp_path):
    (tmp_path / "summary.json").write_text('{"thesis": "mine"}')
    before = runs.contents(tmp_path)
    with pytest.raises(UserError, match="other things"):
        muzero_tf.fit(**TINY_MUZERO, run_dir=tmp_path)
    with pytest.raises(UserError, match="holds no run"):
        muzero_tf.load(tmp_path)
    assert runs.contents(tmp_path) == before
