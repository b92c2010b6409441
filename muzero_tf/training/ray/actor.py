"""The remote end: a `Worker` in a Ray actor. TensorFlow is imported only once GPUs are hidden."""

import contextlib
import os
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

import ray

from muzero_tf import tensorflow_setup
from muzero_tf.config.serialization import Serialized
from muzero_tf.envs.hangs import watchdog
from muzero_tf.envs.hangs.limits import Limits
from muzero_tf.errors import EnvironmentHang, UserError

if TYPE_CHECKING:
    from muzero_tf.core.contract import ActorOutput, Evaluation, Scoring
    from muzero_tf.training.workers.worker import Candidate, Worker


@contextlib.contextmanager
def _reporting_hangs() -> Iterator[None]:
    try:
        yield
    except EnvironmentHang as hang:  # Ray would take it for the end of the process.
        raise UserError(str(hang)) from None


class Actor:
    """Collects or evaluates, one call at a time."""

    def placed(self) -> None:
        """Returns once the cluster has found this actor a place."""

    def prepare(self, worker_spec: Serialized, index: int, use_gpu: bool, limits: Limits) -> None:
        """Builds and compiles the policy, so that later calls take a steady time."""
        if not use_gpu:
            os.environ["CUDA_VISIBLE_DEVICES"] = "-1"  # `num_gpus=0` leaves them visible.
        tensorflow_setup.start(one_thread=True)
        self._worker: Worker = worker_spec.load().make_worker(index)
        self._worker.compile()
        self._version = -1
        self._watching = watchdog.watching(limits)
        self._watching.__enter__()  # For the actor's life, so that it knows how slow calls are.

    @_reporting_hangs()
    def collect(self, version: int, weights: list[ray.ObjectRef], env_steps: int) -> "ActorOutput":
        """Plays a segment. The list keeps Ray from fetching weights that have not changed."""
        if version != self._version:
            self._version, self._weights = version, ray.get(weights[0])
        return self._worker.collect(self._weights, env_steps)

    @_reporting_hangs()
    def evaluate(self, candidate: "Candidate | None", seconds: float) -> "Evaluation | None":
        """Begins or continues an evaluation, and returns None if `seconds` pass before it ends.

        A long evaluation thus keeps answering, and is not taken for a stuck one.
        """
        if candidate is not None:
            self._evaluation: Scoring = self._worker.scoring(candidate)
        deadline = time.monotonic() + seconds
        try:
            next(self._evaluation)
            while time.monotonic() < deadline:
                next(self._evaluation)
        except StopIteration as finished:
            return finished.value
        return None

    @_reporting_hangs()
    def close(self) -> None:
        """Closes the environments."""
        self._worker.close()
