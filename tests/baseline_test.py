"""`--baseline`: the agent and a rule on the same episodes."""

import json

import numpy as np
import pandas as pd
import pytest

import muzero_tf
from muzero_tf import UserError
from muzero_tf.cli import messages
from muzero_tf.reporting import comparison, curves
from muzero_tf.studies.records import read_records
from tests import runs, tank

FLAGS = runs.TINY | dict(env="tests.tank:Tank", info_metrics="filled", max_env_steps=160)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    flags = FLAGS | dict(baseline="tests.tank:FillsThrice")
    return muzero_tf.fit(run_dir=tmp_path_factory.mktemp("run"), **flags)


@pytest.fixture(scope="module")
def agent(run):
    return muzero_tf.load(run, allow_imports=True)


@pytest.mark.parametrize("rule", [tank.half_full, tank.FillsThrice, "tests.tank:FillsThrice"])
def test_the_difference_is_paired_by_seed(agent, rule):
    result = agent.evaluate(episodes=6, baseline=rule)
    own = tank.returns(lambda x, _: agent.act(x), result["seeds"])
    other = tank.returns(rule if rule is tank.half_full else tank.FillsThrice(), result["seeds"])
    found = [result["baseline"][key] for key in ("mean_return", "difference", "standard_error")]
    assert result["returns"] == pytest.approx(own) and json.dumps(result)
    leads = own - other
    assert found == pytest.approx([other.mean(), leads.mean(), leads.std(ddof=1) / 6**0.5])


def test_a_run_closes_with_it_and_draws_its_level(run, tmp_path):
    found = run.baseline
    assert found["difference"] == pytest.approx(run.final_return - found["mean_return"])
    assert found["info"]["filled"]["mean"] == 3
    assert found["info"]["filled"]["difference"] == pytest.approx(run.info["filled"] - 3)
    said = messages.closing_lines(run, FLAGS)
    assert (
        f"difference is {found['difference']:+.4g}" in said and "filled: the baseline has 3" in said
    )
    assert runs.event_steps(run)["scalars", "evaluation/baseline"] == [160]
    (group,) = comparison.grouped(read_records([run.run_dir]))
    assert f"{found['difference']:+.4g}" in messages.table_lines([group.row()])
    assert curves.draw_curves([group], tmp_path / "curves.png").exists()


def test_a_run_and_random_play_can_be_the_baseline(agent, run):
    assert agent.evaluate(episodes=3, baseline=run)["baseline"]["difference"] == pytest.approx(0)
    assert (
        3 < agent.evaluate(episodes=8, baseline="random")["baseline"]["info"]["filled"]["mean"] < 10
    )


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (lambda observation: 0, r"must take \(observation, info\), not \(observation\)"),
        ("builtins:object", "needs a method __call__"),
        (lambda observation, info: 7, "returned.*7.*outside its space"),
        (lambda observation, info: 7 if info else 1, "returned.*7"),  # From its second move on.
        ("tests.tank:half_ful", "Did you mean half_full"),
        ("no/such/run", "--baseline=no/such/run does not exist"),
    ],
)
def test_a_faulty_baseline_is_refused_before_training(rule, message, tmp_path):
    with pytest.raises(UserError, match=message):
        muzero_tf.fit(run_dir=tmp_path / "run", baseline=rule, **FLAGS)
    assert not (tmp_path / "run").exists()


def test_all_that_reset_or_step_returned_is_named_as_the_mistake(agent):
    env = tank.Tank()
    for returned in (env.reset(seed=0), env.step(tank.HOLD)):
        with pytest.raises(UserError, match="pass its first item"):
            agent.act(returned)


@pytest.mark.parametrize("name", ["logs.csv", "logs.parquet"])
def test_a_recorded_table_reads_back(agent, name, tmp_path):
    result = agent.evaluate(episodes=3, record=tmp_path / name)
    frame = (pd.read_csv if name == "logs.csv" else pd.read_parquet)(tmp_path / name)
    expected = tank.table(lambda x, _: agent.act(x), 0, seeds=result["seeds"])
    np.testing.assert_allclose(frame[expected.columns], expected, rtol=1e-6)
    found = agent.evaluate(dataset=tmp_path / name)
    assert found["logged_return"] == pytest.approx(result["mean_return"])
    assert found["estimate"] is None and "fewer than 10 episodes" in found["reason"]
    with pytest.raises(UserError, match="would replace"):
        agent.evaluate(episodes=1, record=tmp_path / name)
