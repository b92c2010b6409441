"""Learning from logs, through the whole loop."""

import shutil

import gymnasium
import h5py
import numpy as np
import pytest
from gymnasium import spaces

import muzero_tf
from muzero_tf.envs.logs import datasets
from muzero_tf.training import launch
from tests import runs

pytestmark = pytest.mark.slow

SMALL = dict(hidden_size=16, batch_size=32, learning_rate=0.005, quiet=True)
MUZERO = SMALL | dict(head_size=16, num_simulations=4, chance_codes=0)


class Spaces:
    observation_space = spaces.Discrete(2)
    action_space = spaces.Discrete(4)


class Trap(Spaces, gymnasium.Env):
    """Two steps that cost 10 each, or 1 for the action that the cue names. 2 and 3 cost 100."""

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.steps = int(self.np_random.integers(2)), 0
        return self.cue, {}

    def step(self, action):
        self.steps += 1
        reward = -100.0 if action > 1 else -1.0 if action == self.cue else -10.0
        return self.cue, reward, self.steps == 2, False, {}


def logs(count=150):
    """Of a policy that is right 40% of the time. An untried action's Q of 0 would look best."""
    env, rng, episodes = Trap(), np.random.default_rng(0), []
    for seed in range(count):
        cue, _ = env.reset(seed=seed)
        actions = [cue if rng.random() < 0.4 else 1 - cue for _ in range(2)]
        episodes.append(dict(observations=[cue] * 3, actions=actions, truncations=[False] * 2))
        episodes[-1] |= dict(rewards=[env.step(x)[1] for x in actions], terminations=[False, True])
    return episodes


@pytest.mark.parametrize(
    "flags",
    [
        SMALL | dict(head_size=16, model_size=16),
        # In small batches its policy strays so far from the logs' that it rules out a tried action.
        MUZERO | dict(batch_size=128, learning_rate=0.002),
        SMALL | dict(agent="dqn"),
    ],
    ids=["lookahead", "muzero", "dqn"],
)
def test_spaces_and_logs_are_enough_to_beat_the_logs_without_an_untried_action(flags, tmp_path):
    run = muzero_tf.fit(
        env=Spaces, dataset=logs(), max_env_steps=0, max_updates=480, run_dir=tmp_path, **flags
    )
    assert (run.env_steps, run.updates, run.stop_reason, run.final_return) == (
        0,
        480,
        "max_updates",
        None,
    )
    assert muzero_tf.load(run).evaluate(Trap(), episodes=20)["mean_return"] == -2
    assert [row["dataset_updates"] for row in runs.metrics(run)] == [256, 480]


def test_a_one_step_critic_gets_more_updates_on_small_logs_where_no_play_follows():
    given, name = datasets.taken(logs(4))
    flags, passed = dict(env="tests.offline_test:Trap", dataset=name), dict(env=Trap, dataset=given)
    cases = [dict(max_env_steps=x, td_steps=n) for x, n in [(64, 1), (0, 3), (0, 1)]]
    launches = [launch.new_run(flags | case, passed) for case in cases]
    assert [x.settings.agent.dataset_updates for x in launches] == [2000, 2000, 10_000]


@pytest.mark.usefixtures("without_xla")
def test_a_run_resumes_exactly_from_its_logs_into_play_without_being_given_them_again(tmp_path):
    flags = runs.TINY_MUZERO | dict(
        env=Trap, dataset_updates=40, max_env_steps=64, eval_every_steps=20
    )
    whole = muzero_tf.fit(dataset=logs(20), run_dir=tmp_path / "whole", **flags)
    cut = muzero_tf.fit(dataset=logs(20), run_dir=tmp_path / "cut", max_updates=24, **flags)
    assert (cut.env_steps, cut.updates) == (0, 24)
    with pytest.raises(muzero_tf.UserError, match="cannot continue with --dataset"):
        muzero_tf.fit(dataset=logs(21), run_dir=cut, max_updates=None, **flags)
    resumed = muzero_tf.fit(run_dir=cut, max_updates=None, quiet=True)
    assert (resumed.env_steps, resumed.updates) == (64, 40 + (64 - 32) / 4)
    assert runs.same_weights(whole, resumed)
    assert runs.metrics(whole)[-1]["replay/size"] == 40 + 64


