"""EfficientZero's consistency loss (Ye et al., 2021): imagined states should match real ones."""

from __future__ import annotations

import dataclasses

from muzero_tf.agents.muzero.config import PaperConfig
from muzero_tf.agents.muzero.extensions import batches
from muzero_tf.agents.muzero.extensions.deferred import (
    Extension,
    Layer,
    LearnedModel,
    base,
    layer,
    tf,
)
from muzero_tf.config.options import option
from muzero_tf.envs.spec import EnvSpec


@dataclasses.dataclass(frozen=True)
class ConsistencyConfig(PaperConfig):
    """The weight of the loss."""

    consistency_weight: float = option(
        0.0,
        "The coefficient of a loss between unrolled states and the real ones' encodings.",
        at_least=0,
        fixed=True,
    )


class ConsistencyHead(Layer):
    """The projector and the predictor. Only training uses them."""

    def __init__(self, blueprint: base.Blueprint) -> None:
        super().__init__(name="consistency")
        config, _, _, rng = blueprint
        units = config.head_size
        self.neck = base.layers.Neck(units, config.planar, rng, "neck")
        self.projector = base.layers.linear(units, 1, rng, "projector")
        self.predictor = base.layers.ResidualBlock(units, 1, rng, "predictor")

    def project(self, state: tf.Tensor) -> tf.Tensor:
        """`[N, ...]` to `[N, units]`, standardised over N so that it cannot become a constant."""
        projected = tf.cast(self.projector(self.neck(state)), tf.float32)
        return tf.transpose(base.layers.normalize(tf.transpose(projected)))

    def call(self, state: tf.Tensor) -> tf.Tensor:
        """From an unrolled state, a guess at the real state's projection."""
        return tf.cast(self.predictor(self.project(state)), tf.float32)


class Consistency(Extension):
    """Adds 1 - cos(the unrolled state's prediction, the real state's projection)."""

    config: ConsistencyConfig

    @staticmethod
    def is_on(config: ConsistencyConfig, spec: EnvSpec) -> bool:
        return config.consistency_weight > 0

    def network_makers(self) -> dict[str, base.MakeNetwork]:
        return super().network_makers() | {"consistency": layer(ConsistencyHead)}

    def read_batch(self, window: base.Window) -> base.Batch:
        batch = super().read_batch(window)
        return batches.with_observations(batch, window, self.config.history)

    def loss_terms(self, unrolled: base.Unrolled, target: LearnedModel) -> dict[str, base.Term]:
        terms, (model, batch) = super().loss_terms(unrolled, target), unrolled[:2]
        size, steps = batch.actions.shape[:2]
        seen = tf.nest.map_structure(lambda x: x[:, 1:], batch.extras["observations"])
        real_states = self.encode(target, base.merge_leading_axes(seen), batch, view=2)
        projections = tf.reshape(target.consistency.project(real_states), [size, steps, -1])
        guesses = base.loss.by_position(model.consistency(tf.concat(unrolled.states[1:], 0)), size)
        a, b = (tf.nn.l2_normalize(x, -1) for x in (guesses, tf.stop_gradient(projections)))
        distances = base.loss.from_step_one(1 - tf.reduce_sum(a * b, axis=-1))
        total = base.loss.sum_over_unroll(distances * tf.cast(batch.in_episode, tf.float32))
        return terms | {"consistency": base.Term(total, self.config.consistency_weight)}
