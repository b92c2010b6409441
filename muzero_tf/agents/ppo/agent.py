"""Builds PPO's parts for one environment."""

from muzero_tf.agents.actor_critic.agent import ActorCriticAgent
from muzero_tf.agents.ppo.learner import PpoLearner


class Ppo(ActorCriticAgent):
    """PPO for one environment."""

    name, learner_type, has_self_play = "ppo", PpoLearner, True
