"""Gumbel MuZero (Danihelka et al., 2022): a search that improves the policy in few simulations."""

from muzero_tf import search
from muzero_tf.agents.muzero.mcts import SearchSettings
from muzero_tf.agents.muzero.model import SearchStep
from muzero_tf.agents.muzero.variants.config import MuZeroConfig


def run_mcts(
    config: MuZeroConfig, root: search.Root, step: SearchStep, settings: SearchSettings
) -> search.Result:
    """Sequential halving at the root, and completed Q-values as the policy target."""
    return search.gumbel(
        root,
        step,
        num_simulations=settings.simulations,
        seed=settings.seed,
        max_depth=config.max_depth,
        gumbel_scale=settings.boldness * config.temperature,
        max_considered_actions=config.gumbel_actions,
        value_scale=config.gumbel_value_scale,
    )
