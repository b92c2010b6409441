"""The search of Gumbel MuZero (Danihelka et al., 2022)."""

import math

import tensorflow as tf

from muzero_tf.ops import portable
from muzero_tf.search import checks, noise
from muzero_tf.search.records import ModelStep, Result, Root, StochasticModel
from muzero_tf.search.simulation import Rule, best_action, simulate, summarize
from muzero_tf.search.tree import Bounds, Node


def gumbel(
    root: Root,
    model_step: ModelStep | StochasticModel,
    *,
    num_simulations: int,
    seed: tf.Tensor,
    max_depth: int | None = None,
    gumbel_scale: float | tf.Tensor = 1.0,
    max_considered_actions: int = 16,
    value_scale: float | tf.Tensor = 0.1,
    maxvisit_init: float | tf.Tensor = 50.0,
) -> Result:
    """Searches by Sequential Halving with Gumbel, which needs few simulations.

    Args:
        root: The positions to search from.
        model_step: The model. It is traced once, and runs once for each simulation.
        num_simulations: How many simulations to run from each root.
        seed: A stateless seed, `[2]`, int32 or int64.
        max_depth: The most actions in one simulation, or None for no limit.
        gumbel_scale: The scale of the noise g. At 0 the result does not depend on the seed.
        max_considered_actions: The paper's m, how many root actions enter the halving.
        value_scale: The paper's c_scale.
        maxvisit_init: The paper's c_visit.

    Returns:
        The result. Its `action` is the winner of the halving, and its `action_weights` are the
        improved policy `softmax(logits + sigma(completed Q))`.

    Raises:
        ValueError: If an argument is out of range, or a shape or a dtype does not fit.
    """
    root = checks.root(root)
    num_simulations = checks.count("num_simulations", num_simulations)
    max_depth = None if max_depth is None else checks.count("max_depth", max_depth)
    most = checks.count("max_considered_actions", max_considered_actions)
    scale = checks.scalar("gumbel_scale", gumbel_scale)
    c_scale = checks.scalar("value_scale", value_scale)
    c_visit = checks.scalar("maxvisit_init", maxvisit_init)

    g = scale * noise.gumbel(
        noise.uniform(checks.seed(seed), root.prior_logits, 1, gumbel_scale)[0]
    )  # [B, A]
    schedule = _schedule(root.legal_actions, most, num_simulations)  # [simulations, B]

    def improved_logits(node: Node) -> tf.Tensor:
        return node.logits + _sigma(node, _completed_q(node), c_visit, c_scale)

    def at_root(node: Node, _: Bounds, simulation: tf.Tensor) -> tf.Tensor:
        due = tf.equal(node.visits, tf.gather(schedule, simulation)[:, None])
        return best_action(g + improved_logits(node), due & root.legal_actions)

    def below_root(node: Node, _: Bounds) -> tf.Tensor:
        # The action whose share of the visits lags furthest behind the improved policy.
        policy = tf.nn.softmax(improved_logits(node))
        return best_action(policy - node.visits / (1 + node.total_visits))

    rule = Rule(at_root, below_root, at_new_node=lambda node, _: best_action(node.logits))
    node = simulate(root, model_step, rule, num_simulations, max_depth)
    logits = improved_logits(node)
    return summarize(node, best_action(g + logits, node.most_visited), tf.nn.softmax(logits))


def halving_sequence(num_considered: int, num_simulations: int) -> list[int]:
    """Returns, for each simulation, the visit count of the root actions that may take it.

    Sequential Halving splits the budget evenly over `log2(m)` phases and keeps the better half of
    the actions after each. An action that misses a round falls behind the count for good, so the
    set of survivors need not be stored.
    """
    if num_considered == 1:
        return list(range(num_simulations))
    num_phases = math.ceil(math.log2(num_considered))
    sequence: list[int] = []
    survivors, visits = num_considered, 0
    while len(sequence) < num_simulations:
        for _ in range(max(1, num_simulations // (num_phases * survivors))):
            sequence += [visits] * survivors
            visits += 1
        survivors = max(2, survivors // 2)
    return sequence[:num_simulations]


def _schedule(legal: tf.Tensor, most: int, num_simulations: int) -> tf.Tensor:
    """Returns each root's halving sequence for its number of legal actions, `[simulations, B]`."""
    most = min(most, legal.shape[1])
    table = [halving_sequence(m, num_simulations) for m in range(1, most + 1)]
    considered = tf.minimum(tf.reduce_sum(tf.cast(legal, tf.int32), axis=1), most)
    return tf.transpose(tf.gather(tf.constant(table, tf.float32), considered - 1))


def _completed_q(node: Node) -> tf.Tensor:
    """Returns Q where an action was visited and v_mix elsewhere, `[B, A]`.

    `v_mix = (v + N * mean Q) / (1 + N)`, where N is the total of the visits and the mean is over
    visited actions, weighted by the prior.
    """
    visited = node.visits > 0
    weights = tf.where(visited, tf.maximum(node.prior, 1e-30), 0.0)
    excess = portable.divide_no_nan(  # mean Q - v
        tf.reduce_sum(weights * (node.q - node.value), axis=-1, keepdims=True),
        tf.reduce_sum(weights, axis=-1, keepdims=True),
    )
    n = node.total_visits
    return tf.where(visited, node.q, node.value + excess * n / (1 + n))


def _sigma(node: Node, q: tf.Tensor, c_visit: tf.Tensor, c_scale: tf.Tensor) -> tf.Tensor:
    """Returns `sigma(q) = (c_visit + max N) * c_scale * q`, with q first rescaled to [0, 1]."""
    low = tf.reduce_min(q, axis=-1, keepdims=True)
    high = tf.reduce_max(q, axis=-1, keepdims=True)
    weight = (c_visit + tf.reduce_max(node.visits, axis=-1, keepdims=True)) * c_scale
    return (q - low) * (weight / tf.maximum(high - low, 1e-8))
