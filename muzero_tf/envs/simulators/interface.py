"""What both kinds of simulator do."""

import contextlib
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from muzero_tf.envs.environment import Environment, TimeStep


class Stepped(NamedTuple):
    """N new states, their time steps, who moved, and whether no other outcome was possible."""

    states: list[Any]
    time_steps: TimeStep
    movers: np.ndarray
    certain: np.ndarray


class Simulator(Protocol):
    """Steps states of an environment without changing them, and without seeing the real future.

    Attributes:
        only_wins_pay: whether a game's one reward is 1 for the winner.
    """

    only_wins_pay: bool

    def planning(
        self, environments: Sequence[Environment]
    ) -> contextlib.AbstractContextManager[list[Any]]:
        """The state that each is in. Leaving the context undoes any effect of `step` on them."""

    def step(
        self, states: Sequence[Any], actions: np.ndarray, seeds: np.ndarray, draws: np.ndarray
    ) -> Stepped:
        """Takes an action in each state. A seed and the draw's number decide the outcome."""

    def go_on(
        self, states: Sequence[Any], actions: np.ndarray, seeds: np.ndarray, draws: np.ndarray
    ) -> Stepped:
        """As `step`, for states that it has made and that may be used up."""
