"""Gives MuZero the statistics of `--robust_scales`, which every agent shares."""

from __future__ import annotations

from typing import Any

from muzero_tf.agents.muzero.extensions.deferred import (
    Extension,
    LearnedModel,
    base,
    mixed,
)
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.replay.segment import Segment


class RobustModel(LearnedModel):
    """A model that keeps them among its weights."""

    def __init__(self, blueprint: Any, *networks: Any) -> None:
        super().__init__(blueprint, *networks)
        config, spec = blueprint.config, blueprint.spec
        self.scales = base.Scales(
            spec,
            None if config.network == "mlp" else spec.grid,
            observations=config.normalize_observations and config.robust_scales,
            warmup_steps=config.warmup_steps,
        )

    def preprocess(self, history: base.History) -> base.History:
        return self.scales.standardize(super().preprocess(history))


class RobustScales(Extension):
    """Updates the statistics with each segment. Afterstates count rewards in their unit."""

    @staticmethod
    def is_on(config: Any, spec: EnvSpec) -> bool:
        return config.robust_scales or config.afterstates

    def model_type(self) -> type[LearnedModel]:
        return mixed(RobustModel, super().model_type())

    def observe(self, model: LearnedModel, segment: Segment, is_target: bool) -> None:
        super().observe(model, segment, is_target)
        model.scales.observe(segment, warn=not is_target)
