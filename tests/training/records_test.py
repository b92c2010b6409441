"""What a run keeps and shows when asked: checkpoints, episodes, losses and a window."""

import json
import types

import pytest

import muzero_tf
from muzero_tf import UserError
from muzero_tf.reporting.console import ProgressBar
from muzero_tf.reporting.episode_log import EpisodeLog
from muzero_tf.training import launch

pytestmark = pytest.mark.usefixtures("without_xla")


def episodes(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return muzero_tf.fit(
        agent="dqn",
        env="CartPole-v1",
        recipe="none",
        max_env_steps=384,
        warmup_steps=64,
        eval_episodes=2,
        eval_min_steps=0,
        action_repeat=2,
        max_episode_steps=3,
        checkpoint_every_steps=32,
        keep_checkpoints=4,
        log_episodes=True,
        act_on_cpu=True,
        quiet=True,
        run_dir=tmp_path_factory.mktemp("run"),
    )


def test_as_many_checkpoints_are_kept_as_asked(run):
    assert len(list(run.run_dir.glob("checkpoints/step-*.npz"))) == 4


def test_every_episode_is_logged_and_all_play_keeps_the_run_s_pace(run):
    rows = episodes(run.run_dir / "episodes.jsonl")
    assert [row["episode"] for row in rows] == list(range(1, 384 // 3 + 1))
    assert {(row["length"], row["return"]) for row in rows} == {(3, 6)}
    agent = muzero_tf.load(run)
    assert (agent.action_repeat, agent.evaluate(episodes=2)["mean_return"]) == (2, 6)


def test_a_resume_drops_the_episodes_that_it_will_play_again(tmp_path):
    log = EpisodeLog(path := tmp_path / "episodes.jsonl", 0, is_on=True)
    log.write(10, 1, [(1.0, 4), (2.0, 6)])
    log.write(20, 3, [(3.0, 10)])
    EpisodeLog(path, 10, is_on=True).write(20, 3, [(4.0, 10)])
    assert [row["return"] for row in episodes(path)] == [1, 2, 4]


def test_the_bar_shows_the_losses_with_the_total_first(capsys):
    bar = ProgressBar(0, 10, None, quiet=False)
    bar.show_losses({"policy": 0.25, "total": 1.5})
    bar.advance_to(10)
    bar.close()
    assert "loss: total 1.5 policy 0.25" in capsys.readouterr().err


def test_the_bar_leaves_compiling_out_of_its_rate(capsys, monkeypatch):
    clock = types.SimpleNamespace(monotonic=iter([0, 1, 21, 22]).__next__)
    monkeypatch.setattr("muzero_tf.reporting.console.time", clock)
    bar = ProgressBar(0, 3200, None, quiet=False)
    for steps in (100, 200, 1200):
        bar.advance_to(steps)
    bar.close()
    assert "1,000 steps/s, 00:02 left" in capsys.readouterr().err


def test_the_bar_ends_with_the_nearest_budget(capsys, monkeypatch):
    clock = types.SimpleNamespace(monotonic=iter([0, 1, 2]).__next__)
    monkeypatch.setattr("muzero_tf.reporting.console.time", clock)
    bar = ProgressBar(0, 10**6, None, quiet=False)
    bar.advance_to(100, [900])
    bar.advance_to(200, [800])
    bar.close()
    assert "200/800 steps, 100 steps/s, 00:06 left" in capsys.readouterr().err


def test_render_shows_every_step_in_a_window(run, monkeypatch):
    import pygame

    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    shown = []
    monkeypatch.setattr(
        pygame.display,
        "flip",
        lambda: shown.append(pygame.surfarray.array3d(pygame.display.get_surface())),
    )
    muzero_tf.load(run).evaluate(episodes=1, render=True)
    assert len(shown) == 4 and shown[0].shape == (600, 400, 3) and (shown[0] != shown[-1]).any()

    monkeypatch.setenv("SDL_VIDEODRIVER", "absent")
    with pytest.raises(UserError, match="no screen"):
        muzero_tf.load(run).evaluate(episodes=1, render=True)


def test_the_repeat_follows_the_agent_into_its_logs_and_its_export(run, tmp_path):
    agent = muzero_tf.load(run)
    assert agent.evaluate(episodes=2, max_episode_steps=2, record=tmp_path / "logs")["returns"] == [
        4,
        4,
    ]
    assert agent.export(tmp_path / "model")["action_repeat"] == 2
    flags = dict(agent="dqn", dataset=str(tmp_path / "logs"), max_env_steps=0)
    assert launch.new_run(flags).settings.run.action_repeat == 2
    with pytest.raises(UserError, match="recorded with --action_repeat=2"):
        launch.new_run(flags | {"action_repeat": 1})
