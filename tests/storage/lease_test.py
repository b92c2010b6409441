"""One writer at a time, where the system's locks fail."""

import errno
import shutil

import filelock
import pytest

from muzero_tf import UserError
from muzero_tf.storage import lease
from muzero_tf.storage.run_directory import RunDirectory


@pytest.fixture(autouse=True)
def quickly(monkeypatch):
    monkeypatch.setattr(lease, "_RENEW_SECONDS", 0.02)
    monkeypatch.setattr(lease, "_EXPIRY_SECONDS", 2)


def break_locks(monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(filelock.FileLock, "acquire", refuse)


@pytest.mark.parametrize("first_has_a_lock", [True, False])
def test_a_second_writer_is_refused(first_has_a_lock, tmp_path, monkeypatch):
    if not first_has_a_lock:
        break_locks(monkeypatch)
    with (first := RunDirectory(tmp_path)).locked(), first.locked():
        break_locks(monkeypatch)
        with pytest.raises(UserError, match="in use by another"), RunDirectory(tmp_path).locked():
            pass
        first.write_summary({"env_steps": 1})
    assert not (tmp_path / lease.LEASE).exists()


@pytest.mark.parametrize(("has_locks", "seconds"), [(True, 1e6), (False, 0.1)])
def test_a_killed_writer_is_succeeded_and_at_once_if_locks_work(
    has_locks, seconds, tmp_path, monkeypatch
):
    monkeypatch.setattr(lease, "_EXPIRY_SECONDS", seconds)
    if not has_locks:
        break_locks(monkeypatch)
    with RunDirectory(tmp_path / "live").locked():
        shutil.copytree(tmp_path / "live", tmp_path / "killed")
    with (successor := RunDirectory(tmp_path / "killed")).locked():
        assert not successor.can_resume()
        successor.write_summary({"env_steps": 1})


def test_a_writer_that_slept_through_a_takeover_writes_nothing_more(tmp_path, monkeypatch):
    break_locks(monkeypatch)
    monkeypatch.setattr(lease, "_RENEW_SECONDS", 1e6)
    monkeypatch.setattr(lease, "_EXPIRY_SECONDS", 0)
    with (first := RunDirectory(tmp_path)).locked(), RunDirectory(tmp_path).locked():
        for write in (first.write_summary, first.write_config, first.checkpoints.save_best):
            with pytest.raises(UserError, match="taken over"):
                write({"env_steps": 1})
        assert {path.name for path in tmp_path.iterdir()} == {lease.LEASE}
