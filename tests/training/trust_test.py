"""A stored run brings in no code that `config.flags` does not show, nor any of its own."""

import shutil
import sys

import pytest

import muzero_tf
from muzero_tf import UserError, play
from muzero_tf.storage.archive import read_archive, write_archive
from muzero_tf.training import launch
from tests import runs

pytestmark = pytest.mark.usefixtures("without_xla")

MODULE = "from gymnasium.envs.classic_control import CartPoleEnv as Task\n"
USES = {
    "evaluate": lambda run, **x: muzero_tf.load(run, **x).evaluate(episodes=1),
    "play": lambda run, **x: play.main(dict(run_dir=run, **x)),
    "resume": lambda run, **x: launch.resolved(dict(run_dir=run, **x)),
    "init_from": lambda run, **x: launch.resolved(dict(init_from=run, **x)),
}


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    yield shutil.copytree(runs.ROOT / "testdata/runs/release_1/dqn", tmp_path / "theirs")
    for name in ("theirs", "theirs.task", "task"):
        sys.modules.pop(name, None)


def rename(run, env, checkpoints="*.npz", config=True):
    for path in run.glob(f"checkpoints/{checkpoints}"):
        state = read_archive(path)
        write_archive(path, state | {"flags": state["flags"] | {"env": env}})
    if config:
        path = run / "config.flags"
        path.write_text(path.read_text().replace("CartPole-v1", env))


@pytest.mark.parametrize("use", [*USES.values(), muzero_tf.load], ids=[*USES, "load and export"])
def test_a_best_checkpoint_that_names_other_code_is_refused(use, run, tmp_path):
    (tmp_path / "task.py").write_text(MODULE)
    rename(run, "task:Task", "best.npz", config=False)
    with pytest.raises(UserError, match=r"--env=CartPole-v1.*--env=task:Task"):
        use(str(run))
    assert "task" not in sys.modules


def test_a_resume_refuses_a_checkpoint_whose_code_the_file_leaves_out(run):
    rename(run, "task:Task")
    path = run / "config.flags"
    path.write_text(path.read_text().replace("--env=task:Task\n", ""))
    (run / "checkpoints/best.npz").unlink()
    with pytest.raises(UserError, match="must agree"):
        USES["resume"](str(run))
    path.unlink()
    with pytest.raises(UserError, match=r"no config\.flags.*--allow_imports"):
        USES["resume"](str(run))


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("module", ["theirs.task", "task"])
def test_nothing_is_imported_from_inside_a_run_unless_allowed(use, module, run, monkeypatch):
    (run / "task.py").write_text(MODULE)
    rename(run, f"{module}:Task")
    monkeypatch.chdir(run if module == "task" else run.parent)
    with pytest.raises(UserError, match=r"task\.py, from inside its own folder.*--allow_imports"):
        USES[use](str(run))
    assert not {"theirs", "task"} & sys.modules.keys()
    if use != "play":  # It is no game for two.
        USES[use](str(run), allow_imports=True)


@pytest.mark.parametrize("use", ["evaluate", "resume", "init_from"])
def test_an_environment_beside_the_run_needs_no_flag(use, run, tmp_path):
    for folder in (tmp_path, run):  # A copy that is kept with the run is not the one imported.
        (folder / "task.py").write_text(MODULE)
    rename(run, "task:Task")
    USES[use](str(run))
    assert sys.modules["task"].__file__ == str(tmp_path / "task.py")
