"""The worker of an agent that brings its own tasks."""

import dataclasses

import numpy as np

from muzero_tf import seeding
from muzero_tf.core.contract import ActorOutput, Scoring, State, TaskAgent
from muzero_tf.networks.weights import Weights
from muzero_tf.training.workers.worker import Candidate, Worker, WorkerSpec


@dataclasses.dataclass(frozen=True)
class TaskWorkerSpec(WorkerSpec):
    """A run without an environment."""

    agent: TaskAgent

    def make_worker(self, index: int) -> "TaskWorker":
        return TaskWorker(self, index)


class TaskWorker(Worker):
    """The agent's actor, and a random stream."""

    def __init__(self, worker_spec: TaskWorkerSpec, index: int) -> None:
        self._run, self._index = worker_spec.settings.run, index
        self._actor = worker_spec.agent.make_actor()
        self._rng: np.random.Generator | None = None

    def compile(self) -> None:
        """An actor compiles when it first needs to."""

    def collect(self, weights: Weights, env_steps: int) -> ActorOutput:
        if self._rng is None:  # The count keeps a replacement from repeating its forerunner.
            self._rng = seeding.stream(self._run.seed, "actor", self._index, env_steps)
        return self._actor.collect(weights, self._rng)

    def scoring(self, candidate: Candidate) -> Scoring:
        """Scores weights, on instances that depend only on the seed and on the candidate."""
        rng = seeding.stream(self._run.seed, candidate.stream, candidate.counts.step)
        return self._actor.scoring(candidate.weights, self._run.eval_episodes, rng)

    def get_state(self) -> State | None:
        """The random stream."""
        return None if self._rng is None else {"rng": self._rng.bit_generator.state}

    def set_state(self, state: State, env_steps: int) -> None:
        """Restores the random stream."""
        self._rng = seeding.stream(0)
        self._rng.bit_generator.state = state["rng"]

    def close(self) -> None:
        """Nothing is open."""
