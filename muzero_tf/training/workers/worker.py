"""Workers: collect experience and run evaluation episodes."""

import abc
import dataclasses
from typing import NamedTuple

from muzero_tf.core.contract import Acting, ActorOutput, Agent, Evaluation, Scoring, State
from muzero_tf.networks.weights import Weights
from muzero_tf.reporting.counts import Counts
from muzero_tf.training.setup.settings import Settings


class Candidate(NamedTuple):
    """Weights to score. They are kept until the score is in, so the best are exactly those.

    With `baseline_on`, the run's baseline plays that evaluation's episodes in their place.
    """

    weights: Weights
    counts: Counts
    stream: str = "evaluation"
    acting: Acting = "greedy"
    baseline_on: Evaluation | None = None


class Worker(abc.ABC):
    """Collects and evaluates, in the learner's process or in an actor."""

    @abc.abstractmethod
    def compile(self) -> None:
        """Does what would make the first segment slow."""

    @abc.abstractmethod
    def collect(self, weights: Weights, env_steps: int) -> ActorOutput:
        """Plays a segment."""

    @abc.abstractmethod
    def scoring(self, candidate: Candidate) -> Scoring:
        """Scores weights, on episodes that depend only on the seed and on the candidate."""

    @abc.abstractmethod
    def get_state(self) -> State | None:
        """All that the next segment depends on."""

    @abc.abstractmethod
    def set_state(self, state: State, env_steps: int) -> None:
        """Restores what `get_state` gave."""

    @abc.abstractmethod
    def close(self) -> None:
        """Closes what it has opened."""


@dataclasses.dataclass(frozen=True)
class WorkerSpec(abc.ABC):
    """All that a worker needs to know, wherever it runs."""

    settings: Settings
    agent: Agent

    @property
    def can_score(self) -> bool:
        """Whether there is anything to evaluate on."""
        return True

    def description(self) -> State:
        """What every checkpoint says of the run. `spec` is for an environment's spaces."""
        return {"flags": self.settings.stored_values(), "spec": None}

    @abc.abstractmethod
    def make_worker(self, index: int) -> Worker:
        """The worker of actor `index`."""
