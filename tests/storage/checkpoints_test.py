import contextlib
import json
import os
import shutil
import stat
import zipfile

import numpy as np
import pytest

from muzero_tf import UserError
from muzero_tf.replay.table import Column, Table
from muzero_tf.reporting.metrics_log import MetricsLog
from muzero_tf.storage.archive import DamagedArchive, read_archive, write_archive
from muzero_tf.storage.checkpoints import Checkpoints
from tests import file_faults, runs

CAPACITY = 5000


def new_table():
    return Table(CAPACITY, {"id": Column((), np.int64)})


def grow_and_save(checkpoints, table, stop):
    while table.stop < stop:
        table.append({"id": np.arange(table.stop, min(stop, table.stop + CAPACITY))})
    checkpoints.save({"env_steps": stop}, {"replay": table})


def restored(folder):
    """The step of the checkpoint that is used, and the ids in its replay."""
    table = new_table()
    state = Checkpoints(folder).restore({"replay": table})
    ids = table.read(table.start, table.stop)["id"]
    np.testing.assert_array_equal(ids, np.arange(table.start, table.stop))
    return state["env_steps"], range(table.start, table.stop)


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[data.index(b"NUMPY") + 200] ^= 1
    path.write_bytes(data)


@pytest.fixture
def saved(tmp_path):
    checkpoints, table = Checkpoints(tmp_path), new_table()
    for stop in (1500, 2500, 3500):
        grow_and_save(checkpoints, table, stop)
    return checkpoints, table


@pytest.mark.parametrize("seed", range(5))
def test_any_growth_is_restored_and_old_files_go(seed, tmp_path):
    rng = np.random.default_rng(seed)
    checkpoints, table = Checkpoints(tmp_path), new_table()
    for growth in rng.choice([0, 1, 700, 1024, 3000, 12_000], size=12):
        stop = table.stop + int(growth)
        grow_and_save(checkpoints, table, stop)
        assert restored(tmp_path) == (stop, range(max(stop - CAPACITY, 0), stop))
        assert len(list(tmp_path.rglob("*.npz"))) <= 2 + 2 * (CAPACITY // 1024 + 1)
        if rng.random() < 0.5:
            checkpoints, table = Checkpoints(tmp_path), new_table()
            checkpoints.restore({"replay": table})


def test_a_block_is_written_once(saved, tmp_path):
    before = {path: path.stat().st_ino for path in tmp_path.glob("blocks/*")}
    grow_and_save(*saved, 4500)
    assert len(before) == 3 and all(path.stat().st_ino == before[path] for path in before)
    newest = read_archive(saved[0].newest_first()[0])
    assert len(newest["tails"]["replay"]["rows"]["id"]) == 4500 - 4 * 1024


@pytest.mark.parametrize("damage", [flip_a_bit, lambda path: path.write_bytes(b"")])
def test_a_damaged_newest_checkpoint_falls_back(damage, saved, tmp_path, caplog):
    damage(next(tmp_path.glob("step-*3500.npz")))
    assert restored(tmp_path) == (2500, range(2500))
    assert "is damaged" in caplog.text and "Falling back" in caplog.text


@pytest.mark.parametrize("position", range(3))
def test_a_damaged_block_stops_a_resume_and_costs_no_other_file(position, saved, tmp_path):
    blocks = sorted(tmp_path.glob("blocks/*"))
    flip_a_bit(blocks[position])
    before = runs.contents(tmp_path)
    with pytest.raises(UserError, match=r"is damaged.*--resume_without_replay"):
        restored(tmp_path)
    assert runs.contents(tmp_path) == before

    checkpoints, table = Checkpoints(tmp_path), new_table()
    assert checkpoints.restore({"replay": table}, without_replay=True)["env_steps"] == 3500
    assert table.start == 1024 * (position + 1)
    for stop in (3600, 3700, 3800):
        grow_and_save(checkpoints, table, stop)
    assert sorted(tmp_path.glob("blocks/*")) == blocks


def test_a_damaged_checkpoint_does_not_count_among_those_kept(saved, tmp_path):
    next(tmp_path.glob("step-*3500.npz")).write_bytes(b"")
    grow_and_save(*saved, 3600)
    assert [path.stem[-4:] for path in saved[0].newest_first()] == ["3600", "2500"]


def test_any_flipped_byte_is_damage_or_harmless_and_never_a_failure_to_read(tmp_path):
    write_archive(path := tmp_path / "a.npz", {"x": np.arange(3)})
    whole = path.read_bytes()
    for position in range(len(whole)):
        path.write_bytes(whole[:position] + bytes([whole[position] ^ 0x8C]) + whole[position + 1 :])
        with contextlib.suppress(DamagedArchive):
            assert read_archive(path)["x"].tolist() == [0, 1, 2]


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot sync a folder.")
def test_the_folders_are_synced_before_anything_is_pruned(saved, tmp_path):
    calls = []

    def note(name, path):
        is_folder = name == "fsync" and stat.S_ISDIR(os.fstat(path).st_mode)
        calls.append("sync" if is_folder else name)

    with file_faults.watching(tmp_path, note):
        grow_and_save(*saved, 4500)
    order = [name for name in calls if name in ("replace", "sync", "unlink")]
    assert order == ["replace", "sync", "replace", "sync", "unlink"]


def test_a_damaged_line_of_a_log_costs_no_other(tmp_path):
    lines = [json.dumps({"env_steps": step}) + "\n" for step in (1, 9, 3, 4)]  # 9 was a 2.
    (path := tmp_path / "metrics.jsonl").write_text("".join(lines))
    MetricsLog(path, resume_at=3)
    assert path.read_text() == "".join(lines[:3])


def test_missing_replay_stops_a_resume_unless_it_is_asked_to_go_on(saved, tmp_path):
    shutil.rmtree(tmp_path / "blocks")
    before = sorted(tmp_path.iterdir())
    with pytest.raises(UserError, match=r"3 of the 3 files .*blocks.*--resume_without_replay"):
        restored(tmp_path)
    state = Checkpoints(tmp_path).restore({"replay": (table := new_table())}, without_replay=True)
    assert (state["env_steps"], table.start, table.stop) == (3500, 3072, 3500)
    assert sorted(tmp_path.iterdir()) == before


def test_when_all_are_damaged_nothing_is_deleted(saved, tmp_path):
    for path in tmp_path.glob("step-*"):
        flip_a_bit(path)
    with pytest.raises(UserError, match="no usable checkpoint"):
        restored(tmp_path)
    assert len(list(tmp_path.glob("step-*.npz"))) == 2


def test_a_write_that_runs_out_of_room_leaves_the_last_checkpoint(saved, tmp_path):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(OSError):
            grow_and_save(*saved, 3900)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert restored(tmp_path) == (3500, range(3500))
    assert not list(tmp_path.rglob("*.partial"))


def test_a_later_format_is_refused(tmp_path):
    write_archive(tmp_path / "step-1.npz", {"format_version": 99})
    with pytest.raises(UserError, match="Upgrade"):
        restored(tmp_path)


def test_a_pickle_is_never_loaded(tmp_path):
    np.savez(tmp_path / "a.npz", x=np.array([{}], object))
    with zipfile.ZipFile(tmp_path / "a.npz", "a") as archive:
        archive.writestr("state.json", '{"x": {"__array__": "x.npy"}}')
    with pytest.raises(DamagedArchive, match="allow_pickle"):
        read_archive(tmp_path / "a.npz")
