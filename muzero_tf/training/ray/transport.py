"""Moves weights to Ray actors, and segments and scores back.

Each actor has at most `Pacing.segments_ahead` segments under way or waiting, and gets its next job
when the learner takes one. So the queue is bounded, and neither side can run away from the other.
"""

import collections
import contextlib
import logging
import math
import time
from collections.abc import Callable

import ray

from muzero_tf.config.serialization import Serialized
from muzero_tf.core.acting.collector import merged
from muzero_tf.core.contract import ActorOutput, Evaluation
from muzero_tf.errors import UserError
from muzero_tf.networks.weights import Weights
from muzero_tf.training.config import RunConfig
from muzero_tf.training.interrupts import Interrupts
from muzero_tf.training.ray.actor_slot import SECONDS_TO_PLACE, ActorSlot
from muzero_tf.training.workers.transport import Transport
from muzero_tf.training.workers.worker import Candidate, WorkerSpec

_SECONDS_TO_CLOSE = 2
_SECONDS_BETWEEN_NOTICES = 60

_log = logging.getLogger(__name__)


def check_gpus(config: RunConfig) -> None:
    """Refuses more GPUs than a private Ray has. Unlike a cluster, that cannot grow."""
    if not config.actor_gpus:
        return
    wanted = math.ceil((config.num_actors + 1) / math.floor(1 / config.actor_gpus))  # Unsplit.
    if wanted > (found := ray.cluster_resources().get("GPU", 0)):
        raise UserError(
            f"The actors need {wanted} GPUs, but Ray finds {found:g} on this machine. Lower "
            "--num_actors or --actor_gpus, or give --ray_address."
        )


class OnRay(Transport):
    """`--num_actors` actors that collect, and one that evaluates."""

    def __init__(self, worker_spec: WorkerSpec, interrupts: Interrupts) -> None:
        config, serialized = worker_spec.settings.run, Serialized.of(worker_spec)
        self._config, self._interrupts = config, interrupts
        self._actors = [
            ActorSlot(f"Actor {i}", i, 1, serialized, config) for i in range(config.num_actors)
        ]
        # It is idle most of the time, so it reserves no CPU.
        self._evaluator = ActorSlot(
            "The evaluation actor", config.num_actors, 0, serialized, config
        )
        self._slots = [*self._actors, self._evaluator]
        self._evaluation_slice = config.actor_timeout_seconds / 4
        self._outputs: collections.deque[tuple[ActorSlot, ActorOutput]] = collections.deque()
        self._ahead = worker_spec.settings.agent.pacing.segments_ahead
        self._weights: Weights | None = None
        self._version = self._env_steps = 0
        self._candidate: Candidate | None = None
        self._evaluation: Evaluation | None = None

    def next_output(self, weights: Weights, env_steps: int) -> ActorOutput:
        """The segment that has waited longest or, with no lag allowed, one from every actor."""
        self._wait_for_room()
        if weights is not self._weights:
            self._weights, self._reference = weights, ray.put(weights)
            self._version += 1
        self._env_steps = env_steps
        if not self._ahead:
            self._work_until(lambda: len(self._outputs) == len(self._actors), depth=1)
            by_actor = dict(self._outputs)
            self._outputs.clear()
            return merged([by_actor[slot] for slot in self._actors])
        self._work_until(lambda: bool(self._outputs), self._ahead)
        _, output = self._outputs.popleft()
        self._assign_jobs(self._ahead)
        return output

    def start_evaluation(self, candidate: Candidate) -> None:
        """Sends the candidate to the evaluation actor. Training goes on meanwhile."""
        self._wait_for_room()
        self._candidate, self._evaluation = candidate, None
        self._assign_jobs(self._ahead)

    def take_evaluation(self, wait: bool) -> Evaluation | None:
        """The score, if it has come in with the segments."""
        if wait:
            self._work_until(lambda: self._evaluation is not None, self._ahead)
        return self._evaluation

    def get_state(self) -> None:
        """Actors' episodes are not saved."""

    def close(self) -> None:
        """Gives the actors a moment to close their environments, and ends them."""
        with contextlib.suppress(ray.exceptions.RayError):
            closing = [slot.close() for slot in self._slots]
            ray.wait(
                closing, num_returns=len(closing), timeout=_SECONDS_TO_CLOSE, fetch_local=False
            )
            for slot in self._slots:
                slot.kill()

    def _wait_for_room(self) -> None:
        """Returns once every actor has had a place. Pending actors make an autoscaler add nodes."""
        began = time.monotonic()
        limit, notice = 60 * (self._config.max_wait_minutes or math.inf), SECONDS_TO_PLACE
        while pending := [slot for slot in self._slots if not slot.has_had_a_place]:
            waited = time.monotonic() - began
            if waited >= limit:
                raise UserError(
                    f"After --max_wait_minutes, {_lacking(pending)} Add nodes, or resume with a "
                    "lower --num_actors."
                )
            if waited >= notice:
                notice += _SECONDS_BETWEEN_NOTICES
                _log.warning("Waiting for the cluster: %s", _lacking(pending))
            with self._interrupts.immediately():
                ray.wait(list(self._busy_slots()), timeout=1, fetch_local=False)
            self._take_ready()

    def _assign_jobs(self, depth: int) -> None:
        """Gives each actor jobs until it has `depth` segments under way or waiting."""
        for slot in self._slots:
            slot.move_if_there_is_room()
        waiting = collections.Counter(slot for slot, _ in self._outputs)
        for slot in self._actors:
            while slot.jobs + waiting[slot] < depth and self._weights is not None:
                slot.assign("collect", self._version, [self._reference], self._env_steps)
        if not self._evaluator.jobs and self._candidate is not None:
            self._evaluator.assign("evaluate", self._candidate, self._evaluation_slice)

    def _work_until(self, done: Callable[[], bool], depth: int) -> None:
        """Takes in all that is ready, and then sleeps on the calls or their deadlines."""
        self._assign_jobs(depth)
        self._take_ready()
        while not done():
            self._assign_jobs(depth)
            busy = self._busy_slots()
            seconds = min(slot.deadline for slot in busy.values()) - time.monotonic()
            with self._interrupts.immediately():
                ray.wait(list(busy), timeout=min(max(seconds, 0), 60), fetch_local=False)
            self._take_ready()

    def _take_ready(self) -> None:
        busy = self._busy_slots()
        ready, waiting = ray.wait(
            list(busy), num_returns=len(busy) or 1, timeout=0, fetch_local=False
        )
        for reference in waiting:
            if time.monotonic() > busy[reference].deadline:
                busy[reference].time_out()
        for slot in map(busy.__getitem__, ready):
            returned, result = slot.receive()
            if not returned:
                continue
            if slot is not self._evaluator:
                self._outputs.append((slot, result))
            elif result is None:
                slot.assign("evaluate", None, self._evaluation_slice)
            else:
                self._candidate, self._evaluation = None, result

    def _busy_slots(self) -> dict[ray.ObjectRef, ActorSlot]:
        return {slot.awaited: slot for slot in self._slots if slot.awaited is not None}


def _lacking(pending: list[ActorSlot]) -> str:
    free, total = ray.available_resources(), ray.cluster_resources()
    needs = [
        f"{amount:g} {name} ({free.get(name, 0):g} free, of {total.get(name, 0):g})"
        for name in ("CPU", "GPU")
        if (amount := sum(slot.resources[name] for slot in pending))
    ]
    names = ", ".join(slot.name for slot in pending[:3]) + ", ..." * (len(pending) > 3)
    return f"{len(pending)} pending ({names}), for {' and '.join(needs) or 'a worker process'}."
