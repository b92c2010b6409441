"""One Ray actor slot. Tracks pending calls, and restarts the actor if it dies."""

import collections
import logging
import time
from typing import Any, NamedTuple

import ray

from muzero_tf.config.serialization import Serialized
from muzero_tf.errors import EnvironmentCrash, UserError
from muzero_tf.training.config import RunConfig
from muzero_tf.training.ray.actor import Actor

_SECONDS_TO_PLACE = 60
_SECONDS_TO_PREPARE = 300  # On top of the time-out: importing TensorFlow, and compiling.

_log = logging.getLogger(__name__)


class _Call(NamedTuple):
    method: str
    reference: ray.ObjectRef
    seconds: float


class ActorSlot:
    """Sends calls to an actor, which runs them in order.

    Attributes:
        jobs: the calls that are pending, but for those that start the actor.
        deadline: when the call that the actor is now on will be overdue.
    """

    def __init__(
        self, name: str, index: int, cpus: int, worker_spec: Serialized, config: RunConfig
    ) -> None:
        self._name, self._index, self._cpus = name, index, cpus
        self._worker_spec, self._config = worker_spec, config
        self._losses_in_a_row = 0
        self._actor: Any = None
        self._start_actor(cpus)

    @property
    def awaited(self) -> ray.ObjectRef | None:
        """The call that the actor is now on."""
        return self._calls[0].reference if self._calls else None

    def assign(self, method: str, *args: Any) -> None:
        """Gives the actor a job, without waiting."""
        self.jobs += 1
        self._call(method, self._config.actor_timeout_seconds, *args)

    def receive(self) -> tuple[bool, Any]:
        """Takes `awaited`, which is ready. Returns whether a job has returned, and its result."""
        call = self._calls.popleft()
        self.deadline = time.monotonic() + (self._calls[0].seconds if self._calls else 0)
        is_job = call.method not in ("placed", "prepare")
        self.jobs -= is_job
        try:
            result = ray.get(call.reference)
        except ray.exceptions.RayTaskError as error:
            if isinstance(error.cause, UserError | EnvironmentCrash):
                raise error.cause from None
            raise
        except ray.exceptions.RayError as error:
            self._replace(f"was lost ({type(error).__name__})", placed=True)
            return False, None
        if is_job:
            self._losses_in_a_row = 0
        return is_job, result

    def time_out(self) -> None:
        """Replaces the actor, whose deadline has passed."""
        call = self._calls[0]
        if call.method != "placed":
            self._replace(f"gave no answer for {call.seconds:g} s", placed=True)
        else:
            self._replace(f"found no place on the cluster in {call.seconds:g} s", placed=False)

    def close(self) -> ray.ObjectRef:
        """Asks the actor to close its environments."""
        return self._actor.close.remote()

    def kill(self) -> None:
        """Ends the actor."""
        ray.kill(self._actor)

    def _replace(self, what_happened: str, placed: bool) -> None:
        self.kill()
        self._losses_in_a_row += 1
        if self._losses_in_a_row > self._config.max_failures:
            raise RuntimeError(
                f"{self._name} {what_happened}. That is {self._losses_in_a_row} in a row without "
                "a result, more than --max_failures. Check whether the environment crashes its "
                "process or needs more than --actor_timeout_seconds, and that the cluster has room."
            )
        # After the loss of a node, sharing a CPU is better than waiting for one.
        cpus = self._cpus if placed and ray.available_resources().get("CPU", 0) >= 1 else 0
        _log.warning("%s %s. Replacing it.", self._name, what_happened)
        self._start_actor(cpus)

    def _start_actor(self, cpus: int) -> None:
        gpus = self._config.actor_gpus
        self._actor = (
            ray.remote(Actor)
            # Task events would pile up in the cluster's head, one for each segment.
            .options(
                num_cpus=cpus, num_gpus=gpus, scheduling_strategy="SPREAD", enable_task_events=False
            )
            .remote()
        )
        self.jobs = 0
        self._calls: collections.deque[_Call] = collections.deque()
        self._call("placed", _SECONDS_TO_PLACE)
        seconds = _SECONDS_TO_PREPARE + self._config.actor_timeout_seconds
        self._call("prepare", seconds, self._worker_spec, self._index, gpus > 0)

    def _call(self, method: str, seconds: float, *args: Any) -> None:
        if not self._calls:
            self.deadline = time.monotonic() + seconds
        self._calls.append(_Call(method, getattr(self._actor, method).remote(*args), seconds))
