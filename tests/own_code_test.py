"""A user's torso and callback, and what a stranger's run may do."""

import keras
import pytest

import muzero_tf
from muzero_tf import UserError
from tests import runs
from tests.runs import TINY_MUZERO

TORSO = """
import pathlib
import keras

pathlib.Path(__file__).with_name("imported").touch()

def make():
    return keras.Sequential([keras.layers.Dense(5, "tanh"), keras.layers.Dropout(0.5)])
"""


def make_torso():
    layers = keras.layers
    return keras.Sequential([layers.Dense(7), layers.BatchNormalization(), layers.Dense(3)])


@pytest.mark.parametrize("agent", ["muzero", "dqn", "appo"])
@pytest.mark.slow
@pytest.mark.usefixtures("without_xla")
@pytest.mark.long
def test_a_torso_is_seeded_trained_and_resumed(agent, tmp_path):
    flags = TINY_MUZERO
    if agent != "muzero":
        flags = {
            name: TINY_MUZERO[name] for name in ("env", "eval_episodes", "schedule_steps", "quiet")
        }
        flags |= dict(warmup_steps=32) if agent == "dqn" else dict(lstm_size=4, segment_steps=4)
    fit = lambda **more: muzero_tf.fit(**flags | more | dict(agent=agent), torso=make_torso)  # noqa: E731
    whole = fit(run_dir=tmp_path / "whole", max_env_steps=384)
    half = fit(run_dir=tmp_path / "halves", max_env_steps=192)
    (kernel, *_) = (path for path, x in runs.latest_weights(half).items() if x.shape == (7, 3))
    assert (runs.latest_weights(half)[kernel] != runs.latest_weights(whole)[kernel]).any()
    assert runs.same_weights(whole, fit(run_dir=tmp_path / "halves", max_env_steps=384))
    assert muzero_tf.load(whole, allow_imports=True).act([0.0, 0.0]) in (0, 1)


@pytest.mark.slow
def test_a_run_imports_its_torso_only_when_allowed(tmp_path):
    (tmp_path / "theirs.py").write_text(TORSO)
    flags = dict(env=TINY_MUZERO["env"], agent="dqn", torso="theirs:make", max_env_steps=64)
    flags |= dict(warmup_steps=0, overlap=False)
    trained = runs.run_binary("train", cwd=tmp_path, run_dir="run", **flags)
    assert "--run_dir=run --allow_imports" in trained.stdout, trained.stderr
    (tmp_path / "imported").unlink()
    for binary in ("evaluate", "export", "play", "train"):
        refused = runs.run_binary(binary, cwd=tmp_path, run_dir="run")
        assert refused.returncode == 2 and "--allow_imports" in refused.stderr
    with pytest.MonkeyPatch.context() as patch, pytest.raises(UserError, match="theirs:make"):
        patch.syspath_prepend(tmp_path)
        muzero_tf.load(tmp_path / "run")
    assert not (tmp_path / "imported").exists()
    allowed = runs.run_binary("export", "--allow_imports", cwd=tmp_path, run_dir="run")
    assert allowed.returncode == 0, allowed.stderr


@pytest.mark.parametrize(
    ("torso", "message"),
    [
        (keras.layers.Dense(3), "makes a new layer"),
        (keras.layers.Dense, "without arguments"),
        (lambda: 3, "must make a Keras layer"),
        (f"{__name__}:make_tors", "Did you mean make_torso"),
    ],
)
def test_a_wrong_torso_is_named(torso, message, tmp_path):
    with pytest.raises(UserError, match=message):
        muzero_tf.fit(**TINY_MUZERO, torso=torso, run_dir=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_callback_sees_each_report_and_stops_a_run_that_then_resumes(tmp_path):
    seen = []

    def watch(report):
        seen.append(report)
        return report["env_steps"] == 160

    run = muzero_tf.fit(**runs.TINY, run_dir=tmp_path, callback=watch)
    assert (run.stop_reason, run.env_steps) == ("callback", 160)
    assert seen == runs.metrics(run) and seen[-1]["eval_return"] == run.best_return
    assert muzero_tf.fit(**runs.TINY, run_dir=tmp_path).env_steps == 480
