"""`tune`, on a real Ray."""

import json

import pytest

from muzero_tf import UserError
from muzero_tf.studies import search_space, tuning
from muzero_tf.training.setup.request import read_config
from muzero_tf.training.setup.settings import Settings
from tests import runs

BANDIT = """
import gymnasium

class Bandit(gymnasium.Env):
    observation_space = gymnasium.spaces.Discrete(1)
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, pay):
        self.pay = pay

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, self.pay, True, False, {}
"""


@pytest.mark.slow
def test_a_poor_trial_is_stopped_a_failed_one_reported_and_the_best_written(tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", "not an address")  # Trials run on this machine all the same.
    (tmp_path / "bandit.py").write_text(BANDIT)
    values = ['{"pay": 3}', '{"pay": 1}', '{"pay": NaN}']
    order = search_space.draw(["seed=0,1,2"], Settings.from_values({"agent": "muzero"}), 3)
    places = [point["seed"] for point in order]  # So that the best trial runs first.
    space = "env_kwargs=" + ",".join(values[places.index(place)] for place in range(3))
    flags = dict(env="bandit:Bandit", env_kwargs=values[1], agent="dqn", run_dir="trials")
    flags |= dict(max_env_steps=512, eval_every_steps=64, max_eval_share=1, trials=3, parallel=1)
    flags |= dict(warmup_steps=256)
    done = runs.run_binary("tune", "--json", cwd=tmp_path, space=space, **flags)
    assert done.returncode == 0, done.stderr
    best, poor, failed = json.loads(done.stdout)["trials"]
    assert (best["status"], best["score"], best["env_steps"]) == ("finished", 3, 512)
    assert (poor["status"], poor["env_steps"]) == ("stopped", 128)
    assert runs.summary(tmp_path / poor["run_dir"])["status"] == "interrupted"
    assert "reward is nan" in failed["error"]
    written = read_config(tmp_path / "trials/best.flags")
    assert (written["env_kwargs"], written["agent"]) == (
        values[0],
        "dqn",
    ) and "run_dir" not in written


def test_each_part_of_each_range_gets_a_trial():
    spaces = ["tau=log:0.0001..1", "--td_steps = 1..9", "search=puct, gumbel"]
    points = search_space.draw(spaces, Settings.from_values({"agent": "muzero"}), 4)
    assert sorted(x["tau"] for x in points) == [0.000316, 0.00316, 0.0316, 0.316]
    assert sorted(x["td_steps"] for x in points) == [2, 4, 6, 8]
    assert sorted(x["search"] for x in points) == ["gumbel", "gumbel", "puct", "puct"]


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ("tau", "name=low..high"),
        ("td_step=1,2", "Did you mean --td_steps"),
        ("tau=log:0..1", "low above 0"),
        ("tau=0.5..2", "at most 1"),
        ("td_steps=1,x", "whole number"),
    ],
)
def test_a_wrong_space_is_named(space, message):
    with pytest.raises(UserError, match=message):
        search_space.draw([space], Settings.from_values({"agent": "muzero"}), 4)


@pytest.mark.parametrize(("gpus", "parallel", "share"), [(0, 4, 0), (4, 2, 1), (2, 5, 0.333)])
def test_trials_are_spread_over_the_gpus(gpus, parallel, share):
    assert tuning.gpu_share(gpus, parallel) == share
