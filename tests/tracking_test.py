"""The manual's recipe for MLflow, as it is written."""

import re
import subprocess
import sys

import pytest

from tests import runs

CHECK = """
client, tracked = mlflow.MlflowClient(), mlflow.last_active_run().info.run_id
print([x.step for x in client.get_metric_history(tracked, "eval_return")])
print([x.path for x in client.list_artifacts(tracked)])
"""


@pytest.mark.slow
def test_mlflow_gets_the_reports_and_the_flags(tmp_path):
    page = (runs.ROOT / "docs/runs.md").read_text("utf-8")
    recipe = re.search(r"```python\n(import mlflow.*?)```", page, re.DOTALL)[1]
    flags = runs.TINY | dict(max_env_steps=320)
    variables = dict(MLFLOW_DISABLE_TELEMETRY="true", MLFLOW_ALLOW_FILE_STORE="true")
    done = subprocess.run(
        [sys.executable, "-c", recipe.replace('"cartpole"', f"**{flags}") + CHECK],
        cwd=tmp_path,
        env=runs.environment(MLFLOW_TRACKING_URI=(tmp_path / "mlruns").as_uri(), **variables),
        capture_output=True,
        text=True,
    )
    assert done.stdout.splitlines()[-2:] == ["[160, 320]", "['config.flags']"], done.stderr
