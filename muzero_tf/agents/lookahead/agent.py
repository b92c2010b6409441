"""Builds the lookahead agent's parts for one environment."""

import dataclasses

import numpy as np
import tensorflow as tf

from muzero_tf.agents.lookahead import board
from muzero_tf.agents.lookahead.config import LookaheadConfig
from muzero_tf.agents.lookahead.learner import LookaheadLearner, replay_columns
from muzero_tf.agents.lookahead.networks import HORIZON, PLANS, UNPROVEN
from muzero_tf.agents.lookahead.policy import LookaheadPolicy
from muzero_tf.core import requirements
from muzero_tf.core.contract import EnvAgent, Plans
from muzero_tf.envs.limits import WHO_FORECASTS, Limits
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.errors import UserError
from muzero_tf.networks.weights import Weights
from muzero_tf.replay.buffer import replay_bytes


@dataclasses.dataclass(frozen=True)
class Lookahead(EnvAgent):
    """The lookahead agent for one environment."""

    config: LookaheadConfig
    spec: EnvSpec

    def __post_init__(self) -> None:
        requirements.one_player("lookahead", self.spec)
        requirements.no_history_in_games(self.config, self.spec)
        requirements.image_unless(self.config, self.spec, network="mlp", augment_shift=0)
        requirements.shift_within_image(self.config.augment_shift, self.spec)
        if Limits.of(self.spec, self.config.limits) and (
            self.config.cell_values or not self.config.members
        ):
            raise UserError(f"--limits need a forecast of the observation. {WHO_FORECASTS}")
        if self.config.cell_values:
            board.check(self.config, self.spec)

    def make_policy(self) -> LookaheadPolicy:
        return LookaheadPolicy(self.config, self.spec)

    def make_learner(self, seed: int, strategy: tf.distribute.Strategy) -> LookaheadLearner:
        return LookaheadLearner(self.config, self.spec, seed, strategy)

    def replay_bytes(self) -> int:
        return replay_bytes(self.config.replay_capacity, replay_columns(self.config, self.spec))

    def logged_columns(self, actions: np.ndarray) -> dict[str, np.ndarray]:
        return {"proposed": actions}

    def plans(self, weights: Weights) -> Plans | None:
        config = self.config
        if not config.num_simulations:
            return None

        def acting(horizon: int, plans: bool) -> Weights:
            return {
                **weights,
                HORIZON: np.array(horizon, np.int32),
                PLANS: np.array(plans, np.int32),
            }

        return Plans(
            acting, acting(UNPROVEN, False), config.horizons, must_plan=config.horizon is not None
        )
