"""The commands and the code of docs/your-environment.md, as they are written."""

import re
import shlex
import shutil
import subprocess
import sys

import pytest

from tests import runs

pytestmark = pytest.mark.slow


def test_the_tutorial_leads_from_check_to_a_served_model(tmp_path):
    page = (runs.ROOT / "docs/your-environment.md").read_text("utf-8").split("## Variations")[0]
    shutil.copytree(runs.ROOT / "examples", tmp_path / "examples")
    printed = {}
    for language, block in re.findall(r"```(sh|python)\n(.*?)```", page, re.DOTALL):
        commands = [["python", "-c", block]]
        if language == "sh":
            commands = [shlex.split(line) for line in block.replace("\\\n", "").splitlines()]
        for _, option, what, *flags in commands:
            flags += ["--max_env_steps=1500"] if what == "muzero_tf.train" else []
            done = subprocess.run(
                [sys.executable, option, what, *flags],
                cwd=tmp_path,
                env=runs.environment(**{"PYTHONPATH": ""} if language == "python" else {}),
                capture_output=True,
                text=True,
            )
            assert done.returncode == 0, done.stderr
            printed[what.removeprefix("muzero_tf.") if language == "sh" else "serve"] = done.stdout
    assert "warning" not in printed["check"] and "Mean return" in printed["evaluate"]
    assert re.search(r"observation_stock.*Example request.*Latency", printed["export"], re.DOTALL)
    assert 0 <= int(printed["serve"].split()[1]) <= 100
