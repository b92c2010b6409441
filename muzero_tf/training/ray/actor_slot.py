"""One Ray actor slot. Tracks pending calls, and restarts the actor if it dies."""

import collections
import logging
import math
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

import ray

from muzero_tf.config.serialization import Serialized
from muzero_tf.envs.hangs import watchdog
from muzero_tf.errors import EnvironmentCrash, UserError
from muzero_tf.training.config import RunConfig
from muzero_tf.training.ray.actor import Actor

SECONDS_TO_PLACE = 10  # Where the cluster has room, it takes less.
_SECONDS_TO_PREPARE = 300  # On top of the time-out: importing TensorFlow, and compiling.

_log = logging.getLogger(__name__)


class _Call(NamedTuple):
    method: str
    reference: ray.ObjectRef
    seconds: float


class ActorSlot:
    """Sends calls to an actor, which runs them in order.

    Attributes:
        resources: what its actor asks of the cluster.
        has_had_a_place: whether the cluster has ever granted that.
        jobs: the calls that are pending, but for those that start the actor.
        deadline: when the call that the actor is now on will be overdue.
    """

    def __init__(
        self, name: str, index: int, cpus: int, worker_spec: Serialized, config: RunConfig
    ) -> None:
        self.name, self._index = name, index
        self.resources = {"CPU": cpus, "GPU": config.actor_gpus}
        self.has_had_a_place = False
        self._worker_spec, self._config = worker_spec, config
        self._losses_in_a_row = 0
        self._pending: tuple[Any, ray.ObjectRef] | None = None  # While a stand-in works.
        self._actor: Any = None
        self._calls: collections.deque[_Call] = collections.deque()
        self.jobs = 0
        self._start_actor()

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
            self._replace(f"was lost ({type(error).__name__})")
            return False, None
        self.has_had_a_place = True
        if is_job:
            self._losses_in_a_row = 0
        return is_job, result

    def time_out(self) -> None:
        """Acts on a deadline that has passed."""
        call = self._calls[0]
        if call.method != "placed":
            self._replace(f"gave no answer for {call.seconds:g} s")
            return
        # The request stays open, so that an autoscaler brings a node back.
        _log.warning("%s has no room on the cluster, and shares a CPU until it has.", self.name)
        self._pending = self._actor, call.reference
        self._adopt(*self._request({"CPU": 0, "GPU": 0}), math.inf, use_gpu=False)

    def close(self) -> ray.ObjectRef:
        """Asks the actor to close its environments."""
        return self._actor.close.remote()

    def kill(self) -> None:
        """Ends the actor, and withdraws any request for another."""
        ray.kill(self._actor)
        if self._pending:
            ray.kill(self._pending[0])
            self._pending = None

    def _replace(self, what_happened: str) -> None:
        self.kill()
        self._losses_in_a_row += 1
        if self._losses_in_a_row > self._config.max_failures:
            raise UserError(
                f"{self.name} {what_happened}. That is {self._losses_in_a_row} in a row without "
                "a result, more than --max_failures. Check whether the environment crashes its "
                "process or needs more than --actor_timeout_seconds."
            )
        _log.warning("%s %s. Replacing it.", self.name, what_happened)
        self._start_actor()

    def _start_actor(self) -> None:
        can_share = self.has_had_a_place and any(self.resources.values())
        seconds = SECONDS_TO_PLACE if can_share else math.inf
        self._adopt(*self._request(self.resources), seconds, self.resources["GPU"] > 0)

    def move_if_there_is_room(self) -> None:
        """Ends a stand-in once the actor that it stands in for has a place. Its jobs are lost."""
        if self._pending and ray.wait([self._pending[1]], timeout=0, fetch_local=False)[0]:
            _log.info("%s has room on the cluster again.", self.name)
            ray.kill(self._actor)
            self._adopt(*self._pending, math.inf, self.resources["GPU"] > 0)
            self._pending = None

    @staticmethod
    def _request(resources: Mapping[str, float]) -> tuple[Any, ray.ObjectRef]:
        """A new actor, and a call that returns once it has a place."""
        actor: Any = (
            ray.remote(Actor)
            .options(
                num_cpus=resources["CPU"],
                num_gpus=resources["GPU"],
                scheduling_strategy="SPREAD",
                enable_task_events=False,  # They would pile up in the head, one for each segment.
            )
            .remote()
        )
        return actor, actor.placed.remote()

    def _adopt(self, actor: Any, placed: ray.ObjectRef, seconds: float, use_gpu: bool) -> None:
        self._actor, self.jobs = actor, 0
        self._calls = collections.deque([_Call("placed", placed, seconds)])
        self.deadline = time.monotonic() + seconds
        seconds = _SECONDS_TO_PREPARE + self._config.actor_timeout_seconds
        limits = watchdog.current().limits
        self._call("prepare", seconds, self._worker_spec, self._index, use_gpu, limits)

    def _call(self, method: str, seconds: float, *args: Any) -> None:
        if not self._calls:
            self.deadline = time.monotonic() + seconds
        self._calls.append(_Call(method, getattr(self._actor, method).remote(*args), seconds))
