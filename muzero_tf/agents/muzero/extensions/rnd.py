"""Random network distillation (Burda et al., 2019): a bonus for reaching unfamiliar states."""

from __future__ import annotations

import dataclasses
from typing import Any

from muzero_tf.agents.muzero.config import PaperConfig
from muzero_tf.agents.muzero.extensions.deferred import (
    Extension,
    LearnedModel,
    base,
    mixed,
    tf,
)
from muzero_tf.config.options import option
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.errors import UserError
from muzero_tf.replay.segment import Segment


@dataclasses.dataclass(frozen=True)
class RndConfig(PaperConfig):
    """The bonus. PPO has flags of the same names."""

    rnd: bool = option(False, "Add the bonus of random network distillation.", fixed=True)
    rnd_features: int = option(32, "Outputs of the random network.", at_least=1, fixed=True)
    intrinsic_weight: float = option(
        1.0, "The bonus's coefficient, in units of a common reward.", at_least=0
    )

    def unmet_needs(self) -> dict[str, tuple[str, ...]]:
        needs = {} if self.rnd else {"--rnd": ("rnd_features", "intrinsic_weight")}
        return super().unmet_needs() | needs


class CuriousModel(LearnedModel):
    """A model with the random network and its predictor."""

    def __init__(self, blueprint: base.Blueprint, *networks: Any) -> None:
        super().__init__(blueprint, *networks)
        self.rnd = base.Distillation(blueprint.config, blueprint.spec, blueprint.rng)
        self.rnd.fixed.trainable = False
        self.observe_novelty = base.Compiled(self.rnd.observe, jit_compile=False)


class Rnd(Extension):
    """Adds the predictor's error to each bootstrap value, and trains the predictor on replay.

    The error is not rescaled. It fades wherever the agent has often been, and with it its share of
    the values.
    """

    config: RndConfig

    @staticmethod
    def is_on(config: RndConfig, spec: EnvSpec) -> bool:
        return config.rnd

    def check(self) -> None:
        super().check()
        if self.spec.two_player:
            raise UserError("--rnd needs one player: in a game, one's bonus is the other's loss.")

    def model_type(self) -> type[LearnedModel]:
        return mixed(CuriousModel, super().model_type())

    def observe(self, model: LearnedModel, segment: Segment, is_target: bool) -> None:
        super().observe(model, segment, is_target)
        model.observe_novelty(tuple(x[:-1].reshape(-1, *x.shape[2:]) for x in segment.observation))

    def bootstrap_value(self, target: Any, history: base.History, batch: base.Batch) -> tf.Tensor:
        errors = target.rnd.errors(tuple(leaf[:, -1] for leaf in history.frames))
        # One state's bonus stands for those of all the steps that the return spans.
        weight = self.config.intrinsic_weight * self.config.td_steps * target.reward_scale()
        return super().bootstrap_value(target, history, batch) + weight * tf.minimum(errors, 1.0)

    def loss_terms(self, unrolled: base.Unrolled, target: LearnedModel) -> dict[str, base.Term]:
        errors = unrolled.model.rnd.errors(tuple(x[:, -1] for x in unrolled.batch.history.frames))
        return super().loss_terms(unrolled, target) | {"predictor": base.Term(errors)}
