"""The actor's side: draws instances and, once the warm-up has ended, plays some with search."""

import numpy as np
import tensorflow as tf

from muzero_tf import seeding
from muzero_tf.agents.prima import tasks
from muzero_tf.agents.prima.config import PrimaConfig
from muzero_tf.agents.prima.operators import OPERATORS, STEPS
from muzero_tf.agents.prima.planning import Episode, Move, Position
from muzero_tf.agents.prima.reasoner import initial_predicates
from muzero_tf.agents.prima.replay import Experience, Searched
from muzero_tf.agents.prima.solver import PrimaSolver
from muzero_tf.compat.tracing import traced
from muzero_tf.core.contract import ActorOutput, Evaluation, Scoring, TaskActor
from muzero_tf.networks.weights import Weights


class PrimaActor(TaskActor):
    """A segment is an `Experience` for each task, by name."""

    def __init__(self, config: PrimaConfig) -> None:
        self._config, self._solver = config, PrimaSolver(config)
        self._compiled_move = traced(self._move, jit_compile=True)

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
                searched = self._play(first, rng)
            segment[task.name] = Experience(instances, searched)
        returns = np.array([played.returns[:, 0] for _, played in segment.values() if played])
        metrics = {
            "actor/return": returns,
            "traces/policy": self._compiled_move.experimental_get_tracing_count(),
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

    def _play(self, instances: tasks.Instances, rng: np.random.Generator) -> Searched:
        size, n = instances.colours.shape[:2]
        state = initial_predicates(instances, self._config.channels)
        # A search keeps all its states in one array, so they need one shape.
        full = tf.tile(state.ternary_logits, [1, n, n, n, 1])
        position = Position(state._replace(ternary_logits=full), tf.zeros(size, tf.int32))
        noise = rng.logistic(size=(size, STEPS, len(OPERATORS))).astype(np.float32)
        moves, fixed = [], (instances.task, tasks.labels(instances), noise)
        for _ in range(STEPS):
            *move, position = self._compiled_move(
                *fixed, position, seeding.draw_stateless_seed(rng)
            )
            moves.append(move)
        plan, gains, rewards = (np.stack(by_step, axis=1) for by_step in zip(*moves, strict=True))
        return Searched(plan, gains, np.cumsum(rewards[:, ::-1], axis=1)[:, ::-1])

    def _move(
        self,
        task: tf.Tensor,
        labels: tasks.Answers[tf.Tensor],
        noise: tf.Tensor,
        position: Position,
        seed: tf.Tensor,
    ) -> Move:
        return Episode(self._solver.networks, self._config, task, labels, noise).move(
            position, seed
        )
