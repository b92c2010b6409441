"""A loss on reading each observation back from its hidden state, which teaches a game's rules."""

from __future__ import annotations

import dataclasses
import functools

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
from muzero_tf.errors import UserError


@dataclasses.dataclass(frozen=True)
class ReconstructionConfig(PaperConfig):
    """The weight of the loss."""

    reconstruction_weight: float = option(
        0.0,
        "The coefficient of a loss on reading observations back from hidden states.",
        at_least=0,
        fixed=True,
    )


class Decoder(Layer):
    """A linear read-out of the observation from a hidden state. Only training uses it."""

    def __init__(self, blueprint: base.Blueprint) -> None:
        super().__init__(name="reconstruction")
        config, spec = blueprint.config, blueprint.spec
        grid = spec.grid if config.planar else None
        self._encode = functools.partial(base.features.as_inputs, spec.leaves, grid=grid)
        blank = [tf.zeros((1, *leaf.shape), leaf.dtype) for leaf in spec.leaves]
        self.read_out = base.layers.output(self.target(blank).shape[-1], "read_out")

    def call(self, state: tf.Tensor) -> tf.Tensor:
        """A guess at `target`."""
        return self.read_out(state)

    def target(self, observation: list[tf.Tensor]) -> tf.Tensor:
        """`[B, ...]` leaves as one tensor, laid out as the hidden state is."""
        planes, vectors = self._encode(observation)
        if planes:  # Every cell must know what the vectors say, such as whose turn it is.
            vectors = [x[:, None, None] * tf.ones_like(planes[0][..., :1]) for x in vectors]
        return tf.concat(planes + vectors, axis=-1)


class Reconstruction(Extension):
    """Adds the squared error, summed over the observation's entries."""

    config: ReconstructionConfig

    @staticmethod
    def is_on(config: ReconstructionConfig, spec: EnvSpec) -> bool:
        return config.reconstruction_weight > 0

    def check(self) -> None:
        super().check()
        if self.config.planar and self.spec.is_downsampled:
            raise UserError("--reconstruction_weight must be 0 for an image that is downsampled.")

    def network_makers(self) -> dict[str, base.MakeNetwork]:
        return super().network_makers() | {"reconstruction": layer(Decoder)}

    def read_batch(self, window: base.Window) -> base.Batch:
        batch = super().read_batch(window)
        return batches.with_observations(batch, window, self.config.history)

    def loss_terms(self, unrolled: base.Unrolled, target: LearnedModel) -> dict[str, base.Term]:
        terms, (model, batch) = super().loss_terms(unrolled, target), unrolled[:2]
        frames = model.preprocess(batch.extras["observations"]).frames
        seen = [tf.concat(tf.unstack(leaf[:, :, -1], axis=1), 0) for leaf in frames]
        squares = tf.square(
            model.reconstruction(unrolled.all_states) - model.reconstruction.target(seen)
        )
        errors = tf.reduce_sum(squares, axis=range(1, squares.shape.rank))
        errors = base.loss.by_position(errors[:, None], batch.actions.shape[0])[..., 0]
        total = base.loss.sum_over_unroll(errors * tf.cast(batch.in_episode, tf.float32))
        return terms | {"reconstruction": base.Term(total, self.config.reconstruction_weight)}
