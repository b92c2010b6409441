"""`evaluate --video` and `--explain`."""

import shutil

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

import muzero_tf
from muzero_tf import UserError, seeding
from muzero_tf.core.acting import evaluator
from muzero_tf.core.acting.history import recall
from muzero_tf.envs.vector.batch import SerialBatch
from muzero_tf.envs.vector.recording import RecordingBatch
from muzero_tf.inference.config import EvaluateConfig
from muzero_tf.inference.scoring import explanation
from muzero_tf.inference.scoring.search_tree import search_tree
from muzero_tf.inference.snapshot import open_snapshot
from tests import runs

pytestmark = pytest.mark.slow

STORED = runs.ROOT / "testdata/runs"


@pytest.mark.parametrize("name", ["cartpole", "tictactoe", "pendulum"])
def test_the_tree_is_the_compiled_search_s_and_the_returns_are_real(name, tmp_path):
    config = EvaluateConfig(STORED / f"format_1_{name}", num_simulations=12)
    snapshot = open_snapshot(config)
    policy, envs = (
        snapshot.policy,
        RecordingBatch(SerialBatch(*snapshot.find_environment(config), 1)),
    )
    evaluator.finish(evaluator.play_episodes(policy, envs, 1, 1000, np.random.default_rng(0)))
    (episode,), memory = envs.episodes, policy.initial_memory(1)
    shown = tf.nest.map_structure(tf.constant, explanation.states_seen(policy, episode))
    seen, first = [recall(x.observation, x.memory) for x in shown], episode.states[0]
    root, chosen = search_tree(policy, seen[0], first.legal_actions)

    batch = tuple(leaf[None] for leaf in first.observation), first.legal_actions[None]
    result = policy.step(*batch, memory, seeding.greedy_seed(), explore=False).analysis
    np.testing.assert_allclose(chosen, result.action[0], atol=1e-5)
    edges = [(node.visits, node.q) for node in root.children.values()]
    visits, q = result.visit_counts[0], result.q_values[0]
    expected = list(zip(visits[visits > 0], q[visits > 0], strict=True))
    np.testing.assert_allclose(sorted(edges), sorted(expected), rtol=1e-3, atol=1e-4)

    beliefs, gamma = (
        explanation.beliefs(policy.model, episode, seen, 0),
        policy.model.discount,
    )
    later = beliefs.returns[1:] * (-gamma if snapshot.spec.multiplayer else gamma)
    np.testing.assert_allclose(beliefs.returns[:-1], beliefs.rewards[:-1] + later, rtol=1e-5)
    assert beliefs.imagined_rewards[0] == pytest.approx(beliefs.predicted_rewards[0], abs=1e-4)


@pytest.mark.parametrize(("name", "suffix"), [("cartpole", "gif"), ("tictactoe", "webp")])
def test_pictures_and_a_film_are_written_and_leave_the_score_alone(name, suffix, tmp_path):
    flags = dict(run_dir=STORED / f"format_1_{name}", episodes=2)
    shown = dict(video=tmp_path / f"new/film.{suffix}", explain=tmp_path, explain_step=2)
    result = runs.score(EvaluateConfig(**flags, **shown))
    tree, model, film = map(Image.open, result.pop("files"))
    assert min(tree.width, model.width) >= 700 and film.n_frames >= 5
    assert result == runs.score(EvaluateConfig(**flags))


def test_a_film_in_mp4_needs_ffmpeg(tmp_path, monkeypatch):
    config = EvaluateConfig(STORED / "format_1_tictactoe", episodes=2, video=tmp_path / "a.mp4")
    if shutil.which("ffmpeg"):
        runs.score(config)
        assert (tmp_path / "a.mp4").read_bytes()[4:8] == b"ftyp"
    monkeypatch.setenv("PATH", "")
    with pytest.raises(UserError, match="needs the program ffmpeg"):
        runs.score(config)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (dict(video="a.avi"), "must end in .gif"),
        (dict(video="a.gif"), "can draw itself"),
        (dict(explain="here"), "this run is dqn"),
    ],
)
def test_what_cannot_be_shown_is_named(flags, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = muzero_tf.fit(env="tests.tiny_envs:Drift", max_env_steps=32, quiet=True, **runs.BRIEF_DQN)
    with pytest.raises(UserError, match=message):
        runs.score(EvaluateConfig(run, **flags))
    assert [path.name for path in tmp_path.iterdir()] == ["runs"]
