"""Moves weights to Ray actors, and segments and scores back.

Each actor has at most `Pacing.segments_ahead` segments under way or waiting, and gets its next job
when the learner takes one. So the queue is bounded, and neither side can run away from the other.
"""

import collections
import contextlib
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
from muzero_tf.training.ray.actor_slot import ActorSlot
from muzero_tf.training.transport import Transport
from muzero_tf.training.workers import Candidate, WorkerSpec

_SECONDS_TO_CLOSE = 2


def check_resources(config: RunConfig) -> None:
    """Refuses a request that the cluster cannot meet now."""
    free = ray.available_resources()
    wanted = {"CPU": config.num_actors, "GPU": 0}
    if config.actor_gpus:  # A share cannot span two GPUs.
        wanted["GPU"] = math.ceil((config.num_actors + 1) / math.floor(1 / config.actor_gpus))
    for resource, flags in {"CPU": "--num_actors", "GPU": "--num_actors or --actor_gpus"}.items():
        if wanted[resource] > free.get(resource, 0):
            raise UserError(
                f"The actors need {wanted[resource]:g} {resource}s, but Ray has "
                f"{free.get(resource, 0):g} free, of {ray.cluster_resources().get(resource, 0):g}. "
                f"Lower {flags}, or add nodes."
            )


class OnRay(Transport):
    """`--num_actors` actors that collect, and one that evaluates."""

    def __init__(self, worker_spec: WorkerSpec, interrupts: Interrupts) -> None:
        config, serialized = worker_spec.settings.run, Serialized.of(worker_spec)
        self._interrupts = interrupts
        self._actors = [
            ActorSlot(f"Actor {i}", i, 1, serialized, config) for i in range(config.num_actors)
        ]
        # It is idle most of the time, so it reserves no CPU.
        self._evaluator = ActorSlot(
            "The evaluation actor", config.num_actors, 0, serialized, config
        )
        self._evaluation_slice = config.actor_timeout_seconds / 4
        self._outputs: collections.deque[tuple[ActorSlot, ActorOutput]] = collections.deque()
        self._ahead = worker_spec.settings.agent.pacing.segments_ahead
        self._weights: Weights | None = None
        self._version = self._env_steps = 0
        self._candidate: Candidate | None = None
        self._evaluation: Evaluation | None = None

    def next_output(self, weights: Weights, env_steps: int) -> ActorOutput:
        """The segment that has waited longest or, with no lag allowed, one from every actor."""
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
        slots = [*self._actors, self._evaluator]
        with contextlib.suppress(ray.exceptions.RayError):
            closing = [slot.close() for slot in slots]
            ray.wait(closing, num_returns=len(closing), timeout=_SECONDS_TO_CLOSE)
            for slot in slots:
                slot.kill()

    def _assign_jobs(self, depth: int) -> None:
        """Gives each actor jobs until it has `depth` segments under way or waiting."""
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
                ray.wait(list(busy), timeout=max(seconds, 0))
            self._take_ready()

    def _take_ready(self) -> None:
        busy = self._busy_slots()
        ready, waiting = ray.wait(list(busy), num_returns=len(busy) or 1, timeout=0)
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
        slots = [*self._actors, self._evaluator]
        return {slot.awaited: slot for slot in slots if slot.awaited is not None}
