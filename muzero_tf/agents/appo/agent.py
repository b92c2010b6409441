"""Builds APPO's parts for one environment."""

from muzero_tf.agents.actor_critic.agent import ActorCriticAgent
from muzero_tf.agents.appo.learner import AppoLearner


class Appo(ActorCriticAgent):
    """APPO for one environment."""

    name, learner_type = "appo", AppoLearner
