"""The search of appendix B, as the flags set it. The tree itself is in `muzero_tf/search/`."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from muzero_tf import ops, search
from muzero_tf.agents.muzero.config import PaperConfig
from muzero_tf.agents.muzero.model import Model, SearchStep
from muzero_tf.core.acting.history import History
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.networks.distributions import IMPOSSIBLE, Categorical
from muzero_tf.replay.table import Column


class SearchSettings(NamedTuple):
    """How one search differs from another. The defaults are those of an evaluation."""

    simulations: int
    seed: tf.Tensor  # `[2]`, stateless.
    explore: tf.Tensor | float = 0.0  # 1 adds noise at the root, and 0 adds none.
    boldness: tf.Tensor | float = 0.0  # The share of `--temperature` that the move is drawn with.


Search = Callable[[search.Root, SearchStep, SearchSettings], search.Result]


def run_mcts(
    config: PaperConfig, root: search.Root, step: SearchStep, settings: SearchSettings
) -> search.Result:
    """Runs the simulations with pUCT (equation 2), and draws an action from the visit counts."""
    return search.puct(
        root,
        step,
        num_simulations=settings.simulations,
        seed=settings.seed,
        max_depth=config.max_depth,
        dirichlet_fraction=settings.explore * config.dirichlet_fraction,
        temperature=settings.boldness * config.temperature,
        **config.puct_constants,
    )


def visit_softmax_temperature(config: PaperConfig, env_steps: tf.Tensor) -> tf.Tensor:
    """1, then 0.5 from half of the schedule, and 0.25 from three quarters of it (appendix D)."""
    boundaries = [0.5 * config.schedule_steps, 0.75 * config.schedule_steps]
    return ops.piecewise_constant(env_steps, boundaries, [1.0, 0.5, 0.25])


class Planned(NamedTuple):
    """A search's result and, unless they are all the actions, the `[B, C, ...]` that it weighs."""

    result: search.Result
    candidates: Any = ()


class Planner:
    """Searches over Discrete actions. The policy head has `num_outputs` logits, one for each."""

    def __init__(self, spec: EnvSpec, run_search: Search) -> None:
        self._spec, self._run_search, self.num_outputs = spec, run_search, spec.num_actions

    def plan(
        self, model: Model, history: History, legal: tf.Tensor, settings: SearchSettings
    ) -> Planned:
        """Searches from each history."""
        root = model.initial_inference(history)._replace(legal_actions=legal)
        return Planned(self._run_search(root, model.search_step(), settings))

    def columns(self) -> dict[str, Column]:
        """What replay keeps of each search: the pseudocode's `store_search_statistics`."""
        return {"policy": Column((self.num_outputs,), np.float32)}

    def log_policy(self, outputs: tf.Tensor, candidates: Any) -> tf.Tensor:
        """log p of the actions that a search weighed."""
        return tf.nn.log_softmax(outputs)

    def mode(self, outputs: tf.Tensor) -> tf.Tensor:
        """The policy's likeliest action."""
        return tf.argmax(outputs, 1, tf.int32)

    def sample(self, outputs: tf.Tensor, weights: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        """A draw from the search's `weights`, by `[B, A]` uniform numbers."""
        return Categorical(tf.maximum(tf.math.log(weights), IMPOSSIBLE)).sample_flat(noise)
