"""Every agent that plays an environment is held to the same conventions, through the whole loop."""

import functools
import statistics

import pytest

import muzero_tf
from tests import runs
from tests.tiny_envs import Aim, Drift, MaskedCue, ThreeEndings

SMALL = {
    "lookahead": dict(
        head_size=16,
        model_size=16,
        batch_size=32,
        tau=0.2,
        num_envs=16,
        steps_per_update=4,
        learning_rate=0.01,
        horizon=2,
    ),
    "muzero": dict(
        num_simulations=4,
        chance_codes=0,
        consistency_weight=0,
        head_size=16,
        batch_size=32,
        tau=0.2,
        num_envs=16,
        steps_per_update=4,
        learning_rate=0.01,
    ),
    "dqn": dict(batch_size=32, learning_rate=0.01, target_every_updates=10, epsilon_steps=1000),
    "ppo": dict(batch_size=32, learning_rate=0.01, epochs=4),
    "appo": dict(batch_size=32, learning_rate=0.01, epochs=4),
}
# The options that add state of their own.
STATEFUL = {
    "lookahead": dict(warmup_steps=32, priority_alpha=0.5, eval_min_steps=0),
    "muzero": dict(warmup_steps=32, overlap=True, chance_codes=2, consistency_weight=1),
    "dqn": dict(warmup_steps=32, dueling=True, priority_alpha=0.6, tau=0.5),
    "ppo": dict(rnd=True, rnd_features=8, rnd_warmup_steps=100),
    "appo": dict(lstm_size=8, kl_weight=0.2, value_learning_rate=0.02),
}

every_agent = pytest.mark.parametrize("agent", SMALL)


def fit(agent, run_dir, **flags):
    common = dict(agent=agent, hidden_size=16, segment_steps=4, max_env_steps=4000, quiet=True)
    return muzero_tf.fit(**common | SMALL[agent] | flags, run_dir=run_dir)


@every_agent
@pytest.mark.slow
def test_a_time_limit_bootstraps_and_termination_wins(agent, tmp_path):
    # Half of all time limits fall on the last step of a segment.
    run = fit(agent, tmp_path, env=ThreeEndings, discount=0.9, segment_steps=2, max_env_steps=5000)
    loaded = muzero_tf.load(run, checkpoint="latest")
    assert [loaded.value(ending) for ending in range(3)] == pytest.approx([10, 1, 1], rel=0.05)


@every_agent
@pytest.mark.slow
def test_memory_masks_and_nested_spaces_reach_the_loaded_agent(agent, tmp_path):
    memory = dict(lstm_size=16) if agent == "appo" else dict(history=1)
    loaded = muzero_tf.load(fit(agent, tmp_path, env=MaskedCue, **memory))
    env, rewards = MaskedCue(), []
    for seed in range(20):
        loaded.reset()
        observation, info = env.reset(seed=seed)
        for _ in range(2):
            action = loaded.act(observation, info["action_mask"])
            observation, reward, _, _, info = env.step(action)
        rewards.append(reward)
    assert rewards == [1.0] * 20

    with pytest.raises(muzero_tf.UserError, match="trained with action masks"):
        loaded.act(observation)
    with pytest.raises(muzero_tf.UserError, match="not a list of action ids"):
        loaded.act(observation, [0, 1])
    assert loaded.act(observation, [0, 0, 0, 1]) == 2


@every_agent
@pytest.mark.slow
@pytest.mark.usefixtures("without_xla")
def test_resuming_changes_nothing_and_every_metric_is_documented(agent, tmp_path):
    flags = STATEFUL[agent] | dict(env=Drift, history=1, schedule_steps=640, max_env_steps=640)
    whole = fit(agent, tmp_path / "whole", **flags)
    fit(agent, tmp_path / "halves", **flags | dict(max_env_steps=320))
    halves = muzero_tf.fit(run_dir=tmp_path / "halves", max_env_steps=640, quiet=True)
    assert whole.updates == halves.updates > 0 and runs.same_weights(whole, halves)

    own = agent if agent in ("lookahead", "muzero") else "baselines"
    pages = [runs.ROOT / f"docs/{name}.md" for name in (own, "runs")]
    text = "".join(page.read_text(encoding="utf-8") for page in pages)
    tags = {
        tag.split("/")[0] + "/<layer>" if tag.startswith("gradient_norm/") else tag
        for _, tag in runs.event_steps(whole)
    }
    assert [tag for tag in tags if f"`{tag}`" not in text] == []


@pytest.mark.parametrize(
    "agent", [pytest.param(x, marks=[pytest.mark.long] * ("ppo" not in x)) for x in SMALL]
)
@pytest.mark.slow
def test_it_learns_on_ray_with_the_lag_that_it_allows(agent, tmp_path):
    flags = dict(env=MaskedCue, history=1, num_actors=2, max_env_steps=6000)
    run = fit(agent, tmp_path, **flags, log_every_steps=64)  # A row for each segment.
    assert run.final_return == 1
    lags = [row["learner/policy_lag"] for row in runs.metrics(run) if "learner/policy_lag" in row]
    if agent == "ppo":
        assert set(lags) == {0}
    if agent == "appo":
        # Two actors each have two segments under way, and a segment earns 8 updates. One may be
        # overtaken, but only by others that then wait less, so their mean cannot pass 4 segments.
        assert 3 * 8 < statistics.mean(lags) <= 2 * 2 * 8


@pytest.mark.parametrize("agent", ["ppo", "appo"])
@pytest.mark.parametrize("kind", ["box", "multi_discrete", "multi_binary"])
@pytest.mark.slow
def test_actions_with_several_entries_find_each_cue_s_target(agent, kind, tmp_path):
    flags = dict(vtrace=False) if (agent, kind) == ("appo", "multi_binary") else {}
    assert fit(agent, tmp_path, env=functools.partial(Aim, kind), **flags).final_return > 0.9


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (dict(agent="dqn", env="Pendulum-v1"), "needs Discrete actions.*--agent=ppo"),
        (dict(agent="dqn", env="CartPole-v1", log_frames=True), "--log_frames.*2 or 3 axes"),
        (dict(agent="ppo", env="CartPole-v1", td_steps=3), "does not use --td_steps"),
        *[
            (dict(agent=agent, env="examples.take_away:TakeAway"), "Use --agent=muzero")
            for agent in ("lookahead", "dqn", "appo")
        ],
    ],
)
def test_what_an_agent_cannot_do_is_refused(flags, message, tmp_path):
    with pytest.raises(muzero_tf.UserError, match=message):
        muzero_tf.fit(**flags, run_dir=tmp_path / "run")
    assert not (tmp_path / "run").exists()
