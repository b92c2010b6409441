"""Chooses how a batch of environments is stepped."""

from muzero_tf.envs.adapters import atari
from muzero_tf.envs.source import EnvSource
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.envs.vector.batch import AtariBatch, EnvBatch, SerialBatch
from muzero_tf.envs.vector.subprocesses import SubprocessBatch


def make_batch(source: EnvSource, spec: EnvSpec, size: int, processes: int = 0) -> EnvBatch:
    """`size` copies: in subprocesses if asked, natively if that is possible, or else in turn."""
    if processes:
        return SubprocessBatch(source, spec, size, processes)
    if isinstance(source.make, atari.Game) and source.opening_moves == range(1):
        return AtariBatch(source.make, spec, size)
    return SerialBatch(source, spec, size)
