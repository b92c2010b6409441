"""Forecasts, novelty and limits, on a tank whose future is known."""

import numpy as np
import onnxruntime
import pytest

import muzero_tf
from muzero_tf import UserError
from tests import runs
from tests.tank import DRAIN, FILL, HOLD, Tank, seen

pytestmark = pytest.mark.slow

SMALL = dict(hidden_size=32, head_size=32, model_size=32, batch_size=64, warmup_steps=1000)
SMALL |= dict(eval_episodes=4, eval_min_steps=0, horizon=1, steps_per_update=1, quiet=True)
BELOW_60 = {"level": (None, 60)}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return muzero_tf.fit(
        env=Tank, run_dir=tmp_path_factory.mktemp("x"), max_env_steps=2500, **SMALL
    )


@pytest.fixture(scope="module")
def agent(run):
    return muzero_tf.load(run, "latest")


def test_a_forecast_has_the_true_mean_and_spread(agent, run):
    before = runs.contents(run)
    future = agent.predict(seen(50), [FILL, FILL, DRAIN, HOLD])
    mean, low, high = (
        np.ravel([x["level"] for x in side]) for side in (future.mean, future.low, future.high)
    )
    np.testing.assert_allclose(mean, [55, 60, 55, 55], atol=1.5)
    np.testing.assert_allclose(high - low, 2 * 1.645 * np.sqrt([1, 2, 3, 4]), rtol=0.3)
    np.testing.assert_allclose(future.rewards, mean / 100, atol=0.05)
    assert min(future.alive) > 0.95 and runs.contents(run) == before


def test_a_forecast_says_how_it_read_the_actions(agent):
    with pytest.raises(UserError, match=r"list of 2 actions, one for each step.* 7 at step 1"):
        agent.predict(seen(50), [FILL, 7])


def test_a_state_unlike_those_of_training_is_strange(agent):
    assert agent.novelty(seen(50)) < 0.9 and agent.novelty(seen(50, air=30)) > 0.99
    assert agent.evaluate(Tank, episodes=8)["strange_share"] < 0.1
    assert agent.evaluate(Tank(air=30), episodes=2)["strange_share"] > 0.9


def test_a_reading_outside_its_space_is_refused_by_its_key(agent):
    for use in (agent.act, agent.value, agent.novelty, lambda x: agent.act_batch([seen(5), x])):
        with pytest.raises(UserError, match=r"level.* is 5000.*from 0 to 100"):
            use(seen(5000))


def test_limits_change_the_move_without_training(agent):
    assert agent.act(seen(56)) == agent.act(seen(40), limits=BELOW_60) == FILL
    assert agent.act_batch([seen(40), seen(55), seen(59)], limits=BELOW_60).tolist() == [2, 1, 0]
    result = agent.evaluate(Tank, episodes=8, limits=BELOW_60)
    assert result["breach_share"] < 0.02 and 10 < result["mean_return"] < 12


def test_a_plan_says_when_a_breach_cannot_be_helped(agent):
    safe, lost = (agent.plan(seen(x), limits=BELOW_60) for x in (40, 80))
    assert (safe.action, lost.action) == (FILL, DRAIN) and safe.risk < 0.02 < 0.98 < lost.risk
    assert lost.observations[0]["level"] == pytest.approx(75, abs=2)
    assert len(lost.observations) == len(lost.line)


def test_explain_draws_the_forecasts(agent, tmp_path):
    result = agent.evaluate(Tank, episodes=1, explain=tmp_path, limits=BELOW_60)
    assert str(tmp_path / "forecast.png") in result["files"]
    assert (tmp_path / "forecast.png").read_bytes().startswith(b"\x89PNG")


def test_an_export_takes_the_bounds_as_inputs(agent, tmp_path):
    written = agent.export(tmp_path / "model.onnx", "onnx", limits=BELOW_60)
    assert written["limits"] == ["low_observation_level", "high_observation_level"]
    session, moves = onnxruntime.InferenceSession(tmp_path / "model.onnx"), set()
    for high in (40, 60, 90):
        for level in (30, 55, 70):
            inputs = {f"observation_{key}": x[None] for key, x in seen(level).items()}
            inputs |= dict(zip(written["limits"], np.float32([[[-1e30]], [[high]]]), strict=True))
            inputs["legal_actions"] = np.ones((1, 3), bool)
            (action,) = session.run(["action"], inputs)[0]
            assert action == agent.act(seen(level), limits={"level": (None, high)})
            moves.add(action)
    assert moves == {DRAIN, HOLD, FILL}


def test_a_time_budget_says_which_plan_it_took(run, monkeypatch):
    lines = lambda snapshot: 0.1 + 0.1 * snapshot.config.num_simulations  # noqa: E731
    monkeypatch.setattr("muzero_tf.inference.budget._milliseconds", lines)
    agent = muzero_tf.load(run, "latest", milliseconds=2)
    assert 10 <= agent.num_simulations <= 19
    assert agent.plan(seen(50)).visit_counts.sum() <= agent.num_simulations
    with pytest.raises(UserError, match="Give one"):
        muzero_tf.load(run, milliseconds=2, num_simulations=4)


@pytest.mark.long
def test_exploring_keeps_the_limits_of_training(tmp_path):
    flags = SMALL | dict(max_env_steps=2000, log_every_steps=200, limits=BELOW_60)
    run = muzero_tf.fit(env=Tank, run_dir=tmp_path, **flags)
    shares = [x["actor/breach_share"] for x in runs.metrics(run) if "actor/breach_share" in x]
    assert np.mean(shares[-2:]) < 0.02 < 0.1 < np.mean(shares[:4])
    agent = muzero_tf.load(run, "latest")
    assert agent.act(seen(59)) == DRAIN and agent.evaluate(episodes=4)["breach_share"] < 0.02


def test_a_simulator_s_agent_keeps_limits_through_its_copies(tmp_path):
    flags = runs.TINY_MUZERO | dict(env=Tank, model="simulator", max_env_steps=64, eval_episodes=1)
    agent, env = muzero_tf.load(muzero_tf.fit(run_dir=tmp_path, **flags)), Tank()
    env.reset(seed=0)
    env.level = 50.0
    for limit, move in (((None, 49), DRAIN), ((51, None), FILL)):
        plan = agent.plan(seen(50), simulator=env, limits={"level": limit})
        assert plan.action == move == agent.act(seen(50), simulator=env, limits={"level": limit})
        assert plan.risk == 0 and env.level == 50


def test_an_agent_without_such_a_model_names_one_that_has(tmp_path):
    agent = muzero_tf.load(
        muzero_tf.fit(run_dir=tmp_path, **runs.TINY | dict(env=Tank)), allow_imports=True
    )
    uses = agent.novelty, lambda x: agent.predict(x, [0]), lambda x: agent.act(x, limits=BELOW_60)
    for use in uses:
        with pytest.raises(UserError, match="--agent=lookahead has one"):
            use(seen(50))
