"""The loop that both searches share: selection, expansion and backup.

A backup changes only the nodes on its path. So if a node's choice depends on that node alone, the
place where the next descent will end can be worked out on the way up: each edge links to the
unexpanded edge that selection would reach from it, and a node passes the link of its chosen edge
to its parent. Selection is then one choice at the root and one look-up. A rule that reads the
whole tree's bounds can change its mind anywhere; for it, an edge links to its child's first edge,
and selection walks down.

With a `StochasticModel`, each edge is also a chance node. `chance_nodes.py` has what that adds.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from muzero_tf.compat import scatters
from muzero_tf.search import chance_nodes, checks, tree
from muzero_tf.search.chance_nodes import ChanceNodes
from muzero_tf.search.records import ModelStep, Result, Root, StochasticModel
from muzero_tf.search.tree import Bounds, Edges, Node, Nodes


class Rule(NamedTuple):
    """How actions are selected. Each function returns `[B]` int32.

    Attributes:
        at_root: Chooses at the root, given the number of the simulation, from 0.
        below_root: Chooses at any other node.
        at_new_node: What `below_root` would choose where nothing is visited, if that is cheaper.
        reads_bounds: Whether the choices depend on the tree's bounds. If not, those are not kept.
    """

    at_root: Callable[[Node, Bounds, tf.Tensor], tf.Tensor]
    below_root: Callable[[Node, Bounds], tf.Tensor]
    at_new_node: Callable[[Node, Bounds], tf.Tensor] | None = None
    reads_bounds: bool = False


def best_action(scores: tf.Tensor, allowed: tf.Tensor | None = None) -> tf.Tensor:
    """Returns the argmax of `[B, A]` scores. It is an allowed action even if they are NaN."""
    if allowed is not None:
        scores = tf.where(allowed, tf.where(scores > -1e38, scores, -1e38), -math.inf)
    return tf.argmax(scores, axis=-1, output_type=tf.int32)


def simulate(
    root: Root,
    model: ModelStep | StochasticModel,
    rule: Rule,
    num_simulations: int,
    max_depth: int | None,
) -> Node:
    """Grows a tree under each checked root, and returns the roots with their statistics."""
    num_actions = root.prior_logits.shape[1]
    num_slots = tree.ROOT_SLOT + 1 + num_simulations
    batch_size = root.value.shape[0] or tf.shape(root.value)[0]
    roots = tree.ROOT_SLOT * batch_size + tf.range(batch_size)  # [B]

    def simulation(
        i: tf.Tensor, states: Any, nodes: Nodes, edges: Edges, bounds: Bounds, chance: Any
    ) -> tuple[tf.Tensor, Any, Nodes, Edges, Bounds, Any]:
        # Selection.
        action = rule.at_root(tree.read_node(nodes, edges, roots), bounds, i)
        edge = roots * num_actions + action
        if rule.reads_bounds:
            edge = _descend(nodes, edges, bounds, rule, edge)
        else:
            edge = tf.gather(edges.link, edge)
        parent = tree.node_of(edge, num_actions)

        # Expansion.
        state = tf.nest.map_structure(lambda buffer: tree.read(buffer, parent), states)
        action = edge - parent * num_actions
        slot, child = tree.ROOT_SLOT + 1 + i, roots + (1 + i) * batch_size
        if isinstance(model, StochasticModel):
            chance, step = chance_nodes.expand(
                chance, model, root, state, action, edge, slot, child
            )
        else:
            step = model(state, action)
        step = checks.step(step, root)
        leaf = Nodes(
            parent_edge=edge,
            depth=tree.read(nodes.depth, parent) + 1,
            reward=step.reward,
            discount=step.discount,
            value=step.value,
            logits=step.prior_logits,
            prior=tf.nn.softmax(step.prior_logits),
        )
        states, nodes = tree.write_slot((states, nodes), slot, (step.state, leaf))
        link = child * num_actions
        if not rule.reads_bounds:
            unvisited = tf.zeros_like(leaf.prior)
            fresh = Node(leaf.value[:, None], leaf.logits, leaf.prior, unvisited, unvisited)
            link += (rule.at_new_node or rule.below_root)(fresh, bounds)
        if max_depth is not None:
            # A node at the limit is left unlinked, so its edge is expanded anew on each visit.
            link = tf.where(leaf.depth < max_depth, link, edge)

        # Backup.
        g = step.reward + step.discount * step.value
        return i + 1, states, nodes, *_back_up(nodes, edges, bounds, chance, rule, child, g, link)

    zeros = tf.zeros_like(root.value)
    first = Nodes(
        parent_edge=tf.fill([batch_size], tree.SINK),
        depth=tf.zeros_like(roots),
        reward=zeros,
        discount=zeros,
        value=root.value,
        logits=root.prior_logits,
        prior=tf.nn.softmax(root.prior_logits),
    )
    states, nodes = tree.allocate((root.state, first), num_slots)
    num_edges = num_slots * batch_size * num_actions
    edges = Edges(visits=tf.zeros([num_edges]), q=tf.zeros([num_edges]), link=tf.range(num_edges))
    bounds = Bounds(low=zeros[:, None] + math.inf, high=zeros[:, None] - math.inf)
    chance: ChanceNodes | tuple[()] = ()
    if isinstance(model, StochasticModel):
        num_outcomes = checks.count("num_outcomes", model.num_outcomes)
        chance = chance_nodes.allocate(roots, num_slots, num_edges, num_outcomes)
    _, _, nodes, edges, *_ = tf.while_loop(
        lambda i, *_: i < num_simulations, simulation, (0, states, nodes, edges, bounds, chance)
    )
    return tree.read_node(nodes, edges, roots)


def summarize(root: Node, action: tf.Tensor, action_weights: tf.Tensor) -> Result:
    """Returns the result of a search that ended with these roots."""
    result = Result(
        action=action,
        action_weights=action_weights,
        visit_counts=tf.cast(root.visits, tf.int32),
        q_values=root.q,
        value=root.mean_value[:, 0],
    )
    return tf.nest.map_structure(tf.stop_gradient, result)


def _descend(nodes: Nodes, edges: Edges, bounds: Bounds, rule: Rule, edge: tf.Tensor) -> tf.Tensor:
    """Walks down from `edge`, `[B]`, and returns the first edge that leads to no node."""
    num_actions = nodes.num_actions

    def step_down(edge: tf.Tensor, link: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        action = rule.below_root(
            tree.read_node(nodes, edges, tree.node_of(link, num_actions)), bounds
        )
        edge = tf.where(link > edge, link + action, edge)
        return edge, tf.gather(edges.link, edge)

    return tf.while_loop(
        lambda edge, link: tf.reduce_any(link > edge),
        step_down,
        (edge, tf.gather(edges.link, edge)),
    )[0]


def _back_up(
    nodes: Nodes,
    edges: Edges,
    bounds: Bounds,
    chance: Any,
    rule: Rule,
    child: tf.Tensor,
    g: tf.Tensor,
    link: tf.Tensor,
) -> tuple[Edges, Bounds, Any]:
    """Updates the path from `child` to the root, given its edge's return G and new link, `[B]`.

    At each edge, `Q <- (N Q + G) / (N + 1)` and `N <- N + 1`. The return of the edge above it is
    `R + discount * G`.
    """
    num_actions = nodes.num_actions

    def step_up(
        edge: tf.Tensor, g: tf.Tensor, link: tf.Tensor, edges: Edges, bounds: Bounds, below: Any
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor, Edges, Bounds, Any]:
        at = edge[:, None]
        visits = scatters.add(edges.visits, at, tf.ones_like(g))
        q = tf.gather(edges.q, edge)
        if below:
            chance, expected, link = chance_nodes.back_up(below[0], below[1], g, link)
            # The nodes above are handed the return that would have moved a mean as far.
            g = q + tf.gather(visits, edge) * (expected - q)
            # XLA writes in place only if the write depends on the read. Otherwise it copies.
            q = tf.where(edge > tree.SINK, expected, q)
        else:
            q += (g - q) / tf.gather(visits, edge)
        edges = Edges(
            visits=visits,
            q=scatters.update(edges.q, at, q),
            link=scatters.update(edges.link, at, link),
        )
        node = tree.node_of(edge, num_actions)
        link = node * num_actions
        if rule.reads_bounds:
            live, q = at > tree.SINK, tf.gather(edges.q, at)
            bounds = Bounds(
                low=tf.where(live, tf.minimum(bounds.low, q), bounds.low),
                high=tf.where(live, tf.maximum(bounds.high, q), bounds.high),
            )
        else:
            action = rule.below_root(tree.read_node(nodes, edges, node), bounds)
            link = tf.gather(edges.link, link + action)
        g = tree.read(nodes.reward, node) + tree.read(nodes.discount, node) * g
        return tree.read(nodes.parent_edge, node), g, link, edges, bounds, below and (chance, node)

    # Only chance nodes need to know which child the path comes from.
    start = (
        tree.read(nodes.parent_edge, child),
        g,
        link,
        edges,
        bounds,
        chance and (chance, child),
    )
    *_, edges, bounds, below = tf.while_loop(
        lambda edge, *_: tf.reduce_max(edge) > tree.SINK, step_up, start
    )
    return edges, bounds, below and below[0]
