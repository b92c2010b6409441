"""Random network distillation (Burda et al., 2019): a bonus for reaching unfamiliar states."""

import tensorflow as tf

from muzero_tf.agents.muzero.loss import Unrolled
from muzero_tf.agents.muzero.model import LearnedModel
from muzero_tf.agents.muzero.networks import Blueprint
from muzero_tf.agents.muzero.targets import Bootstrap
from muzero_tf.agents.muzero.variants.config import MuZeroConfig
from muzero_tf.compat.tracing import Compiled
from muzero_tf.core.acting.history import History
from muzero_tf.core.learning.distillation import Distillation
from muzero_tf.replay.segment import Segment


class Novelty(Distillation):
    """The random network and its predictor, as a head of the model."""

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint.config, blueprint.spec, blueprint.rng)
        self.fixed.trainable = False
        self._compiled_observe = Compiled(self.observe, jit_compile=False)

    def observe_segment(self, segment: Segment) -> None:
        """Takes its frames into the statistics."""
        self._compiled_observe(tuple(x[:-1].reshape(-1, *x.shape[2:]) for x in segment.observation))


def with_bonus(
    bootstrap: Bootstrap,
    config: MuZeroConfig,
    target: LearnedModel,
    history: History,
    legal: tf.Tensor,
) -> tf.Tensor:
    """Adds the predictor's error, which is not rescaled, and so fades where the agent often is."""
    errors = target.heads["rnd"].errors(tuple(x[:, -1] for x in history.frames))
    # One state's bonus stands for those of all the steps that the return spans.
    weight = config.intrinsic_weight * config.td_steps * target.reward_unit()
    return bootstrap(target, history, legal) + weight * tf.minimum(errors, 1.0)


def loss(unrolled: Unrolled) -> tf.Tensor:
    """The predictor's error on the batch's positions."""
    frames = unrolled.batch.history.frames
    return unrolled.model.heads["rnd"].errors(tuple(x[:, -1] for x in frames))
