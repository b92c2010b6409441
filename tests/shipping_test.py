"""What a run scores is what its loaded agent does, with the default recipe."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import muzero_tf
from muzero_tf.inference.config import EvaluateConfig
from tests import runs

pytestmark = pytest.mark.slow


class Drifter(gymnasium.Env):
    """300 steps from one start, so that any difference between two policies adds up."""

    observation_space = spaces.Box(-np.inf, np.inf, (2,))
    action_space = spaces.Box(-1, 1, (2,))

    def reset(self, *, seed=None, options=None):
        self.position, self.steps = np.float32([1, -1]), 0
        return self.position, {}

    def step(self, action):
        self.position, self.steps = np.float32(0.9 * self.position + 0.2 * action), self.steps + 1
        return (
            self.position,
            -float(np.abs(self.position - 0.5).sum()),
            False,
            self.steps == 300,
            {},
        )


@pytest.mark.parametrize(
    ("flags", "lowest"),
    [
        pytest.param(
            dict(hidden_size=32, head_size=32, batch_size=32), -100, marks=pytest.mark.long
        ),
        (dict(agent="ppo"), -np.inf),
    ],
)
def test_the_closing_score_is_the_loaded_agent_s(flags, lowest, tmp_path):
    budget = dict(max_env_steps=3000, eval_episodes=3, eval_min_steps=0, quiet=True)
    run = muzero_tf.fit(env=Drifter, run_dir=tmp_path, **budget, **flags)
    agent, env = muzero_tf.load(run), Drifter()
    env.reset()
    total = sum(env.step(agent.act(env.position))[1] for _ in range(300))
    assert total == pytest.approx(run.final_return, rel=0.02) and total > lowest
    if "agent" not in flags:
        shown = EvaluateConfig(
            str(tmp_path), episodes=1, explain=str(tmp_path / "x"), shown_steps=9
        )
        assert len(runs.score(shown)["files"]) == 3
