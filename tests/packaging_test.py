import subprocess
import sys
import zipfile

import pytest

import muzero_tf
from muzero_tf.config.presets import presets
from tests import runs


@pytest.mark.slow
def test_the_wheel_finds_its_presets_from_another_folder(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=runs.ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    program = "from muzero_tf.config.presets import presets; print(*presets().values(), sep='\\n')"
    found = subprocess.check_output(
        [sys.executable, "-c", program],
        cwd=tmp_path,
        env=runs.environment(PYTHONPATH=str(tmp_path / "site")),
        text=True,
    )
    packed = tmp_path / "site/muzero_tf/flags"
    assert found.splitlines() == [str(packed / f"{name}.flags") for name in presets()]


def test_every_public_name_is_in_the_api_page():
    page = (runs.ROOT / "docs/api.md").read_text(encoding="utf-8")
    names = muzero_tf.__all__ + muzero_tf.ops.__all__ + muzero_tf.search.__all__
    names += muzero_tf.extend.__all__
    assert [name for name in names if f"`{name}" not in page and f".{name}" not in page] == []
