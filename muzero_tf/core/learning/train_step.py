"""Turns a loss into a compiled gradient step, on one device or on several."""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from muzero_tf import ops
from muzero_tf.compat import products
from muzero_tf.compat.optimizers import take_reduced_gradients
from muzero_tf.compat.tracing import Compiled, traced
from muzero_tf.errors import NonFiniteError, UserError

# From one replica's share of a batch and the count of environment steps, the mean loss and a nest
# of `[share, ...]` tensors.
Loss = Callable[[Any, tf.Tensor], tuple[tf.Tensor, Any]]
_NO_GRADIENT, _UPDATES_TO_DIE = 1e-20, 100


class Optimized(NamedTuple):
    """Variables that are clipped together, their optimiser, and its rate at each step count."""

    variables: Sequence[keras.Variable]
    optimizer: keras.Optimizer
    schedule: Callable[[tf.Tensor], tf.Tensor]


class TrainStep:
    """Sets the rates, differentiates, averages over replicas, clips, applies, and then `after`.

    Keras would clip each replica's gradient before summing them, which is another update than one
    device makes. Here the mean gradient is clipped. Make it inside the strategy's scope.

    Attributes:
        variables: those of all parts, in the order of the norms that a step returns.
        optimizer_variables: the state of all optimisers.
    """

    def __init__(
        self,
        strategy: tf.distribute.Strategy,
        loss: Loss,
        parts: Sequence[Optimized],
        *,
        max_norm: float,
        clip_per_tensor: bool = False,
        after: Callable[[], None] = lambda: None,
    ) -> None:
        self._strategy = strategy
        self._replicas = strategy.num_replicas_in_sync
        self._loss, self._parts, self._after = loss, parts, after
        self._max_norm, self._clip_per_tensor = max_norm, clip_per_tensor
        for part in parts:
            part.optimizer.build(part.variables)
            take_reduced_gradients(part.optimizer)
        self.variables = [variable for part in parts for variable in part.variables]
        self.optimizer_variables = [v for part in parts for v in part.optimizer.variables]
        # XLA cannot compile across devices, so with several it takes each replica's share alone.
        whole = not tf.distribute.has_strategy()
        self._differentiate = self._gradients
        if not whole:
            self._differentiate = traced(self._gradients, jit_compile=True)
        self.compiled = traced(self._step, jit_compile=whole)
        self._compiled_loop = Compiled(self._loop)
        self._one_step = Compiled(self.compiled) if whole else self.compiled
        self._silent_updates = np.full(len(self.variables), -np.inf)  # Until the first gradient.
        self._can_loop = None if whole else False

    def run(self, rows: Any, places: np.ndarray, env_steps: int) -> tuple[Any, np.ndarray, Any]:
        """Takes a step on the rows in each of `[N, B]` places.

        A call costs more than a small network's step does, so on one device all N share one.

        Returns:
            the loss's nest with the axes `[N, B, ...]`, the `[N, variables]` norms, and the rate.
        """
        step = np.array(env_steps, np.int64)
        batches = (tf.nest.map_structure(operator.itemgetter(each), rows) for each in places)
        if self._can_loop is None and len(places) > 1:
            # Inside a loop, XLA's CPU code for a convolution's gradient is some 20 times slower.
            first = tf.nest.map_structure(operator.itemgetter(places[0]), rows)
            operations = self.compiled.get_concrete_function(first, step).graph.get_operations()
            self._can_loop = not any(x.type.startswith("Conv") for x in operations)
        if self._can_loop and len(places) > 1:
            details, norms, rates = self._compiled_loop(rows, places.astype(np.int32), step)
        else:
            steps = [self._one_step(batch, step) for batch in batches]
            details, norms, rates = tf.nest.map_structure(lambda *x: np.stack(x), *steps)
        return details, norms, rates[0]

    def metrics(self, norms: np.ndarray, rate: Any) -> dict[str, Any]:
        """What every learner logs of a step."""
        return {
            "optimizer/learning_rate": np.asarray(rate),
            "optimizer/gradient_norm": np.linalg.norm(norms, axis=-1),
            "optimizer/dead_share": self._dead_share(np.reshape(norms, (-1, len(self.variables)))),
            "traces/train_step": self.compiled.experimental_get_tracing_count(),
        }

    def _dead_share(self, norms: np.ndarray) -> float:
        """Of the variables, those that once had a gradient, and have long been without any."""
        has_one = (norms > _NO_GRADIENT).any(axis=0)
        self._silent_updates = np.where(has_one, 0, self._silent_updates + len(norms))
        return float(np.mean(self._silent_updates >= _UPDATES_TO_DIE))

    def _loop(self, rows: Any, places: tf.Tensor, step: tf.Tensor) -> Any:
        """`_step` for each row of `places`, with its results stacked."""

        def batch(chosen: tf.Tensor) -> Any:
            return tf.nest.map_structure(lambda x: tf.gather(x, chosen), rows)

        results = self.compiled.get_concrete_function(batch(places[0]), step).structured_outputs
        return tf.map_fn(
            lambda chosen: self.compiled(batch(chosen), step),
            places,
            parallel_iterations=1,
            fn_output_signature=tf.nest.map_structure(
                lambda x: tf.TensorSpec(x.shape, x.dtype), results
            ),
        )

    def _step(self, batch: Any, step: tf.Tensor) -> tuple[Any, tf.Tensor, tf.Tensor]:
        """Returns the loss's `[B, ...]` nest, each gradient's unclipped norm, the first rate."""
        strategy = self._strategy
        rates = [part.schedule(step) for part in self._parts]
        for part, rate in zip(self._parts, rates, strict=True):
            part.optimizer.learning_rate.assign(rate)

        def share(context: tf.distribute.experimental.ValueContext) -> Any:
            index = context.replica_id_in_sync_group
            return tf.nest.map_structure(lambda x: tf.split(x, self._replicas)[index], batch)

        shares = strategy.experimental_distribute_values_from_function(share)
        results = strategy.run(self._replica_step, (shares, step))
        self._after()
        details, norms = zip(*strategy.experimental_local_results(results), strict=True)
        return tf.nest.map_structure(lambda *x: tf.concat(x, axis=0), *details), norms[0], rates[0]

    def _replica_step(self, batch: Any, step: tf.Tensor) -> tuple[Any, tf.Tensor]:
        by_part, details = self._differentiate(batch, step)
        norms = []
        for (variables, optimizer, _), gradients in zip(self._parts, by_part, strict=True):
            if self._replicas > 1:
                gradients = tf.distribute.get_replica_context().all_reduce("mean", gradients)
            norms += [tf.norm(gradient) for gradient in gradients]
            clipped = ops.clip_gradients(gradients, self._max_norm, self._clip_per_tensor)
            optimizer.apply(clipped, variables)
        return details, tf.stack(norms)

    def _gradients(self, batch: Any, step: tf.Tensor) -> tuple[list[list[tf.Tensor]], Any]:
        with products.for_training(), tf.GradientTape() as tape:
            loss, details = self._loss(batch, step)
        by_part = [[variable.value for variable in part.variables] for part in self._parts]
        unused = tf.UnconnectedGradients.ZERO
        return tape.gradient(loss, by_part, unconnected_gradients=unused), details


def require_even_split(rows: int, what: str, strategy: tf.distribute.Strategy) -> None:
    """Raises unless a batch of `rows`, which `what` names in flags, fits the devices."""
    if rows % (devices := strategy.num_replicas_in_sync):
        raise UserError(f"{what} must be a multiple of the {devices} devices.")


def require_finite(quantities: Mapping[str, Any]) -> None:
    """Raises `NonFiniteError`, naming the first quantity that is not finite."""
    for name, values in quantities.items():
        if not np.isfinite(values).all():
            raise NonFiniteError(
                f"The learner's {name} became NaN or infinite. Lower --learning_rate, or scale "
                "down very large observations and rewards."
            )


def require_finite_weights(weights: Mapping[str, np.ndarray]) -> Mapping[str, np.ndarray]:
    """Returns `weights`, which are then safe to publish and to save."""
    require_finite({f"weight {path}": value for path, value in weights.items()})
    return weights
