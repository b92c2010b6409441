"""Retired flags, and a kill while a stored run takes today's format."""

import os
import shutil

import pytest

import muzero_tf
from muzero_tf import UserError
from muzero_tf.cli import command_line
from muzero_tf.training import launch
from muzero_tf.training.setup import request
from tests import runs

STORED = runs.ROOT / "testdata/runs/release_2"


@pytest.mark.parametrize(
    ("flags", "step"),
    [
        (dict(afterstates=True), "--agent=lookahead for true"),
        (dict(noafterstates=True), "--agent=muzero for false"),
        (dict(rnd=True), "Only --agent=ppo"),
        (dict(agent="muzero", bootstrap_actions=4), "Leave it out"),
        (dict(model_trust=1), "--horizon and --doubt"),
        (dict(normalize_observations=False), "--robust_scales"),
        (dict(agent="muzero", normalize_observations=True), "--robust_scales"),
        (dict(env="", agent="prima", value_tree=False), "always searches that tree"),
        (dict(env="", agent="prima", rollout_weight=1), "no roll-outs"),
        (dict(recipe="discrete,discrete_chance"), "--recipe=one_player"),
        (dict(env="openspiel/tic_tac_toe", recipe="board_game"), "--recipe=game"),
    ],
)
def test_a_retired_flag_is_refused_with_its_upgrade_step(flags, step):
    with pytest.raises(UserError, match=f"is retired.*{step}") as raised:
        launch.new_run(request.resolve({"env": "CartPole-v1"} | flags))
    flag = str(raised.value).split()[0].split("=")[-1]
    assert flag in (runs.ROOT / "CHANGELOG.md").read_text("utf-8")


@pytest.mark.parametrize("flag", ["--afterstates", "--noafterstates", "--model_trust=0.5"])
def test_the_command_line_refuses_it_too(flag):
    with pytest.raises(UserError, match="is retired"):
        command_line.parse([flag], request.train_options())


@pytest.mark.parametrize(
    ("text", "expected", "note"),
    [
        ("--noafterstates --tau=0.5", dict(agent="muzero", tau=0.5), "dropped --afterstates"),
        ("--model_trust=1 --chance_codes=4", dict(agent="lookahead"), "--model_trust, --chance_c"),
        ("--recipe=sampled", dict(recipe="one_player"), "took --recipe=one_player"),
        ("--recipe=pixels", dict(recipe="one_player"), "took --recipe=one_player"),
        ("--agent=dqn --recipe=pixels", dict(agent="dqn", recipe="pixels"), ""),
        ("--nonormalize_observations", dict(robust_scales=False), "took --robust_scales=false"),
        ("--agent=prima --value_tree", dict(agent="prima"), "dropped --value_tree"),
        (
            "--agent=ppo --nonormalize_observations",
            dict(agent="ppo", normalize_observations=False),
            "",
        ),
    ],
)
def test_a_flagfile_opens_and_says_what_was_dropped(text, expected, note, tmp_path, caplog):
    (path := tmp_path / "old.flags").write_text(text.replace(" ", "\n"))
    assert request.read_config(path) == expected
    assert note in caplog.text and bool(note) == bool(caplog.text)


@pytest.mark.slow
@pytest.mark.usefixtures("without_xla")
def test_a_kill_before_any_write_of_the_first_resume_loses_nothing(tmp_path, monkeypatch):
    run_dir, copies, replace = (
        shutil.copytree(STORED / "discrete", tmp_path / "run"),
        [],
        os.replace,
    )

    def copy_first(source, target):
        copies.append(shutil.copytree(run_dir, tmp_path / str(len(copies))))
        replace(source, target)

    with monkeypatch.context() as patched:
        patched.setattr(os, "replace", copy_first)
        muzero_tf.fit(run_dir=run_dir, max_env_steps=2256, quiet=True)
    assert len(copies) >= 3
    rows = runs.metrics(STORED / "discrete")
    for copy in copies:
        assert launch.resolved({"run_dir": str(copy)}).run.agent == "lookahead"
        assert runs.latest_weights(copy).keys() == runs.latest_weights(run_dir).keys()
        assert runs.metrics(copy)[: len(rows)] == rows
