"""What goes into a search and what comes out. B is the batch size and A the number of actions."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple, TypeAlias

import tensorflow as tf


class Root(NamedTuple):
    """The positions to search from.

    Attributes:
        state: Any nest of tensors `[B, ...]`. The search only hands it to the model.
        prior_logits: `[B, A]`, the model's policy. A must be known when tracing.
        value: `[B]`, the model's value for the player about to move.
        legal_actions: `[B, A]`, boolean or 0/1; None allows everything. It holds at the root only.
            A row that allows nothing, such as a finished game, is searched without a mask.
    """

    state: Any
    prior_logits: tf.Tensor
    value: tf.Tensor
    legal_actions: tf.Tensor | None = None


class Step(NamedTuple):
    """The model's prediction of what one action leads to.

    Attributes:
        state: The next state, with the structure, shapes and dtypes of the root's.
        reward: `[B]` or a scalar, for the player who just moved.
        discount: `[B]` or a scalar: positive if the same player moves next, negative if the
            opponent does, 0 at termination.
        prior_logits: `[B, A]`, the policy in the next state.
        value: `[B]` or a scalar, the value of the next state for the player about to move.
    """

    state: Any
    reward: tf.Tensor
    discount: tf.Tensor
    prior_logits: tf.Tensor
    value: tf.Tensor


class Afterstate(NamedTuple):
    """An action has been chosen, and chance has yet to pick one of C outcomes.

    Attributes:
        state: Anything. The search only hands it to `StochasticModel.outcome`.
        chance_logits: `[B, C]`, of the outcomes' probabilities sigma.
        value: `[B]` or a scalar, the expected return Q for the player who just moved, the step's
            reward included. As `[B, C]`, it is that return given each outcome.
    """

    state: Any
    chance_logits: tf.Tensor
    value: tf.Tensor


class StochasticModel(NamedTuple):
    """A model whose step has two halves. Every search takes it in place of a `ModelStep`.

    Attributes:
        afterstate: Maps a state `[B, ...]` and an action to an `Afterstate`.
        outcome: Maps that afterstate's `state` and an int32 outcome `[B]` to a `Step`.
        num_outcomes: C.
    """

    afterstate: Callable[[Any, tf.Tensor], Afterstate]
    outcome: Callable[[Any, tf.Tensor], Step]
    num_outcomes: int


class Result(NamedTuple):
    """The outcome of a search. No gradient flows through it.

    Attributes:
        action: `[B]` int32, the action to play. It is always legal.
        action_weights: `[B, A]` float32, the policy target. Each row sums to 1.
        visit_counts: `[B, A]` int32, the simulations that began with each action.
        q_values: `[B, A]` float32, their mean return, not normalised; 0 where there were none.
        value: `[B]` float32, the mean of the root's own value and every simulation's return.
    """

    action: tf.Tensor
    action_weights: tf.Tensor
    visit_counts: tf.Tensor
    q_values: tf.Tensor
    value: tf.Tensor


ModelStep: TypeAlias = Callable[[Any, tf.Tensor], Step]
"""Maps a state `[B, ...]` and an int32 action `[B]` to a `Step`."""

QNormalization: TypeAlias = Literal["node", "tree"] | tuple[float, float]
"""The range that pUCT maps to [0, 1]: a node's own, the whole tree's, or a fixed (low, high)."""
