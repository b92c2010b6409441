"""`compare`, on folders that exist and on runs that it makes."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

from muzero_tf.cli.messages import table_lines
from muzero_tf.reporting.comparison import grouped, interval
from muzero_tf.reporting.curves import draw_curves
from muzero_tf.studies.records import read_records
from tests import runs


def write_run(folder, score, status="finished", **flags):
    folder.mkdir(parents=True)
    flags = dict(agent="muzero", env="Pole$_1$") | flags
    (folder / "config.flags").write_text("".join(f"--{k}={v}\n" for k, v in flags.items()))
    summary = dict(
        format_version=1, status=status, env_steps=20, wall_seconds=2, final_return=score
    )
    (folder / "summary.json").write_text(json.dumps(summary))
    rows = [dict(env_steps=10 * i, wall_seconds=i, eval_return=score * i / 2) for i in (1, 2)]
    (folder / "metrics.jsonl").write_text("".join(json.dumps(x) + "\n" for x in rows) + '{"torn')


@pytest.fixture
def study(tmp_path):
    write_run(tmp_path / "all/a", 10, seed=0, tau=0.1)
    write_run(tmp_path / "all/b", 20, seed=1, tau=0.1, quiet="true")
    write_run(tmp_path / "all/c", 900, "running", seed=2, tau=0.1)
    write_run(tmp_path / "all/d", 5)
    write_run(tmp_path / "all/e", 7, agent="missing:Agent", tau=0.5)
    return tmp_path


def test_runs_are_grouped_by_the_flags_that_differ(study):
    rows = [group.row() for group in grouped(read_records([study / "all", study / "all/a"]))]
    assert [(row["label"], row["final_return"], row["interval"]) for row in rows] == [
        ("muzero tau=0.1", 15, [10, 20]),
        ("muzero tau=0.05", 5, None),
        ("missing:Agent", 7, None),
    ]
    assert rows[0]["unfinished"] == {str(study / "all/c"): "running"}


def test_the_interval_is_that_of_the_mean():
    samples = np.random.default_rng(0).normal(size=400)
    expected = samples.mean() + np.array([-1.96, 1.96]) * samples.std() / 20
    np.testing.assert_allclose(interval(samples), expected, atol=0.01)


@pytest.mark.slow
def test_the_binary_writes_a_table_and_plots(study):
    done = runs.run_binary("compare", "all/a", "all", cwd=study)
    assert "| 2 + 1 unfinished | 15 " in done.stdout, done.stderr
    assert (study / "comparison/table.md").read_text() in done.stdout
    assert Image.open(study / "comparison/curves.png").width == 900


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Name the runs' folders"),
        (["nothing"], "nothing does not exist"),
        (["--env=CartPole-v1", "--agents=muzero,ppo", "--tau=1"], "ppo does not use --tau"),
        (
            ["--env=CartPole-v1", "--variant=", "--variant", "--td_step=1"],
            "Did you mean --td_steps",
        ),
    ],
)
def test_a_mistake_is_named_before_any_run(arguments, message, tmp_path):
    done = runs.run_binary("compare", *arguments, cwd=tmp_path)
    assert done.returncode == 2 and message in done.stderr and not list(tmp_path.iterdir())


@pytest.mark.slow
def test_it_makes_the_runs_once(tmp_path):
    arguments = ["--json", "--variant=", "--variant=--tau 0.5 --nodouble_q"]
    flags = dict(env="tests.tiny_envs:Drift", agents="dqn", seeds=2, seed=4, max_env_steps=64)
    flags |= dict(warmup_steps=0, overlap=False, updates_per_call=1)
    done = runs.run_binary("compare", *arguments, cwd=tmp_path, **flags)
    groups = json.loads(done.stdout)["groups"]
    assert [x["label"] for x in groups] == ["double_q=true tau=1.0", "double_q=false tau=0.5"]
    assert [run[-6:] for x in groups for run in x["runs"]] == ["seed_4", "seed_5"] * 2
    before = runs.contents(tmp_path / "comparison/runs")
    assert runs.run_binary("compare", *arguments, cwd=tmp_path, **flags).stdout == done.stdout
    assert runs.contents(tmp_path / "comparison/runs") == before


def test_a_copy_of_a_run_is_no_further_seed(study):
    shutil.copytree(study / "all/a", study / "all/a backup")
    write_run(study / "all/same seed on Ray", 30, seed=0, tau=0.1)
    row = grouped(read_records([study / "all"]))[0].row()
    assert row["final_return"] == 20 and row["copies"] == [str(study / "all/a backup")]


def test_any_text_stays_readable_in_the_table_and_the_plot(tmp_path, recwarn):
    write_run(tmp_path / "a", 1, env_kwargs="倉庫|A")
    write_run(tmp_path / "b", 2, env_kwargs="b")
    groups = grouped(read_records([tmp_path]))
    lines = table_lines([group.row() for group in groups]).splitlines()
    assert r"| 倉庫\|A |" in lines[2] and len(lines[2]) + 2 == len(lines[3])
    draw_curves(groups, tmp_path / "curves.png")
    assert not [x for x in recwarn if "Glyph" in str(x.message)]  # Matplotlib's word for a box.
