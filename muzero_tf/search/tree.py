"""The storage of a batch of search trees.

All B trees share preallocated arrays, which are updated in place. Nodes are laid out in slots of
B, one node for each tree: slot 1 holds the roots and every simulation fills the next. Nodes are
numbered across the whole batch, and action `a` of node `i` is edge `i * A + a`.

Slot 0 is a sink. Its edge 0 is the parent edge of every root and of the sink itself, so a backup
that has passed its root writes there harmlessly while longer paths finish.
"""

from typing import Any, NamedTuple

import tensorflow as tf

SINK = 0
ROOT_SLOT = 1


class Nodes(NamedTuple):
    """What is fixed when a node is created. Node `i` is row `i % B` of slot `i // B`."""

    parent_edge: tf.Tensor  # [slots, B] int32
    depth: tf.Tensor  # [slots, B] int32
    reward: tf.Tensor  # [slots, B], R of the parent edge
    discount: tf.Tensor  # [slots, B], of the parent edge
    value: tf.Tensor  # [slots, B], the model's v
    logits: tf.Tensor  # [slots, B, A]
    prior: tf.Tensor  # [slots, B, A], P

    @property
    def num_actions(self) -> int:
        """A."""
        return self.prior.shape[-1]


class Edges(NamedTuple):
    """What simulations change. Each field is `[slots * B * A]`."""

    visits: tf.Tensor  # N
    q: tf.Tensor  # Q, the mean return; 0 until visited
    link: tf.Tensor  # int32, an edge further down, or this one if it leads to no node


class Bounds(NamedTuple):
    """The least and greatest Q that each tree has held so far, `[B, 1]`."""

    low: tf.Tensor
    high: tf.Tensor


class Node(NamedTuple):
    """One node of each tree, as a selection rule sees it."""

    value: tf.Tensor  # [B, 1], the model's v
    logits: tf.Tensor  # [B, A]
    prior: tf.Tensor  # [B, A], P
    visits: tf.Tensor  # [B, A], N
    q: tf.Tensor  # [B, A], Q

    @property
    def total_visits(self) -> tf.Tensor:
        """`[B, 1]`, the sum of N over actions."""
        return tf.reduce_sum(self.visits, axis=-1, keepdims=True)

    @property
    def most_visited(self) -> tf.Tensor:
        """`[B, A]`, whether an action's N is the greatest."""
        return self.visits >= tf.reduce_max(self.visits, axis=-1, keepdims=True)

    @property
    def mean_value(self) -> tf.Tensor:
        """`[B, 1]`, V: the mean of v and the returns of all simulations through the node."""
        # Averaging differences from v is exact when all returns agree. Normalisation would
        # stretch a rounding error over the whole of [0, 1].
        excess = tf.reduce_sum(self.visits * (self.q - self.value), axis=-1, keepdims=True)
        return self.value + excess / (1 + self.total_visits)


def node_of(edge: tf.Tensor, num_actions: int) -> tf.Tensor:
    """The node that an edge leaves. `//` would also round negative numbers down, at a cost."""
    return tf.truncatediv(edge, num_actions)


def allocate(roots: Any, num_slots: int) -> Any:
    """Turns each `[B, ...]` tensor of a nest into `[slots, B, ...]`, with a copy in every slot."""
    return tf.nest.map_structure(
        lambda rows: tf.tile(rows[None], [num_slots] + [1] * rows.shape.rank), roots
    )


def write_slot(buffers: Any, slot: tf.Tensor, values: Any) -> Any:
    """Writes a nest of `[B, ...]` tensors into one slot of a nest of buffers."""
    index = tf.reshape(slot, [1, 1])

    def write(buffer: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
        if 0 in buffer.shape.as_list():  # A scatter refuses an empty target.
            return buffer
        return tf.tensor_scatter_nd_update(buffer, index, rows[None])

    return tf.nest.map_structure(write, buffers, values)


def read(buffer: tf.Tensor, node: tf.Tensor) -> tf.Tensor:
    """Returns the rows of a `[slots, B, ...]` buffer that belong to the nodes `[B]`."""
    if buffer.shape[2:].num_elements():
        shape = [-1, *buffer.shape[2:]]
    else:  # A row's size is unknown or 0, so -1 would not do.
        sizes = tf.shape(buffer)
        shape = tf.concat([[sizes[0] * sizes[1]], sizes[2:]], axis=0)
    return tf.gather(tf.reshape(buffer, shape), node)


def read_node(nodes: Nodes, edges: Edges, node: tf.Tensor) -> Node:
    """Returns what a selection rule needs to know of the nodes `[B]`."""
    by_node = [-1, nodes.num_actions]
    return Node(
        value=read(nodes.value, node)[:, None],
        logits=read(nodes.logits, node),
        prior=read(nodes.prior, node),
        visits=tf.gather(tf.reshape(edges.visits, by_node), node),
        q=tf.gather(tf.reshape(edges.q, by_node), node),
    )
