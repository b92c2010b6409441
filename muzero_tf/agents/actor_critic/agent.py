"""Builds the parts of an actor-critic agent for one environment."""

import dataclasses
from typing import Any, ClassVar

import tensorflow as tf

from muzero_tf.agents.actor_critic.config import ActorCriticConfig
from muzero_tf.agents.actor_critic.policy import ActorCriticPolicy
from muzero_tf.core import requirements
from muzero_tf.core.contract import EnvAgent, Learner
from muzero_tf.envs.spec import EnvSpec


@dataclasses.dataclass(frozen=True)
class ActorCriticAgent(EnvAgent):
    """A subclass gives the agent's name and its learner's class."""

    name: ClassVar[str]
    learner_type: ClassVar[Any]
    has_self_play: ClassVar[bool] = False
    config: ActorCriticConfig
    spec: EnvSpec

    def __post_init__(self) -> None:
        if not self.has_self_play:
            requirements.one_player(self.name, self.spec)
        requirements.no_history_in_games(self.config, self.spec)
        requirements.image_unless(self.config, self.spec, network="mlp")

    def make_policy(self) -> ActorCriticPolicy:
        return ActorCriticPolicy(self.config, self.spec)

    def make_learner(self, seed: int, strategy: tf.distribute.Strategy) -> Learner:
        return self.learner_type(self.config, self.spec, seed, strategy)

    def replay_bytes(self) -> int:
        """There is no replay."""
        return 0
