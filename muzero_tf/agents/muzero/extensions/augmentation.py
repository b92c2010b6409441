"""Random shifts and changes of intensity (Kostrikov et al., 2021), as in EfficientZero."""

from __future__ import annotations

import dataclasses

from muzero_tf.agents.muzero.config import PaperConfig
from muzero_tf.agents.muzero.extensions import batches
from muzero_tf.agents.muzero.extensions.deferred import Extension, LearnedModel, base, tf
from muzero_tf.config.options import option
from muzero_tf.core import requirements
from muzero_tf.envs.spec import EnvSpec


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
        requirements.shift_within_image(self.config.augment_shift, self.spec)

    def read_batch(self, window: base.Window) -> base.Batch:
        batch = super().read_batch(window)
        return batches.with_seeds(batch, window.rng)

    def encode(
        self, model: LearnedModel, history: base.History, batch: base.Batch, view: int
    ) -> tf.Tensor:
        seed, history = batch.extras["seeds"][0] - view, model.preprocess(history)
        amounts = self.config.augment_shift, self.config.augment_intensity
        return model.representation(*base.augment(self.spec.leaves, history, seed, *amounts))
