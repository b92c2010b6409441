import numpy as np
import pytest
import tensorflow as tf

import muzero_tf
from muzero_tf import UserError
from muzero_tf.training import devices
from muzero_tf.training.config import RunConfig
from tests import runs

# The first 16 updates use the same experience whatever the learner does, and clipping is active.
FLAGS = runs.TINY_MUZERO | dict(max_env_steps=96, max_grad_norm=0.05, log_every_steps=16)

without_a_gpu = pytest.mark.skipif(bool(tf.config.list_physical_devices("GPU")), reason="has a GPU")


@pytest.mark.slow
def test_mirrored_updates_equal_one_device_s_and_resume_on_it(tmp_path):
    mirrored = runs.run_binary(
        "train",
        **FLAGS | dict(quiet=False),
        strategy="mirrored",
        cpu_replicas=2,
        run_dir=tmp_path / "two",
    )
    assert "Learning on CPU:0, CPU:1" in mirrored.stderr and mirrored.returncode == 0, (
        mirrored.stderr
    )
    single = muzero_tf.fit(**FLAGS, run_dir=tmp_path / "one")
    norms = [row["optimizer/gradient_norm"] for row in runs.metrics(single)[2:]]
    assert single.updates == 16 and min(norms) > 10 * FLAGS["max_grad_norm"]
    one, two = (runs.latest_weights(tmp_path / name) for name in ("one", "two"))
    difference = max(np.abs(one[path] - two[path]).max() for path in one)
    print(f"largest difference: {difference:.2g}")
    assert difference < 1e-5 < np.abs(one["prediction/value/kernel"]).max() / 100
    assert muzero_tf.fit(run_dir=tmp_path / "two", strategy="auto", max_env_steps=112).updates == 20


@pytest.mark.slow
@pytest.mark.long
def test_mixed_precision_learns_with_float32_weights_and_can_be_profiled(tmp_path):
    flags = runs.TINY_MUZERO | dict(learning_rate=0.02)
    run = muzero_tf.fit(**flags, mixed_precision=True, profile_at_step=100, run_dir=tmp_path)
    rows = runs.metrics(run)
    assert rows[-1]["loss/total"] < 0.8 * rows[0]["loss/total"]
    assert {weight.dtype for weight in runs.latest_weights(run).values()} == {np.dtype("float32")}
    assert muzero_tf.load(run)._policy.model.dynamics.compute_dtype == "bfloat16"
    assert len(list(tmp_path.glob("tensorboard/plugins/profile/*/*.xplane.pb"))) == 1


@without_a_gpu
@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (dict(strategy="mirrored"), "found no GPU"),
        (dict(strategy="tpu"), "needs --tpu"),
        (dict(strategy="tpu", tpu="local"), "finds no TPU"),
        (dict(cpu_replicas=2), "needs --strategy=mirrored"),
        (dict(ray_address="auto"), "needs --num_actors"),
    ],
)
def test_a_device_that_is_absent_is_an_error(flags, message, tmp_path):
    with pytest.raises(UserError, match=message):
        muzero_tf.fit(**runs.TINY_MUZERO, **flags, run_dir=tmp_path)


@without_a_gpu
def test_a_gpu_that_tensorflow_cannot_use_is_a_warning(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(devices, "_NVIDIA_DEVICES", tmp_path)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    devices.make_strategy(RunConfig())
    assert "NVIDIA" not in caplog.text
    (tmp_path / "nvidia0").touch()
    devices.make_strategy(RunConfig())
    assert "GPU that TensorFlow cannot use" in caplog.text
