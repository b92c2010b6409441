"""`--init_from` a rule, and the plan through copies that improves on it."""

import gymnasium
import pytest
from gymnasium import spaces

import muzero_tf
from muzero_tf import UserError
from tests import runs
from tests.tiny_envs import FULLY_OBSERVED

pytestmark = pytest.mark.slow


class Detour(gymnasium.Env):
    """Going straight pays 1 a step. A turn on the first pays nothing, and 20 more at the end.

    The turn leaves no trace in the observation, so only a simulator can show what it is worth.
    """

    metadata = FULLY_OBSERVED
    observation_space, action_space = spaces.Discrete(7), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps, self.has_turned = 0, False
        return 0, {}

    def step(self, action):
        self.has_turned |= action == 1 and self.steps == 0
        self.steps += 1
        over = self.steps == 6
        return self.steps, 1 - action + 20 * (over and self.has_turned), over, False, {}


def straight(observation, info):
    return 0


def test_rollout_through_copies_beats_the_rule_that_it_started_from(tmp_path):
    flags = dict(env=Detour, init_from=straight, baseline=straight, model="simulator", members=0)
    flags |= dict(hidden_size=16, head_size=16, batch_size=32, eval_min_steps=0, td_steps=1)
    flags |= dict(dataset_updates=320, max_env_steps=256, eval_episodes=2, run_dir=tmp_path)
    run = muzero_tf.fit(**flags, quiet=True)
    assert (run.planning["policy_return"], run.final_return) == (6, 25)
    assert run.baseline["difference"] == 19 and run.planning["horizon"] > 1
    agent, env = muzero_tf.load(run), Detour()
    plan = agent.plan(env.reset()[0], simulator=env)
    assert plan.action == agent.act(0, simulator=env) == 1 and env.steps == 0
    with pytest.raises(UserError, match="simulator=env"):
        agent.act(0)
    before = runs.contents(tmp_path)
    assert muzero_tf.fit(**flags, quiet=True) == run and runs.contents(tmp_path) == before


def test_an_agent_that_takes_no_logs_refuses_a_rule(tmp_path):
    with pytest.raises(UserError, match="cannot learn from a rule"):
        muzero_tf.fit(env=Detour, agent="ppo", init_from=straight, run_dir=tmp_path)
