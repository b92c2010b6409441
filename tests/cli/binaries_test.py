"""The binaries, as processes."""

import json
import re
import shlex
import subprocess
import sys
import tomllib

import pytest

from tests import runs

OWN_ENV = """
from tests.tiny_envs import Drift

def make():
    print("a talkative simulator")
    return Drift()
"""


@pytest.mark.slow
def test_train_then_the_printed_evaluate_command(tmp_path):
    (tmp_path / "mine.py").write_text(OWN_ENV)
    flags = runs.TINY_MUZERO | dict(env="mine:make", quiet=False, stop_at_return="none")
    # The preset comes last, and still loses to the flags.
    trained = runs.run_binary("train", "--config=cartpole", cwd=tmp_path, **flags)
    assert trained.returncode == 0, trained.stderr
    assert not re.search("cuda|onednn|absl|xla|warning", trained.stderr, re.IGNORECASE)
    assert re.search(r"480/480 steps, return .* steps/s, .* left", trained.stderr)
    assert re.search(
        r"Score: -\d.*standard error.*random policy scores -\d.*\nView: .*tensorboard.* --logdir",
        trained.stdout,
    )

    *_, module, run_dir = shlex.split(re.search("Evaluate: (.*)", trained.stdout)[1])
    assert module == "muzero_tf.evaluate"
    scored = runs.run_binary("evaluate", run_dir, "--json", episodes=60, cwd=tmp_path)
    result = json.loads(scored.stdout)
    assert len(set(result["returns"])) == 60
    assert result["mean_return"] == pytest.approx(sum(result["returns"]) / 60)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([], 2, "Name a command"),
        (["--help"], 0, "  export "),
        (["trian"], 2, "no command 'trian'"),
        (["evaluate", "--run_dir=nothing"], 2, "does not exist"),
        (["train", "--env=mine:make", "--seed=7", "--print_config"], 0, "--seed=7"),
    ],
)
def test_the_console_command_runs_the_binaries(arguments, status, message, tmp_path):
    (tmp_path / "mine.py").write_text(OWN_ENV)
    target = tomllib.loads((runs.ROOT / "pyproject.toml").read_text())["project"]["scripts"]
    module, function = target["muzero-tf"].split(":")
    # As the installed script does it, which has no current folder on its path.
    program = [sys.executable, "-P", "-c", f"import {module} as x; x.{function}()", *arguments]
    done = subprocess.run(
        program, cwd=tmp_path, env=runs.environment(), capture_output=True, text=True
    )
    assert done.returncode == status and message in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("binary", "argument", "status", "message"),
    [
        ("train", "--help", 0, "--num_simulations=16"),
        ("train", "--sede=1", 2, "Did you mean --seed?"),
        ("train", "--config=nothing", 2, "cartpole"),
        ("train", "--flagfile=nothing", 2, "neither a preset nor a file"),
        ("train", "--env=nothing:Here", 2, "no module 'nothing'"),
        ("evaluate", "--help", 0, "--checkpoint=best"),
        ("evaluate", "--run_dir=nothing", 2, "does not exist"),
    ],
)
def test_help_and_mistakes_answer_without_tensorflow(binary, argument, status, message, tmp_path):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", f"muzero_tf.{binary}", argument],
        cwd=tmp_path,
        env=runs.environment(),
        capture_output=True,
        text=True,
    )
    assert done.returncode == status
    assert message in done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    assert not re.search(r"\| +tensorflow$", done.stderr, re.MULTILINE)
