"""`--memory`, in both planning agents."""

import gymnasium
import numpy as np
import onnxruntime
import pytest
import tensorflow as tf
from gymnasium import spaces

import muzero_tf
from muzero_tf import UserError
from muzero_tf.agents import registry
from muzero_tf.core.acting.collector import Collector
from muzero_tf.core.learning.memory import Sequences
from muzero_tf.envs import source
from muzero_tf.envs.discovery import discover_spec
from muzero_tf.envs.vector.batching import make_batch
from muzero_tf.training import launch
from muzero_tf.training.setup import request
from tests import habits, runs


class Recall(gymnasium.Env):
    """Only the first of four observations shows which action pays at the third.

    The fourth shows it again.
    """

    metadata = {"fully_observed": True}  # noqa: RUF012
    observation_space, action_space = spaces.Box(-1, 4, (2,)), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.steps = int(self.np_random.integers(2)), 0
        return np.float32([0, 2 * self.cue - 1]), {}

    def step(self, action):
        self.steps += 1
        seen = np.float32([self.steps, (2 * self.cue - 1) * (self.steps == 3)])
        reward = float(self.steps == 3 and action == self.cue)
        return seen, reward, self.steps == 4, False, {}


SMALL = dict(env=f"{__name__}:Recall", memory=True, memory_size=8, memory_steps=4, quiet=True)
SMALL |= dict(num_envs=8, batch_size=32, hidden_size=32, head_size=32, steps_per_update=2)
SMALL |= dict(warmup_steps=128, eval_min_steps=0, eval_every_steps=640, schedule_steps=1920)


def settings_for(env, **flags):
    return launch.new_run(request.resolve(dict(env="own", **flags)), dict(env=env)).settings


@pytest.mark.parametrize(
    ("env", "flags", "remembers"),
    [
        (habits.without_velocities, {}, True),
        (habits.without_velocities, dict(agent="muzero"), True),
        (habits.without_velocities, dict(recipe="none", memory="auto"), True),
        (habits.without_velocities, dict(history=1), False),
        (habits.without_velocities, dict(memory="false"), False),
        ("CartPole-v1", dict(memory="TRUE"), True),
        *((name, {}, False) for name in ("CartPole-v1", "Acrobot-v1", "FrozenLake-v1")),
    ],
)
def test_it_is_on_where_the_past_predicts_and_nothing_else_was_asked(env, flags, remembers):
    settings = settings_for(env, **flags)
    assert settings.agent.memory is remembers
    if remembers and not flags:
        assert "the past helps to predict the next observation" in settings.origins["memory"]


def test_what_cannot_remember_says_so():
    with pytest.raises(UserError, match="auto, true or false"):
        settings_for(Recall, memory="gru")
    with pytest.raises(UserError, match="dqn does not use --memory"):
        settings_for(Recall, memory=True, agent="dqn")


@pytest.mark.usefixtures("without_xla")
@pytest.mark.parametrize("agent", ["lookahead", "muzero"])
def test_a_sequence_gives_the_beliefs_that_the_actor_had(agent):
    flags = dict(agent=agent, memory=True, memory_steps=3, history=1, robust_scales=False)
    config = settings_for("CartPole-v1", **flags, num_envs=2, segment_steps=60).agent
    spec = discover_spec(found := source.find("CartPole-v1"))
    parts = registry.make_agent(config, spec)
    learner, rng = parts.make_learner(0, tf.distribute.get_strategy()), np.random.default_rng(0)
    collector = Collector(parts.make_policy(), make_batch(found, spec, 2), config, 0, rng)
    learner.observe(collector.collect(learner.get_weights(), 0).segment)
    sequences = Sequences.read(learner.replay, learner._sample()[0].sequences, 8)
    slots, beliefs = learner.online.memory.along(tf.nest.map_structure(tf.constant, sequences), 8)
    stored = learner.replay.table.columns["belief"][slots]
    assert stored.std() > 0.01
    np.testing.assert_allclose(beliefs, stored, atol=1e-5)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    flags = SMALL | dict(horizon=2, model_size=32, learning_rate=0.003, max_env_steps=1920)
    return flags, muzero_tf.fit(**flags, run_dir=tmp_path_factory.mktemp("recall"))


def first_steps(cue):
    return [np.float32([0, 2 * cue - 1]), np.float32([1, 0]), np.float32([2, 0])]


@pytest.mark.slow
def test_acting_planning_and_forecasts_carry_the_cue(trained):
    agent, env = muzero_tf.load(trained[1]), Recall()
    for cue in (0, 1):
        agent.reset()
        first, second, third = first_steps(cue)
        agent.act(first)
        # The cue must pass through one imagined step.
        assert agent.predict(second, [0, cue]).mean[1][1] == pytest.approx(2 * cue - 1, abs=0.3)
        agent.act(second)
        with pytest.raises(muzero_tf.UserError, match="memory"):
            agent.memory = [1, 2]
        assert agent.plan(third).action == agent.policy(third).argmax() == agent.act(third) == cue
    by_step = zip(first_steps(0), first_steps(1), strict=True)
    assert [agent.act_batch(list(rows)) for rows in by_step][-1].tolist() == [0, 1]
    agent.reset()
    seen, _ = env.reset(seed=0)
    for _ in range(3):
        seen, reward, *_ = env.step(agent.act(seen, simulator=env))
    assert reward == 1


@pytest.mark.slow
def test_an_export_carries_it_too(trained, tmp_path):
    written = muzero_tf.load(trained[1]).export(tmp_path / "model.onnx", "onnx")
    model, state = onnxruntime.InferenceSession(written["output"]), np.zeros((2, 8), np.float32)
    for rows in zip(first_steps(0), first_steps(1), strict=True):
        inputs = dict(observation=np.array(rows), legal_actions=np.ones((2, 2), bool))
        action, state = model.run(["action", "next_state_0"], inputs | dict(state_0=state))
    assert action.tolist() == [0, 1]


@pytest.mark.slow
def test_a_resume_changes_nothing(trained, tmp_path):
    flags, whole = trained
    muzero_tf.fit(**flags | dict(max_env_steps=1280), run_dir=tmp_path)
    assert runs.same_weights(whole, muzero_tf.fit(**flags | dict(memory="auto"), run_dir=tmp_path))


@pytest.mark.slow
def test_muzero_learns_it_on_ray(tmp_path):
    flags = SMALL | dict(agent="muzero", chance_codes=0, max_env_steps=2560, num_actors=1)
    assert muzero_tf.fit(**flags, run_dir=tmp_path).final_return == 1
