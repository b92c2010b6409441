"""The search of appendix B, as the flags set it. The tree itself is in `muzero_tf/search/`."""

from typing import Any, NamedTuple

import tensorflow as tf

from muzero_tf import ops, search
from muzero_tf.agents.muzero.config import PaperConfig


class SearchSettings(NamedTuple):
    """How one search differs from another. The defaults are those of an evaluation."""

    simulations: int
    seed: tf.Tensor  # `[2]`, stateless.
    explore: tf.Tensor | float = 0.0  # 1 adds noise at the root, and 0 adds none.
    temperature: tf.Tensor | float = 0.0  # Of the draw from the visit counts. 0 takes the most.
    env_steps: tf.Tensor | int = 0  # The run's count, for exploration that changes slowly.


def run_mcts(
    config: PaperConfig, root: search.Root, step: search.ModelStep, settings: SearchSettings
) -> search.Result:
    """Runs the simulations with pUCT (equation 2), and draws an action from the visit counts."""
    bounded = config.q_normalization == "bounds"
    q_range: Any = (config.q_min, config.q_max) if bounded else config.q_normalization
    return search.puct(
        root,
        step,
        num_simulations=settings.simulations,
        seed=settings.seed,
        max_depth=config.max_depth,
        dirichlet_fraction=settings.explore * config.dirichlet_fraction,
        dirichlet_alpha=config.dirichlet_alpha,
        pb_c_init=config.pb_c_init,
        pb_c_base=config.pb_c_base,
        temperature=settings.temperature,
        q_normalization=q_range,
    )


def visit_softmax_temperature(config: PaperConfig, env_steps: tf.Tensor) -> tf.Tensor:
    """1, then 0.5 from half of the schedule, and 0.25 from three quarters of it (appendix D)."""
    boundaries = [0.5 * config.schedule_steps, 0.75 * config.schedule_steps]
    return ops.piecewise_constant(env_steps, boundaries, [1.0, 0.5, 0.25])
