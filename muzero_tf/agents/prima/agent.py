"""Builds PRIMA's parts."""

import dataclasses

import tensorflow as tf

from muzero_tf.agents.prima.actor import PrimaActor
from muzero_tf.agents.prima.config import PrimaConfig
from muzero_tf.agents.prima.learner import PrimaLearner
from muzero_tf.agents.prima.replay import TaskReplay
from muzero_tf.agents.prima.solver import PrimaSolver
from muzero_tf.core.contract import TaskAgent
from muzero_tf.networks.weights import Weights


@dataclasses.dataclass(frozen=True)
class Prima(TaskAgent):
    """PRIMA for the tasks that its config names. It has no environment, and so no spec."""

    config: PrimaConfig
    spec: None = None

    def make_actor(self) -> PrimaActor:
        """Draws instances, and searches plans for them."""
        return PrimaActor(self.config)

    def make_solver(self, weights: Weights) -> PrimaSolver:
        solver = PrimaSolver(self.config)
        solver.set_weights(weights)
        return solver

    def make_learner(self, seed: int, strategy: tf.distribute.Strategy) -> PrimaLearner:
        return PrimaLearner(self.config, seed, strategy)

    def replay_bytes(self) -> int:
        """The memory that all tasks' replay takes when full."""
        return sum(TaskReplay.size(self.config.objects(task)) for task in self.config.chosen_tasks)
