"""Builds DQN's parts for one environment."""

import dataclasses

import tensorflow as tf

from muzero_tf.agents.dqn.config import DqnConfig
from muzero_tf.agents.dqn.learner import DqnLearner
from muzero_tf.agents.dqn.policy import DqnPolicy
from muzero_tf.core import requirements
from muzero_tf.core.contract import EnvAgent
from muzero_tf.core.learning.replay_learner import columns_for
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.errors import UserError
from muzero_tf.replay.buffer import replay_bytes


@dataclasses.dataclass(frozen=True)
class Dqn(EnvAgent):
    """DQN for one environment."""

    config: DqnConfig
    spec: EnvSpec

    def __post_init__(self) -> None:
        if self.spec.action_vector:
            raise UserError(
                f"--agent=dqn needs Discrete actions, but this environment has "
                f"{self.spec.action_vector}. Use --agent=ppo, appo, muzero or lookahead."
            )
        requirements.one_player("dqn", self.spec)
        requirements.no_history_in_games(self.config, self.spec)
        requirements.image_unless(self.config, self.spec, network="mlp", log_frames=False)

    def make_policy(self) -> DqnPolicy:
        return DqnPolicy(self.config, self.spec)

    def make_learner(self, seed: int, strategy: tf.distribute.Strategy) -> DqnLearner:
        return DqnLearner(self.config, self.spec, seed, strategy)

    def replay_bytes(self) -> int:
        return replay_bytes(self.config.replay_capacity, columns_for(self.spec, {}))
