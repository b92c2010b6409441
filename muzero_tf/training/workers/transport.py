"""How a runner reaches its workers."""

import abc
import contextlib

import tensorflow as tf

from muzero_tf.core.acting import evaluator
from muzero_tf.core.contract import ActorOutput, Evaluation, State
from muzero_tf.networks.weights import Weights
from muzero_tf.training.interrupts import Interrupts
from muzero_tf.training.workers.worker import Candidate, WorkerSpec


class Transport(abc.ABC):
    """Moves weights to workers, and segments and scores back.

    A call that raises `EnvironmentCrash` can be made again.
    """

    @abc.abstractmethod
    def next_output(self, weights: Weights, env_steps: int) -> ActorOutput:
        """The next segment. `weights` stays the same object until there is a new version."""

    @abc.abstractmethod
    def start_evaluation(self, candidate: Candidate) -> None:
        """Has a candidate scored. The one before must have been taken."""

    @abc.abstractmethod
    def take_evaluation(self, wait: bool) -> Evaluation | None:
        """The candidate's score, or None if it is not in yet."""

    @abc.abstractmethod
    def get_state(self) -> State | None:
        """The live episodes, if they can be returned to."""

    @abc.abstractmethod
    def close(self) -> None:
        """Ends the workers."""


class InProcess(Transport):
    """Calls one worker directly, which makes a run deterministic."""

    def __init__(
        self, worker_spec: WorkerSpec, state: State | None, interrupts: Interrupts
    ) -> None:
        self._on_cpu = worker_spec.settings.run.act_on_cpu
        with self._device():
            self._worker = worker_spec.make_worker(index=0)
        self._unrestored = state
        self._interrupts = interrupts
        self._evaluation: Evaluation | None = None

    def next_output(self, weights: Weights, env_steps: int) -> ActorOutput:
        with self._device():
            if self._unrestored is not None:
                state, self._unrestored = self._unrestored, None
                self._worker.set_state(state, env_steps)
            return self._worker.collect(weights, env_steps)

    def start_evaluation(self, candidate: Candidate) -> None:
        """Scores the candidate now."""
        with self._interrupts.immediately(), self._device():
            self._evaluation = evaluator.finish(self._worker.scoring(candidate))

    def take_evaluation(self, wait: bool) -> Evaluation | None:
        """The score is always in."""
        return self._evaluation

    def get_state(self) -> State | None:
        """The live episodes."""
        return self._unrestored or self._worker.get_state()

    def close(self) -> None:
        self._worker.close()

    def _device(self) -> contextlib.AbstractContextManager:
        return tf.device("CPU:0") if self._on_cpu else contextlib.nullcontext()
