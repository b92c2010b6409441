"""Random shifts and changes of intensity (Kostrikov et al., 2021), as in EfficientZero."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from muzero_tf.agents.muzero.config import PaperConfig
from muzero_tf.agents.muzero.extensions import batches
from muzero_tf.agents.muzero.extensions.deferred import Extension, LearnedModel, base, tf
from muzero_tf.config.options import option
from muzero_tf.core import requirements
from muzero_tf.envs.spaces import Leaf
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.errors import UserError


@dataclasses.dataclass(frozen=True)
class AugmentationConfig(PaperConfig):
    """How much images are changed."""

    augment_shift: int = option(0, "Training moves images by up to so many pixels.", at_least=0)
    augment_intensity: float = option(
        0.0, "The deviation of training's random factor on images.", at_least=0, at_most=0.5
    )


class Augmentation(Extension):
    """Changes the images that the loss encodes, but not those that targets or actors see."""

    config: AugmentationConfig

    @staticmethod
    def is_on(config: AugmentationConfig, spec: EnvSpec) -> bool:
        return bool(config.augment_shift or config.augment_intensity)

    def check(self) -> None:
        super().check()
        requirements.image_unless(self.config, self.spec, augment_shift=0, augment_intensity=0)
        if self.spec.grid and self.config.augment_shift >= (side := min(self.spec.grid)):
            raise UserError(f"--augment_shift must be less than the image's side, {side}.")

    def read_batch(self, window: base.Window) -> base.Batch:
        batch = super().read_batch(window)
        return batches.with_seeds(batch, window.rng)

    def encode(
        self, model: LearnedModel, history: base.History, batch: base.Batch, view: int
    ) -> tf.Tensor:
        seed, history = batch.extras["seeds"][0] - view, model.preprocess(history)
        amounts = self.config.augment_shift, self.config.augment_intensity
        return model.representation(*augment(self.spec.leaves, history, seed, *amounts))


def augment(
    leaves: Sequence[Leaf],
    history: base.History,
    seed: tf.Tensor,
    shift: int,
    intensity: float,
) -> base.History:
    """Changes the images of each row in one way, the same for all its frames.

    Args:
        leaves: those with a grid are the images.
        history: `[B, ...]`.
        seed: a stateless seed.
        shift: the most pixels to move by, along each axis. The edge is repeated.
        intensity: brightness is multiplied by `1 + intensity * z`, z normal and clipped to ±2.
    """
    uniform = tf.random.stateless_uniform([3, history.frames[0].shape[0], 1], seed)
    offsets = tf.cast(uniform[:2] * (2 * shift + 1), tf.int32) - shift  # [2, B, 1]
    gain = 1 + intensity * tf.clip_by_value(tf.math.ndtri(uniform[2]), -2.0, 2.0)

    def changed(leaf: Leaf, frames: tf.Tensor) -> tf.Tensor:
        if leaf.grid is None:
            return frames
        for i, side in enumerate(leaf.grid if shift else ()):
            pixels = tf.clip_by_value(tf.range(side) + offsets[i], 0, side - 1)
            frames = tf.gather(frames, pixels, axis=2 + leaf.height_axis + i, batch_dims=1)
        return tf.cast(frames, tf.float32) * tf.reshape(gain, [-1] + [1] * (frames.shape.rank - 1))

    return history._replace(frames=tuple(map(changed, leaves, history.frames)))
