"""Running statistics that make MuZero indifferent to the units of observations and rewards."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np

from muzero_tf.agents.muzero.config import PaperConfig
from muzero_tf.agents.muzero.extensions.deferred import (
    Extension,
    Layer,
    LearnedModel,
    base,
    keras,
    layer,
    mixed,
    tf,
)
from muzero_tf.config.options import option
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.replay.segment import Segment

_OBSERVATION_LIMIT = 10.0  # Standard deviations.
# The points of a support are _KNEE sinh(k step) units: evenly spaced up to about the knee, and
# growing by a constant factor beyond it.
_KNEE = 0.5
_REWARD_STEP, _REWARD_POINTS = 0.5, 33  # Up to 745 units.
_VALUE_STEP, _VALUE_POINTS = 0.25, 85  # Up to 9,079 units.


@dataclasses.dataclass(frozen=True)
class RunningScalesConfig(PaperConfig):
    """What is scaled."""

    normalize_observations: bool = option(
        False, "Standardise inputs by running statistics.", fixed=True
    )
    normalize_rewards: bool = option(
        False, "Count rewards in their running size, on supports that need no setting.", fixed=True
    )

    def unmet_needs(self) -> dict[str, tuple[str, ...]]:
        supports = ("value_support", "value_bins", "reward_support", "reward_bins")
        needs = {"--normalize_rewards=false": supports} if self.normalize_rewards else {}
        return super().unmet_needs() | needs


class ObservationScales(Layer):
    """Standardises the leaves that hold quantities. Categories and bytes need none of it."""

    def __init__(self, spec: EnvSpec, grid: tuple[int, int] | None) -> None:
        super().__init__(name="observation_scales")
        with keras.name_scope(self.name):
            # An image has one mean and one deviation, which keeps its cells comparable.
            self.moments = {
                str(i): base.RunningMoments(
                    () if grid and leaf.grid == grid else leaf.shape, f"leaf_{i}"
                )
                for i, leaf in enumerate(spec.leaves)
                if leaf.dtype == "float32" and leaf.scale == 1
            }
        self.built = True

    def update(self, observation: base.Tensors) -> None:
        """Takes in `[..., *shape]` leaves."""
        for i, running in self.moments.items():
            running.update(observation[int(i)])

    def standardize(self, observation: base.Tensors) -> base.Tensors:
        """`[..., *shape]` leaves, as the networks see them."""
        leaves = list(observation)
        for i, running in self.moments.items():
            leaves[int(i)] = running.standardize_any_scale(leaves[int(i)], _OBSERVATION_LIMIT)
        return tuple(leaves)


class RunningUnit(Layer):
    """The running mean size of the rewards that are not zero, and the supports that count in it.

    The unit is raised where the largest reward so far would otherwise pass its support's end.
    """

    def __init__(self) -> None:
        super().__init__(name="reward_unit", dtype="float32")
        self.count, self.mean, self.largest = (
            self.add_weight((), "zeros", trainable=False, name=name)
            for name in ("count", "mean", "largest")
        )
        self.built = True

    def update(self, rewards: tf.Tensor) -> None:
        """Takes in rewards of any shape."""
        sizes = tf.abs(rewards)
        new = tf.reduce_sum(tf.sign(sizes))
        excess = tf.reduce_sum(sizes) - new * self.mean
        self.mean.assign_add(excess / tf.maximum(self.count + new, 1.0))
        self.count.assign_add(new)
        self.largest.assign(tf.maximum(self.largest, tf.reduce_max(sizes)))

    def size(self) -> tf.Tensor:
        """The unit. It is 1 until there has been a reward."""
        least = self.largest / _ladder(_REWARD_STEP, _REWARD_POINTS)[-1]
        return tf.where(self.count > 0, tf.maximum(self.mean, least), 1.0)

    def supports(self) -> tuple[GeometricSupport, GeometricSupport]:
        """Those of the value and of the reward."""
        return (
            GeometricSupport(self, _ladder(_VALUE_STEP, _VALUE_POINTS)),
            GeometricSupport(self, _ladder(_REWARD_STEP, _REWARD_POINTS)),
        )


class GeometricSupport:
    """Points that span many orders of magnitude, with `encode` and `decode` as in `ops.Support`.

    A target is shared between its neighbours in proportion to its distance from each, without a
    transform. So the decoded mean of random returns is their expectation, and no gamble is
    undervalued.

    Attributes:
        num_bins: how many points there are.
        log_prior: `[num_bins]`, to add to a head's logits. It starts a point at x with a weight of
            1 / (1 + |x|)^2, so that the far ones cannot sway the mean until targets reach them.
    """

    def __init__(self, unit: RunningUnit, points: np.ndarray) -> None:
        self._unit, self._points = unit, points
        self.num_bins = len(points)
        self.log_prior = -2 * np.log1p(np.abs(points))

    def encode(self, x: tf.Tensor) -> tf.Tensor:
        """Scalars `[...]` to target probabilities `[..., num_bins]`."""
        points, gaps = self._points, np.diff(self._points)
        x = tf.clip_by_value(x / self._unit.size(), points[0], points[-1])[..., None]
        rising = (x - points) / np.append(gaps[0], gaps)
        falling = (points - x) / np.append(gaps, gaps[-1])
        return tf.maximum(1 + tf.minimum(rising, falling), 0)

    def decode(self, probs: tf.Tensor) -> tf.Tensor:
        """Probabilities `[..., num_bins]` to scalars `[...]`."""
        return tf.reduce_sum(probs * self._points, axis=-1) * self._unit.size()


class ScaledModel(LearnedModel):
    """A model that keeps the statistics among its weights."""

    def __init__(self, blueprint: Any, *networks: Any) -> None:
        super().__init__(blueprint, *networks)
        config, spec = blueprint.config, blueprint.spec
        self.observation_scales = None
        if config.normalize_observations and not config.robust_scales:
            grid = None if config.network == "mlp" else spec.grid
            self.observation_scales = layer(ObservationScales)(spec, grid)
        self.update_scales = base.Compiled(self._update_scales, jit_compile=False)

    def make_supports(self, config: RunningScalesConfig) -> tuple[Any, Any]:
        self.reward_unit = layer(RunningUnit)() if config.normalize_rewards else None
        return self.reward_unit.supports() if self.reward_unit else super().make_supports(config)

    def reward_scale(self) -> tf.Tensor:
        return self.reward_unit.size() if self.reward_unit else super().reward_scale()

    def preprocess(self, history: base.History) -> base.History:
        if self.observation_scales is None:
            return history
        return history._replace(frames=self.observation_scales.standardize(history.frames))

    def prediction_logits(self, state: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        policy, value = super().prediction_logits(state)
        return policy, value + self.value_support.log_prior if self.reward_unit else value

    def outcome_logits(self, state: tf.Tensor) -> dict[str, tf.Tensor]:
        logits = super().outcome_logits(state)
        if self.reward_unit:
            logits["reward"] += self.reward_support.log_prior
        return logits

    def _update_scales(self, observation: base.Tensors, rewards: tf.Tensor) -> tuple[()]:
        if self.observation_scales:
            self.observation_scales.update(observation)
        if self.reward_unit:
            self.reward_unit.update(rewards)
        return ()


class RunningScales(Extension):
    """Updates the statistics with each segment."""

    config: RunningScalesConfig

    @staticmethod
    def is_on(config: RunningScalesConfig, spec: EnvSpec) -> bool:
        return (
            config.normalize_observations and not config.robust_scales
        ) or config.normalize_rewards

    def sizes(self) -> Any:
        points = dict(value=_VALUE_POINTS, reward=_REWARD_POINTS)
        return super().sizes()._replace(**points if self.config.normalize_rewards else {})

    def model_type(self) -> type[LearnedModel]:
        return mixed(ScaledModel, super().model_type())

    def observe(self, model: LearnedModel, segment: Segment, is_target: bool) -> None:
        super().observe(model, segment, is_target)
        model.update_scales(tuple(leaf[:-1] for leaf in segment.observation), segment.reward)


def _ladder(step: float, count: int) -> np.ndarray:
    return (_KNEE * np.sinh(step * (np.arange(count) - count // 2))).astype(np.float32)
