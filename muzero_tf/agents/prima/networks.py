"""The planner and the value network, beside the reasoner."""

import keras
import numpy as np
import tensorflow as tf

from muzero_tf import ops
from muzero_tf.agents.prima.operators import DIRECT_TERNARY, OPERATORS, STEPS
from muzero_tf.agents.prima.reasoner import Predicates, Reasoner, initial_predicates
from muzero_tf.agents.prima.tasks import TASKS, encode
from muzero_tf.networks import layers

VALUE_SUPPORT = ops.Support(-10, 10, 41)  # Returns lie between -40 and 100.

_UNITS = 16
_TILT = 20.0  # Large, since each entry of its table is in few batches.
# The untrained planner's plan is the warm-up's: all operators but the one that costs the most.
_FIRST_LOGITS = np.where(np.arange(len(OPERATORS)) == DIRECT_TERNARY, -3, 3).astype(np.float32)


class Pooled(keras.Layer):
    """A learned row for the task and step, plus a correction from the state of any size."""

    def __init__(self, outputs: int, rng: np.random.Generator, name: str) -> None:
        super().__init__(name=name)
        self.by_arity = [layers.linear(_UNITS, 1, rng, f"arity_{arity}") for arity in range(3)]
        self.hidden = layers.linear(_UNITS, 1, rng, "hidden")
        self.correction = layers.output(outputs, "correction")

    def build(self, *_: object) -> None:
        """Makes the table."""
        shape = (len(TASKS) * STEPS, self.correction.units)
        self.table = self.add_weight(shape, "zeros", name="table")

    def call(self, state: Predicates, situation: tf.Tensor) -> tf.Tensor:
        """`situation` is `[B]` task * STEPS + step. No gradient reaches the reasoner."""
        row = tf.one_hot(situation, len(TASKS) * STEPS)
        features = [row]
        for arity, layer in enumerate(self.by_arity):
            mapped, objects = layer(tf.stop_gradient(state[arity])), list(range(1, arity + 1))
            features += [tf.reduce_max(mapped, objects), tf.reduce_min(mapped, objects)]
        # All tasks share the correction. As a mean of bounded units it cannot outrun the table.
        hidden = tf.tanh(self.hidden(tf.concat(features, axis=1))) / _UNITS
        return row @ self.table + self.correction(hidden)


class FlipLosses(keras.Layer):
    """The value network's table of the harm that it does to leave out or add each operator.

    A pooled state hardly shows that a predicate which a later step needs has gone missing.
    """

    def __init__(self) -> None:
        super().__init__(name="flip_losses")
        self.table = self.add_weight((len(TASKS), STEPS, 2 * len(OPERATORS)), "zeros", name="table")
        self.built = True

    def call(self, task: tf.Tensor, departures: tf.Tensor) -> tf.Tensor:
        """`[B, bins]` logits that tilt a value down.

        `departures` is `[B, STEPS, 10]`: 1 for an operator that ran against the planner's logit,
        -1 for one that was left out against it, and 0 for all others and for steps still to come.
        """
        flipped = tf.nn.relu(tf.concat([departures, -departures], axis=2))
        harm = tf.einsum("bt,bso,tso->b", tf.one_hot(task, len(TASKS)), flipped, self.table.value)
        return harm[:, None] * np.linspace(_TILT, -_TILT, VALUE_SUPPORT.num_bins, dtype=np.float32)


class PrimaNetworks(keras.Model):
    """The networks, built and initialised from `rng`."""

    def __init__(self, channels: int, rng: np.random.Generator) -> None:
        super().__init__(name="prima")
        self.channels = channels
        with layers.precision(mixed=False):
            self.reasoner = Reasoner(channels, rng)
            self.planner = Pooled(len(OPERATORS), rng, "planner")
            self.critic = Pooled(VALUE_SUPPORT.num_bins, rng, "critic")
            self.flip_losses = FlipLosses()
        # Set when the warm-up ends. It travels with the weights, and tells actors to search.
        self.planning = self.add_weight((), "zeros", trainable=False, name="planning")
        blank = encode(TASKS[0], np.zeros((1, 3, 3), bool))
        state = initial_predicates(blank, channels)
        self.reasoner.answers(state)
        self.plan_logits(state, blank.task, 0)
        self.value_logits(state, blank.task, 0)
        self.built = True

    def plan_logits(self, state: Predicates, task: tf.Tensor, step: tf.Tensor | int) -> tf.Tensor:
        """`[B, 10]` independent Bernoulli logits, one for each operator."""
        return _FIRST_LOGITS + self.planner(state, tf.convert_to_tensor(task * STEPS + step))

    def value_logits(
        self,
        state: Predicates,
        task: tf.Tensor,
        step: tf.Tensor | int,
        departures: tf.Tensor | None = None,
    ) -> tf.Tensor:
        """`[B, bins]` on `VALUE_SUPPORT`. `departures` are those of `FlipLosses`."""
        logits = self.critic(state, tf.convert_to_tensor(task * STEPS + step))
        if departures is None:
            return logits
        return logits + self.flip_losses(tf.convert_to_tensor(task), departures)
