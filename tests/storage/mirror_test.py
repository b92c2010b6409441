"""Runs on TensorFlow's `ram://` file system, which has no local path."""

import json
import uuid

import numpy as np
import pytest
import tensorflow as tf

import muzero_tf
from muzero_tf import UserError
from muzero_tf.inference.config import ExportConfig
from muzero_tf.inference.exporting import exporting
from muzero_tf.storage import lease, mirror
from muzero_tf.storage.checkpoints import Checkpoints
from muzero_tf.storage.run_directory import RunDirectory
from tests import runs

pytestmark = pytest.mark.usefixtures("without_xla")

FLAGS = runs.TINY | dict(max_env_steps=160, checkpoint_every_steps=32, max_eval_share=1)


@pytest.fixture
def url():
    return f"ram://{uuid.uuid4().hex}/run"


def as_a_new_process():
    mirror.mirror_of.cache_clear()
    mirror._shared.cache_clear()


def read(url):
    with tf.io.gfile.GFile(url) as file:
        return file.read()


@pytest.mark.slow
def test_a_remote_run_resumes_elsewhere_to_the_weights_of_a_local_one(url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert muzero_tf.fit(**FLAGS | dict(max_env_steps=96), run_dir=url).run_dir == url
    as_a_new_process()
    muzero_tf.fit(run_dir=url, max_env_steps=160)
    assert not list(tmp_path.iterdir())
    local = muzero_tf.fit(**FLAGS, run_dir=tmp_path / "local")

    as_a_new_process()
    assert runs.same_weights(url, local)
    assert json.loads(read(f"{url}/summary.json"))["status"] == "finished"
    assert len(tf.io.gfile.glob(f"{url}/checkpoints/step-*")) == 2
    assert tf.io.gfile.glob(f"{url}/tensorboard/*tfevents*")
    agent, state = muzero_tf.load(url, checkpoint="latest"), np.ones(2, np.float32)
    assert agent.value(state) == muzero_tf.load(local, checkpoint="latest").value(state)
    with pytest.raises(UserError, match="local --output"):
        exporting.export(ExportConfig(run_dir=url), agent._snapshot)


@pytest.mark.slow
def test_an_upload_that_is_cut_short_leaves_a_run_that_resumes(url, tmp_path, monkeypatch):
    copy, uploads = tf.io.gfile.copy, []

    def failing(source, target, overwrite):
        uploads.append(target)
        if sum("step-" in x for x in uploads) >= 3:
            raise tf.errors.UnavailableError(None, None, "The link is down.")
        copy(source, target, overwrite)

    with monkeypatch.context() as patch:
        patch.setattr(tf.io.gfile, "copy", failing)
        with pytest.raises(UserError, match="cannot be written: The link is down"):
            muzero_tf.fit(**FLAGS, run_dir=url)
    as_a_new_process()
    assert 0 < RunDirectory(url).checkpoints.read_latest()["env_steps"] < 160
    muzero_tf.fit(run_dir=url)
    assert runs.same_weights(url, muzero_tf.fit(**FLAGS, run_dir=tmp_path))


def test_a_second_writer_is_refused_while_the_first_lives(url, monkeypatch):
    monkeypatch.setattr(lease, "_RENEW_SECONDS", 0.02)
    first = mirror.Mirror(url)
    with first.claimed():
        with pytest.raises(UserError, match="in use by another"), mirror.Mirror(url).claimed():
            pass
        first.push()


def test_a_writer_that_has_gone_silent_is_succeeded_and_then_stops(url, monkeypatch):
    monkeypatch.setattr(lease, "_RENEW_SECONDS", 1e6)
    monkeypatch.setattr(lease, "_EXPIRY_SECONDS", 0)
    first, second = mirror.Mirror(url), mirror.Mirror(url)
    with first.claimed(), second.claimed():
        for each, text in [(first, "first"), (second, "second")]:
            (each.path / "config.flags").write_text(text)
        second.push()
        with pytest.raises(UserError, match="Another process has taken over"):
            first.push()
    assert read(f"{url}/config.flags") == "second"


@pytest.mark.parametrize("kind", [tf.errors.UnavailableError, tf.errors.NotFoundError])
def test_a_failed_download_never_leaves_old_weights_in_use(kind, url, monkeypatch):
    def publish(step):
        as_a_new_process()
        with (writer := RunDirectory(url)).locked():
            writer.checkpoints.save_best({"env_steps": step})
            writer.write_summary({"env_steps": step})

    def failing(source, target, overwrite, copy=tf.io.gfile.copy):
        if source.endswith(".npz"):
            raise kind(None, None, "The link is down.")
        copy(source, target, overwrite)

    reader = mirror.Mirror(url)
    publish(1)
    reader.pull()
    publish(2)
    with monkeypatch.context() as patch, pytest.raises(UserError, match="The link is down"):
        patch.setattr(tf.io.gfile, "copy", failing)
        reader.pull()
    reader.pull()
    assert Checkpoints(reader.path / "checkpoints").read_best()["env_steps"] == 2


def test_a_folder_that_holds_no_run_is_explained_and_left_alone(url):
    with pytest.raises(UserError, match="does not exist"):
        muzero_tf.load(url)
    tf.io.gfile.makedirs(url)
    with tf.io.gfile.GFile(f"{url}/thesis.txt", "w") as file:
        file.write("mine")
    with pytest.raises(UserError, match=r"such as thesis\.txt"):
        muzero_tf.fit(**FLAGS, run_dir=url)
    assert tf.io.gfile.listdir(url) == ["thesis.txt"]
