"""What the search asks of a true model. N is a number of states, and A the number of actions."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np


class Outcomes(NamedTuple):
    """One draw of what each of N actions leads to.

    Attributes:
        states: anything. The search only hands them back to the model.
        reward: `[N]` for the player who just moved.
        discount: `[N]` signed, as in `Step`.
        terminated: `[N]` whether the episode ended for good.
        truncated: `[N]` whether a time limit ended it. The state keeps the network's value.
        certain: `[N]` whether the step is known to have no other outcome.
        keys: `[N]` integers, equal for states that the player cannot tell apart.
        seen: what `evaluate` needs to know of the states.
    """

    states: Sequence[Any]
    reward: np.ndarray
    discount: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    certain: np.ndarray
    keys: np.ndarray
    seen: Any


class Evaluated(NamedTuple):
    """The network's view of N states.

    Attributes:
        logits: `[N, A]`, and -inf for an illegal action.
        value: `[N]` for the player about to move.
        actions: `[N, A, ...]` what the model is given for each action: its index, or a sample.
    """

    logits: np.ndarray
    value: np.ndarray
    actions: np.ndarray


class TrueModel(Protocol):
    """A simulator for the steps, and a network for priors and values.

    Attributes:
        only_wins_pay: whether the one reward is a win's, so that no return can beat a sure win.
    """

    only_wins_pay: bool

    def step(
        self, states: Sequence[Any], actions: np.ndarray, seeds: np.ndarray, draws: np.ndarray
    ) -> Outcomes:
        """Leaves `states` as they are. A seed and the number of the draw decide each outcome."""

    def evaluate(self, parts: Sequence[tuple[Any, np.ndarray]]) -> Evaluated:
        """One call of the network, for these rows of each of several `Outcomes.seen`."""
