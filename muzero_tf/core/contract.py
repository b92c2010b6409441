"""What a runner needs from an agent. It knows nothing else about it."""

import abc
import dataclasses
import math
from collections.abc import Callable, Generator, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Protocol, Self

import numpy as np
import tensorflow as tf

from muzero_tf import search
from muzero_tf.envs import info_metrics
from muzero_tf.envs.environment import Environment
from muzero_tf.envs.limits import WHO_FORECASTS, Limits
from muzero_tf.envs.spaces import Observation
from muzero_tf.errors import UserError
from muzero_tf.networks.weights import Weights
from muzero_tf.replay.table import Table

State = dict[str, Any]  # Nested dicts of arrays and of values that JSON can hold.
Metrics = dict[str, Any]  # By tag, a number or an array of samples to average.
Acting = Literal["greedy", "sampled", "random"]  # How an evaluation chooses actions.


class ActorOutput(NamedTuple):
    """Experience, and what the runner counts and logs about it.

    From an environment it is a `Segment`. The runner only passes it on.
    """

    segment: Any
    env_steps: int
    episodes: int
    metrics: Metrics
    warnings: Mapping[str, str] = {}  # By topic. The runner shows the first of each.
    holds_evaluation: bool = False  # Whether one would now cut short every episode of a copy.


@dataclasses.dataclass(frozen=True)
class Evaluation:
    """The environment's own, unclipped score of each episode.

    Attributes:
        returns: one per episode, in the order in which they began. Against an opponent, the
            policy has each seat in turn.
        env_steps: the steps that it took.
        cut_short: how many episodes hit the evaluation's step limit.
        figures: for each episode, its `--info_metrics`.
        seeds: for each episode, what `reset` was given.
        step_limit: that limit.
        exploitability: that of a mixed strategy, if the game is small enough to tell.
    """

    returns: list[float]
    env_steps: int
    cut_short: int
    figures: Sequence[Any] = ()
    seeds: Sequence[int] = ()
    step_limit: int = 0
    exploitability: float | None = None

    @property
    def mean_return(self) -> float:
        """The score."""
        return float(np.mean(self.returns))

    @property
    def standard_error(self) -> float | None:
        """That of the score, if there is more than one episode."""
        return standard_error(self.returns)

    def info(self, flag: str) -> dict[str, float | None]:
        """The mean of each of these `--info_metrics`, or None if no episode had it."""
        found = info_metrics.by_name(flag, self.figures)
        return {name: float(x.mean()) if len(x) else None for name, x in found.items()}


def standard_error(samples: Any) -> float | None:
    """That of the samples' mean, if there is more than one."""
    return float(np.std(samples, ddof=1)) / math.sqrt(len(samples)) if len(samples) > 1 else None


class Paired(NamedTuple):
    """The mean difference between two players' returns on the same episodes, and its error."""

    lead: float
    error: float
    episodes: int

    @classmethod
    def of(cls, returns: Sequence[float], others: Sequence[float]) -> Self:
        """One of them may have played further episodes, which are left out."""
        leads = [own - other for own, other in zip(returns, others, strict=False)]
        return cls(float(np.mean(leads)), standard_error(leads) or 0.0, len(leads))

    @property
    def is_ahead(self) -> bool:
        """Whether the lead is more than two standard errors."""
        return self.lead > 2 * self.error


Scoring = Generator[None, None, Evaluation]  # Yields after each step, so that it can be paused.


class Decision(NamedTuple):
    """A policy's answer for a batch.

    Attributes:
        action: `[B]` indices from 0, or `[B, D]` as `ActionVector` describes.
        memory: what to pass to the next call.
        recorded: `[B, ...]` each, what the segment keeps of the step, under its replay column.
        metrics: scalars or `[B]` samples, averaged and logged.
        analysis: the search's `Result`, if the policy searches.
    """

    action: np.ndarray
    memory: tuple[np.ndarray, ...]
    recorded: dict[str, np.ndarray]
    metrics: dict[str, Any]
    analysis: search.Result | None = None


class Served(NamedTuple):
    """A greedy step's `[B, ...]` tensors. `policy` holds `[B, A]` probabilities, if any."""

    action: tf.Tensor
    value: tf.Tensor
    policy: tf.Tensor | None
    memory: tuple[tf.Tensor, ...]


