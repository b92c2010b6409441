"""The actor's side: draws instances and, once the warm-up has ended, plays some with search."""

import numpy as np

from muzero_tf.agents.prima import tasks
from muzero_tf.agents.prima.config import PrimaConfig
from muzero_tf.agents.prima.operators import STEPS
from muzero_tf.agents.prima.replay import Experience
from muzero_tf.agents.prima.solver import PrimaSolver
from muzero_tf.agents.prima.tree import Tree
from muzero_tf.core.contract import ActorOutput, Evaluation, Scoring, TaskActor
from muzero_tf.networks.weights import Weights


class PrimaActor(TaskActor):
    """A segment is an `Experience` for each task, by name."""

    def __init__(self, config: PrimaConfig) -> None:
        self._config, self._solver = config, PrimaSolver(config)
        self._search = Tree(self._solver.networks, config)

    def collect(self, weights: Weights, rng: np.random.Generator) -> ActorOutput:
        config, segment = self._config, {}
        self._solver.set_weights(weights)
        for task in config.chosen_tasks:
            draw = tasks.draw_positive if task.rare else tasks.draw
            instances = draw(
                task, rng, config.fresh_instances, config.objects(task), config.excerpt_share
            )
            searched = None
            if weights[self._solver.networks.planning.path]:
                first = tasks.Instances(*(x[: config.searched_episodes] for x in instances))
                searched = self._search.play(first, rng)
            segment[task.name] = Experience(instances, searched)
        returns = np.array([played.returns[:, 0] for _, played in segment.values() if played])
        metrics = {
            "actor/return": returns,
            "actor/episode_length": np.full(returns.shape, STEPS),
            "traces/policy": self._search.traces,
        }
        return ActorOutput(
            segment, config.steps_per_segment, config.steps_per_segment // STEPS, metrics
        )

    def scoring(self, weights: Weights, episodes: int, rng: np.random.Generator) -> Scoring:
        """The returns of `episodes` instances of each task, without search."""
        self._solver.set_weights(weights)
        returns: list[float] = []
        for task in self._config.chosen_tasks:
            n, excerpts = self._config.objects(task), self._config.excerpt_share
            returns += self._solver.trial(
                task, episodes, n, rng, task.rare, excerpts
            ).returns.tolist()
            yield
        return Evaluation(returns, STEPS * len(returns), cut_short=0)
