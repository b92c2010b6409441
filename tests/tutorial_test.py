"""The commands and the code of the tutorials, as they are written."""

import re
import shlex
import shutil
import subprocess
import sys

import pytest

from tests import runs

pytestmark = pytest.mark.slow

BRIEF = {"check": ["--steps=2000"], "train": ["--max_env_steps=1200", "--eval_min_steps=0"]}


@pytest.mark.long
def test_the_tutorial_leads_from_logs_to_a_served_model(tmp_path):
    page = (runs.ROOT / "docs/your-environment.md").read_text("utf-8").split("## Variations")[0]
    shutil.copytree(runs.ROOT / "examples", tmp_path / "examples")
    printed = {}
    for language, block in re.findall(r"```(sh|python)\n(.*?)```", page, re.DOTALL):
        if language == "sh":
            program, name, *flags = shlex.split(block.replace("\\\n", ""))
            assert program == "muzero-tf"
            arguments = ["-m", "muzero_tf", name, *flags, *BRIEF.get(name, ())]
        else:
            name = "fit" if "muzero_tf" in block else "serve"
            brief = "max_env_steps=0, max_updates=32, eval_min_steps=0"
            arguments = ["-c", block.replace("max_env_steps=0", brief)]
        done = subprocess.run(
            [sys.executable, *arguments],
            cwd=tmp_path,
            env=runs.environment(**{"PYTHONPATH": ""} if name == "serve" else {}),
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        printed[name] = done.stdout
    assert "after 32 updates" in printed["fit"]
    assert all("lost_sales: " in printed[name] for name in ("train", "evaluate"))
    assert "warning" not in printed["check"] and "Mean return" in printed["evaluate"]
    assert re.search(r"observation_stock.*Example request.*Latency", printed["export"], re.DOTALL)
    assert 0 <= int(printed["serve"].split()[1]) <= 100
