"""The search of MuZero (Schrittwieser et al., 2020, appendix B)."""

import math
import numbers

import tensorflow as tf

from muzero_tf.search import checks, noise
from muzero_tf.search.records import ModelStep, QNormalization, Result, Root, StochasticModel
from muzero_tf.search.simulation import Rule, best_action, simulate, summarize
from muzero_tf.search.tree import Bounds, Node

# Large enough to survive float32 rounding of a score, too small to outweigh a real difference.
_TIE_BREAK = 1e-5


def puct(
    root: Root,
    model_step: ModelStep | StochasticModel,
    *,
    num_simulations: int,
    seed: tf.Tensor,
    max_depth: int | None = None,
    dirichlet_fraction: float | tf.Tensor = 0.25,
    dirichlet_alpha: float | tf.Tensor = 0.25,
    pb_c_init: float | tf.Tensor = 1.25,
    pb_c_base: float | tf.Tensor = 19652.0,
    temperature: float | tf.Tensor = 1.0,
    q_normalization: QNormalization = "node",
) -> Result:
    """Searches with the pUCT rule and draws an action from the visit counts.

    With `dirichlet_fraction` and `temperature` both 0, the result does not depend on the seed.

    Args:
        root: The positions to search from.
        model_step: The model. It is traced once, and runs once for each simulation.
        num_simulations: How many simulations to run from each root.
        seed: A stateless seed, `[2]`, int32 or int64.
        max_depth: The most actions in one simulation, or None for no limit.
        dirichlet_fraction: The share of the root's prior that is replaced by noise.
        dirichlet_alpha: The concentration of that noise.
        pb_c_init: The paper's c1, the weight of the prior against Q.
        pb_c_base: The paper's c2, the visit count at which that weight starts to grow.
        temperature: Actions are drawn in proportion to `N^(1 / temperature)`. At 0 the most
            visited is taken, and among equals the one with the greatest Q.
        q_normalization: The range of Q that is mapped to [0, 1]. "node" spans a node's value and
            the Q of its visited actions; "tree" spans every Q that the tree has held, as in the
            paper; `(low, high)` is fixed.

    Returns:
        The result, whose `action_weights` are `N / num_simulations` at any temperature.

    Raises:
        ValueError: If an argument is out of range, or a shape or a dtype does not fit.
    """
    root = checks.root(root)
    num_simulations = checks.count("num_simulations", num_simulations)
    max_depth = None if max_depth is None else checks.count("max_depth", max_depth)
    fraction = checks.scalar("dirichlet_fraction", dirichlet_fraction, at_most=1)
    alpha = checks.scalar("dirichlet_alpha", dirichlet_alpha, positive=True)
    c1 = checks.scalar("pb_c_init", pb_c_init)
    c2 = checks.scalar("pb_c_base", pb_c_base, positive=True)
    scales = dirichlet_fraction, temperature
    temperature = checks.scalar("temperature", temperature)
    _check_normalization(q_normalization)

    u = noise.uniform(checks.seed(seed), root.prior_logits, 2 + noise.DIRICHLET_DRAWS, *scales)
    prior = tf.nn.softmax(root.prior_logits)
    if tf.is_tensor(dirichlet_fraction) or dirichlet_fraction > 0:
        prior += fraction * (noise.dirichlet(u[2:], alpha, root.legal_actions) - prior)
    # One random order of the actions settles all ties in a tree; a draw at each node is costly.
    tie_break = tf.where(fraction + temperature > 0, _TIE_BREAK * u[0], 0.0)  # [B, A]

    def scores(node: Node, bounds: Bounds) -> tf.Tensor:
        q = _normalized_q(node, bounds, q_normalization)
        return q + _exploration_bonus(node, c1, c2) + tie_break

    rule = Rule(
        at_root=lambda node, bounds, _: best_action(
            scores(node._replace(prior=prior), bounds), root.legal_actions
        ),
        below_root=lambda node, bounds: best_action(scores(node, bounds)),
        reads_bounds=q_normalization == "tree",
    )
    node = simulate(root, model_step, rule, num_simulations, max_depth)
    action = _draw_action(node, temperature, noise.gumbel(u[1]))
    return summarize(node, action, node.visits / num_simulations)


def _exploration_bonus(node: Node, c1: tf.Tensor, c2: tf.Tensor) -> tf.Tensor:
    """Returns what the pUCT rule adds to Q, `[B, A]`.

    It is `P(a) sqrt(N) / (1 + N(a)) * (c1 + log((N + c2 + 1) / c2))`. N counts the node's own
    expansion as a visit, so the prior decides the first choice.
    """
    n = 1 + node.total_visits
    weight = tf.sqrt(n) * (c1 + tf.math.log((n + c2 + 1) / c2))
    return node.prior * weight / (1 + node.visits)


def _normalized_q(node: Node, bounds: Bounds, normalization: QNormalization) -> tf.Tensor:
    """Returns `(Q - low) / (high - low)`, and 0 for unvisited actions, `[B, A]`."""
    visited = node.visits > 0
    if normalization == "node":
        value = node.mean_value
        known = tf.where(visited, node.q, value)
        low = tf.minimum(value, tf.reduce_min(known, axis=-1, keepdims=True))
        high = tf.maximum(value, tf.reduce_max(known, axis=-1, keepdims=True))
    elif normalization == "tree":
        # The bounds cover each Q as its own mover sees it, which is how it is compared here. So
        # the result stays in [0, 1] when discounts change sign.
        low, high = bounds
    else:
        low, high = (float(bound) for bound in normalization)
    return tf.where(visited, (node.q - low) / tf.maximum(high - low, 1e-8), 0.0)


def _draw_action(root: Node, temperature: tf.Tensor, gumbel: tf.Tensor) -> tf.Tensor:
    """Draws in proportion to `N^(1 / temperature)`, by the Gumbel-max trick."""
    drawn = best_action(tf.math.log(root.visits) + temperature * gumbel, root.visits > 0)
    greedy = best_action(root.q, root.most_visited)
    return tf.where(temperature > 0, drawn, greedy)


def _check_normalization(given: object) -> None:
    if isinstance(given, str) and given in ("node", "tree"):
        return
    if (
        isinstance(given, tuple | list)
        and len(given) == 2
        and all(isinstance(bound, numbers.Real) for bound in given)
        and 0 < given[1] - given[0] < math.inf
    ):
        return
    raise ValueError(
        'q_normalization must be "node", "tree" or finite bounds (low, high) with low < high, '
        f"got {given!r}."
    )