@pytest.mark.usefixtures("without_xla")
def test_changed_logs_are_refused_though_play_has_overwritten_them(tmp_path):
    flags = SMALL | dict(agent="dqn", env=Trap, run_dir=tmp_path, dataset_updates=2)
    flags |= dict(num_envs=4, segment_steps=4, replay_capacity=64, max_env_steps=128)
    run = muzero_tf.fit(dataset=logs(4), **flags)
    assert muzero_tf.fit(dataset=logs(4), **flags) == run
    with pytest.raises(muzero_tf.UserError, match="has changed since the run began"):
        muzero_tf.fit(dataset=[x | {"actions": [2, 2]} for x in logs(4)], **flags)


@pytest.mark.usefixtures("without_xla")
@pytest.mark.parametrize("has_digest", [True, False])
def test_a_finished_run_refuses_logs_that_differ_in_anything(has_digest, tmp_path, monkeypatch):
    if not has_digest:  # As earlier releases stored it.
        monkeypatch.setattr("muzero_tf.envs.logs.episodes.Dataset.digest", lambda *_: "")
    flags = SMALL | dict(agent="dqn", env=Trap, max_env_steps=0, max_updates=2, run_dir=tmp_path)
    given = [each | {"infos": {"action_mask": [[1, 1, 1, 0]] * 3}} for each in logs(600)]
    run = muzero_tf.fit(dataset=given, **flags)
    as_arrays = [x | {"observations": np.float32(x["observations"])} for x in given]
    assert muzero_tf.fit(dataset=as_arrays, **flags) == run
    for place in (0, -1):  # In a block of replay, and in the checkpoint itself.
        episode = given[place]
        for change in [
            dict(observations=[1 - x for x in episode["observations"]]),
            dict(actions=[1 - x for x in episode["actions"]]),
            dict(terminations=[False, False]),
            dict(infos={"action_mask": [[1, 1, 0, 0]] * 3}),
            dict(infos={}),
        ]:
            changed = list(given)
            changed[place] = episode | change
            with pytest.raises(muzero_tf.UserError, match="has changed since the run began"):
                muzero_tf.fit(dataset=changed, **flags)


@pytest.mark.usefixtures("without_xla")
def test_a_recording_trains_a_continuous_agent_with_no_environment(tmp_path):
    agent = muzero_tf.load(runs.ROOT / "testdata/runs/format_1_pendulum", num_simulations=1)
    (folder,) = agent.evaluate(episodes=2, record=tmp_path / "logs", sample=True)["files"]
    run = muzero_tf.fit(
        dataset=folder, max_env_steps=0, max_updates=3, run_dir=tmp_path / "run", **MUZERO
    )
    assert run.updates == 3 and np.isfinite(runs.metrics(run)[-1]["loss/policy"])
    with pytest.raises(muzero_tf.UserError, match="Give the --env"):
        muzero_tf.load(run).evaluate()

    assert muzero_tf.fit(run_dir=run, quiet=True) == run
    with h5py.File(tmp_path / "logs/data/main_data.hdf5", "a") as file:
        file["episode_1/actions"][7] *= -1
    for again in ({}, dict(dataset=folder)):
        with pytest.raises(muzero_tf.UserError, match=r"has changed.*move the dataset away"):
            muzero_tf.fit(run_dir=run, max_updates=6, **again)
    shutil.rmtree(folder)
    assert muzero_tf.fit(run_dir=run, dataset=folder, max_updates=6, quiet=True).updates == 6


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (dict(env=Trap, max_env_steps=0), "unless there is a --dataset"),
        (dict(env=Trap, dataset=logs(1), agent="ppo"), "Use --agent=lookahead or muzero or dqn"),
        (dict(dataset=logs(1), max_env_steps=0), "need env= too"),
        (dict(dataset=logs(1), max_env_steps=100), "Playing needs an --env"),
        (dict(env=Trap, dataset=[]), "no episode"),
        (dict(env=Trap, dataset=logs(1)[0]), "list of episodes, not a dict"),
        (dict(env=Trap, dataset=logs(), replay_capacity=299), "at least 300, to hold"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(flags, message, tmp_path):
    with pytest.raises(muzero_tf.UserError, match=message):
        muzero_tf.fit(run_dir=tmp_path / "run", **flags)
    assert not (tmp_path / "run").exists()
