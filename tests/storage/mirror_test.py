"""Runs on fsspec's file systems: one in memory, which has no local path, and the local one."""

import json
import uuid

import fsspec
import numpy as np
import pytest

import muzero_tf
from muzero_tf import UserError
from muzero_tf.inference.config import ExportConfig
from muzero_tf.inference.exporting import exporting
from muzero_tf.storage import lease, mirror
from muzero_tf.storage.checkpoints import Checkpoints
from muzero_tf.storage.run_directory import RunDirectory
from tests import runs

FLAGS = runs.TINY | dict(max_env_steps=160, checkpoint_every_steps=32, max_eval_share=1)


@pytest.fixture(params=["memory", "file"])
def url(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("remote").as_posix() if request.param == "file" else ""
    return f"{request.param}://{folder}/{uuid.uuid4().hex}/run"


@pytest.fixture
def fs(url):
    return fsspec.url_to_fs(url)[0]


def as_a_new_process():
    mirror._shared.cache_clear()


def read(url):
    with fsspec.open(url, "r") as file:
        return file.read()


@pytest.mark.parametrize("url", ["memory"], indirect=True)
def test_a_remote_run_resumes_elsewhere_to_the_weights_of_a_local_one(
    url, fs, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    assert muzero_tf.fit(**FLAGS | dict(max_env_steps=96), run_dir=url).run_dir == url
    as_a_new_process()
    muzero_tf.fit(run_dir=url, allow_imports=True, max_env_steps=160)
    assert not list(tmp_path.iterdir())
    local = muzero_tf.fit(**FLAGS, run_dir=tmp_path / "local")

    as_a_new_process()
    assert runs.same_weights(url, local)
    assert json.loads(read(f"{url}/summary.json"))["status"] == "finished"
    assert len(fs.glob(f"{url}/checkpoints/step-*")) == 2
    assert fs.glob(f"{url}/tensorboard/*tfevents*")
    agent, state = muzero_tf.load(url, "latest", allow_imports=True), np.ones(2, np.float32)
    assert agent.value(state) == muzero_tf.load(local, "latest", allow_imports=True).value(state)
    with pytest.raises(UserError, match="local --output"):
        exporting.export(ExportConfig(run_dir=url), agent._snapshot)


@pytest.mark.parametrize("url", ["memory"], indirect=True)
def test_an_upload_that_is_cut_short_leaves_a_run_that_resumes(url, fs, tmp_path, monkeypatch):
    copy, uploads = fs.put_file, []

    def failing(_, source, target):
        uploads.append(target)
        if sum("step-" in x for x in uploads) >= 3:
            raise RuntimeError("The link is down.")
        copy(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(type(fs), "put_file", failing)
        with pytest.raises(UserError, match="cannot be written: The link is down"):
            muzero_tf.fit(**FLAGS, run_dir=url)
    as_a_new_process()
    assert 0 < RunDirectory(url).checkpoints.read_latest()["env_steps"] < 160
    muzero_tf.fit(run_dir=url, allow_imports=True)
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


@pytest.mark.parametrize("kind", [RuntimeError, ConnectionError, FileNotFoundError])
def test_a_failed_download_never_leaves_old_weights_in_use(kind, url, fs, monkeypatch):
    def publish(step):
        as_a_new_process()
        with (writer := RunDirectory(url)).locked():
            writer.checkpoints.save_best({"env_steps": step})
            writer.write_summary({"env_steps": step})

    def failing(_, source, target, copy=fs.get_file):
        if source.endswith(".npz"):
            raise kind("The link is down.")
        copy(source, target)

    reader = mirror.Mirror(url)
    publish(1)
    reader.pull()
    publish(2)
    with monkeypatch.context() as patch, pytest.raises(UserError, match="The link is down"):
        patch.setattr(type(fs), "get_file", failing)
        reader.pull()
    reader.pull()
    assert Checkpoints(reader.path / "checkpoints").read_best()["env_steps"] == 2


def test_a_folder_that_holds_no_run_is_explained_and_left_alone(url, fs):
    with pytest.raises(UserError, match="does not exist"):
        muzero_tf.load(url)
    fs.makedirs(url)
    fs.pipe_file(f"{url}/thesis.txt", b"mine")
    with pytest.raises(UserError, match=r"such as thesis\.txt"):
        muzero_tf.fit(**FLAGS, run_dir=url)
    assert [x.rpartition("/")[2] for x in fs.ls(url, detail=False)] == ["thesis.txt"]


@pytest.mark.parametrize(
    ("given", "message"), [("nothing://a/run", "not known: nothing"), ("memory://run[1]", "one of")]
)
def test_a_url_that_cannot_be_used_is_named(given, message):
    with pytest.raises(UserError, match=message):
        RunDirectory(given)
