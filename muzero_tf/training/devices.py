"""Chooses the learner's devices."""

import logging
import os
from pathlib import Path

import tensorflow as tf

from muzero_tf.errors import UserError
from muzero_tf.training.config import RunConfig

_NVIDIA_DEVICES = Path("/dev")

_log = logging.getLogger(__name__)


def make_strategy(config: RunConfig) -> tf.distribute.Strategy:
    """The strategy that the flags ask for. Logs the devices that it uses."""
    gpus = tf.config.list_physical_devices("GPU")
    if not gpus and _has_nvidia_gpu():
        _log.warning(
            "This machine has an NVIDIA GPU that TensorFlow cannot use. Install the `gpu` extra "
            "and check the driver. TF_CPP_MIN_LOG_LEVEL=0 shows TensorFlow's reason."
        )
    if config.strategy == "auto":
        strategy, devices = tf.distribute.get_strategy(), ["GPU:0" if gpus else "CPU:0"]
    else:
        strategy = _tpu(config.tpu) if config.strategy == "tpu" else _mirrored(config.cpu_replicas)
        devices = [name.rpartition("device:")[2] for name in strategy.extended.worker_devices]
    _log.info("Learning on %s.", ", ".join(devices))
    return strategy


def _has_nvidia_gpu() -> bool:
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    return not hidden and any(_NVIDIA_DEVICES.glob("nvidia[0-9]*"))


def _mirrored(cpu_replicas: int | None) -> tf.distribute.Strategy:
    if cpu_replicas:
        replicas = [tf.config.LogicalDeviceConfiguration()] * cpu_replicas
        cpu = tf.config.list_physical_devices("CPU")[0]
        try:
            tf.config.set_logical_device_configuration(cpu, replicas)
        except RuntimeError:
            if len(tf.config.list_logical_devices("CPU")) != cpu_replicas:
                raise UserError(
                    "--cpu_replicas needs a process in which TensorFlow has not run yet."
                ) from None
    devices = tf.config.list_logical_devices("CPU" if cpu_replicas else "GPU")
    if not devices:
        raise UserError(
            "--strategy=mirrored found no GPU. Use --strategy=auto, or try mirroring on the CPU "
            "with --cpu_replicas=2."
        )
    return tf.distribute.MirroredStrategy(devices)


def _tpu(address: str) -> tf.distribute.Strategy:
    if address == "local" and not tf.config.list_physical_devices("TPU"):
        raise UserError("--tpu=local, but TensorFlow finds no TPU on this machine.")
    try:
        resolver = tf.distribute.cluster_resolver.TPUClusterResolver(address)
        tf.config.experimental_connect_to_cluster(resolver)
        tf.tpu.experimental.initialize_tpu_system(resolver)
    except (tf.errors.OpError, OSError, RuntimeError, ValueError) as error:
        raise UserError(f"--tpu={address} cannot be used: {error}") from None
    return tf.distribute.TPUStrategy(resolver)