class Signature(NamedTuple):
    """One function of a SavedModel, its inputs by name, and a batch of one that it accepts."""

    function: Callable[..., dict[str, tf.Tensor]]
    inputs: dict[str, tf.TensorSpec]
    example: dict[str, np.ndarray]


class Player(Protocol):
    """The part of a `Policy` that plays episodes."""

    def step(
        self,
        observation: Observation,
        legal_actions: np.ndarray,
        memory: tuple[np.ndarray, ...],
        seed: np.ndarray,
        *,
        explore: bool,
        env_steps: int = 0,
    ) -> Decision:
        """As `Policy.step`."""

    def forget(self, memory: tuple[np.ndarray, ...], rows: np.ndarray) -> tuple[np.ndarray, ...]:
        """As `Policy.forget`."""


class Policy(abc.ABC):
    """The compiled acting step. It holds weights and nothing else, so callers can share one."""

    variables: list[tf.Variable]
    value_offset = 0.0  # What `value` adds to the value that `serve` gives.
    limits: Limits | None = None  # Those that its moves keep to.
    needs_simulator = False  # Whether `step` and `serve` lack its search.
    mixes = False  # Whether its strategy is a mixed one, whose likeliest moves make a poor one.

    def with_simulators(
        self, environments: Sequence[Environment | None], sample: bool = False
    ) -> Player:
        """What plays a batch whose rows are these environments, or None where a row is idle."""
        return self.sampler() if sample else self

    def sampler(self) -> Any:
        """The `Player` that plays by `sample`, and can give its `probabilities`."""
        raise NotImplementedError

    def sample(
        self,
        observation: tuple[tf.Tensor, ...],
        legal_actions: tf.Tensor,
        memory: tuple[tf.Tensor, ...],
        noise: tf.Tensor,
    ) -> Served:
        """As `serve`, with the action drawn by `[B, spec.noise_size]` uniform numbers."""
        raise NotImplementedError

    def within(self, limits: Limits | None) -> "Policy":
        """The same weights, keeping to these limits in place of their own."""
        raise UserError(f"limits need a forecast of the observation. {WHO_FORECASTS}")

    def without_search(self) -> "Policy":
        """The same weights, acting by their policy alone. That is itself if it does not search."""
        return self

    @abc.abstractmethod
    def set_weights(self, weights: Weights) -> None:
        """Acts with these weights from now on."""

    @abc.abstractmethod
    def initial_memory(self, batch_size: int) -> tuple[np.ndarray, ...]:
        """`[B, ...]` arrays that carry an episode's past from step to step. May be empty."""

    @abc.abstractmethod
    def step(
        self,
        observation: Observation,
        legal_actions: np.ndarray,
        memory: tuple[np.ndarray, ...],
        seed: np.ndarray,
        *,
        explore: bool,
        env_steps: int = 0,
    ) -> Decision:
        """Chooses actions for a batch. `env_steps` drives the schedule of exploration."""

    @abc.abstractmethod
    def value(
        self, observation: Observation, legal_actions: np.ndarray, memory: tuple[np.ndarray, ...]
    ) -> np.ndarray:
        """`[B]` values to the player about to move, in the environment's reward units."""

    @abc.abstractmethod
    def serve(
        self,
        observation: tuple[tf.Tensor, ...],
        legal_actions: tf.Tensor,
        memory: tuple[tf.Tensor, ...],
        seed: tf.Tensor,
    ) -> Served:
        """`step` without exploration, and `value`, in the graph and for a batch of unknown size."""

    def forget(self, memory: tuple[np.ndarray, ...], rows: np.ndarray) -> tuple[np.ndarray, ...]:
        """A copy of `memory` in which these rows start a new episode."""
        cleared = tuple(array.copy() for array in memory)
        for array, initial in zip(cleared, self.initial_memory(len(rows)), strict=True):
            array[rows] = initial
        return cleared


class Learner(abc.ABC):
    """The experience that is kept, and the compiled train step."""

    @property
    @abc.abstractmethod
    def tables(self) -> Mapping[str, Table]:
        """Bulky append-only state. Checkpoints write each row of it once."""

    @property
    @abc.abstractmethod
    def can_update(self) -> bool:
        """Whether there is anything to learn from."""

    @property
    def updates_per_call(self) -> int:
        """How many gradient steps the next `update` takes."""
        return 1

    @property
    def warming_up(self) -> bool:
        """Whether its updates so far have only prepared for learning proper."""
        return False

    @property
    def updates_left(self) -> dict[str, int]:
        """By flag, what remains of each budget that only the learner can count."""
        return {}

    def limit_updates(self, count: int) -> None:
        """Makes `updates_per_call` at most this, for an agent that has `--max_updates`."""
        raise NotImplementedError

    def start_from(self, weights: Weights, flags: Mapping[str, Any]) -> None:
        """Gives a new learner another run's weights. That run had these flags."""
        raise NotImplementedError

    def compile(self) -> None:  # noqa: B027
        """Does now what would slow the first update. It changes no state."""

    @abc.abstractmethod
    def observe(self, segment: Any) -> None:
        """Takes in experience."""

    @abc.abstractmethod
    def update(self, env_steps: int) -> Metrics:
        """Takes `updates_per_call` gradient steps. Raises `NonFiniteError` if one went wrong."""

    @abc.abstractmethod
    def get_weights(self) -> Weights:
        """A copy of all that a policy needs."""

    def exploring_weights(self) -> Weights:
        """Those that the actors play with, which need not be those that are scored and shipped."""
        return self.get_weights()

    @abc.abstractmethod
    def histograms(self) -> dict[str, np.ndarray]:
        """Distributions from the last update, by tag."""

    def images(self) -> dict[str, np.ndarray]:
        """`[N, height, width, 1]` pictures from 0 to 1 to log with the histograms, by tag."""
        return {}

    @abc.abstractmethod
    def get_state(self) -> State:
        """All that learning depends on, but for `tables`."""

    @abc.abstractmethod
    def set_state(self, state: State) -> None:
        """Restores a new learner, whose `tables` have been refilled."""


class Plans(NamedTuple):
    """The ways in which one set of weights can act.

    Attributes:
        acting: from a horizon and whether to plan at all, the weights that act so.
        as_trained: the weights as a learner gives them.
        horizons: those to choose from.
        must_plan: whether the user has ruled out the policy alone.
    """

    acting: Callable[[int, bool], Weights]
    as_trained: Weights
    horizons: tuple[int, ...]
    must_plan: bool


class Agent(abc.ABC):
    """Builds the parts of one algorithm. It is sent to remote actors."""

    @abc.abstractmethod
    def make_learner(self, seed: int, strategy: tf.distribute.Strategy) -> Learner:
        """A learner with initial weights and no experience."""

    @abc.abstractmethod
    def replay_bytes(self) -> int:
        """The memory that the learner's replay takes when full."""

    def plans(self, weights: Weights) -> Plans | None:
        """What a run tries before it closes, for an agent whose weights say how it plans."""
        return None


class EnvAgent(Agent):
    """An agent for one environment. The shared collector and evaluator drive its policy."""

    @abc.abstractmethod
    def make_policy(self) -> Policy:
        """A policy whose weights are yet to be set."""

    def logged_columns(self, actions: np.ndarray) -> dict[str, np.ndarray]:
        """What stands in for a policy's `recorded`, beside `[N, ...]` actions from a dataset."""
        return {}


class TaskActor(abc.ABC):
    """Stands in for the collector and the evaluator. It keeps nothing from call to call."""

    @abc.abstractmethod
    def collect(self, weights: Weights, rng: np.random.Generator) -> ActorOutput:
        """Makes one segment."""

    @abc.abstractmethod
    def scoring(self, weights: Weights, episodes: int, rng: np.random.Generator) -> Scoring:
        """Scores weights on `episodes` instances of each task."""


class Solver(abc.ABC):
    """What `load` returns for an agent with tasks of its own."""

    variables: list[tf.Variable]

    @abc.abstractmethod
    def signatures(self) -> dict[str, Signature]:
        """What `export` writes, by name."""

    @abc.abstractmethod
    def report(
        self, names: str, count: int, nodes: int, people: int, rng: np.random.Generator
    ) -> tuple[list[float], dict[str, dict[str, Any]]]:
        """The returns of `count` fresh instances a task, and by task what `evaluate` prints."""


class TaskAgent(Agent):
    """An agent that brings its own tasks."""

    @abc.abstractmethod
    def make_actor(self) -> TaskActor:
        """What actors run."""

    @abc.abstractmethod
    def make_solver(self, weights: Weights) -> Solver:
        """Answers questions with these weights."""
