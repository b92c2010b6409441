"""The chance nodes of Stochastic MuZero (Antonoglou et al., 2022). C is the number of outcomes.

An edge of the tree is a chance node, with one child for each outcome. A simulation passes through
it and ends in a decision node, so chance takes none of the search's depth.

The node's Q is the expectation `sum_c sigma(c) q(c)`, where q(c) is the mean return through outcome
c, or the model's estimate until c has been visited. A plain mean of the returns would depend on
which outcomes had come up so far, by more than the actions differ.
"""

from typing import Any, NamedTuple

import tensorflow as tf

from muzero_tf.compat import scatters
from muzero_tf.ops import portable
from muzero_tf.search import checks, tree
from muzero_tf.search.records import Root, Step, StochasticModel


class ChanceNodes(NamedTuple):
    """A chance node has the number of the first decision node below it.

    Outcome `c` of chance node `i` is entry `i * C + c`, and entry 0 belongs to the sink.
    """

    odds: tf.Tensor  # [slots, B, C], sigma
    visits: tf.Tensor  # [slots, B, C], N
    q: tf.Tensor  # [slots, B, C]
    link: tf.Tensor  # [slots, B, C] int32, as an edge's
    of_edge: tf.Tensor  # [slots * B * A] int32, each edge's chance node; the sink until visited
    above: tf.Tensor  # [slots, B] int32, the outcome that leads to each decision node


def allocate(roots: tf.Tensor, num_slots: int, num_edges: Any, num_outcomes: int) -> ChanceNodes:
    """No edge has a chance node yet."""
    sink = tf.zeros_like(roots)
    link = tf.tile(sink[:, None], [1, num_outcomes])
    zeros = tf.cast(link, tf.float32)
    odds, visits, q, link, above = tree.allocate((zeros, zeros, zeros, link, sink), num_slots)
    return ChanceNodes(odds, visits, q, link, tf.zeros([num_edges], tf.int32), above)


def expand(
    chance: ChanceNodes,
    model: StochasticModel,
    root: Root,
    state: Any,
    action: tf.Tensor,
    edge: tf.Tensor,
    slot: tf.Tensor,
    leaf: tf.Tensor,
) -> tuple[ChanceNodes, Step]:
    """Takes each edge's next outcome, which leads to the new decision nodes `leaf` of `slot`.

    The afterstate is worked out again at each expansion. In a batch some tree nearly always needs
    it, so storing it would save nothing.
    """
    afterstate = checks.afterstate(model.afterstate(state, action), root, model.num_outcomes)
    odds, q, link = tree.write_slot(
        (chance.odds, chance.q, chance.link),
        slot,
        (
            tf.nn.softmax(afterstate.chance_logits),
            afterstate.value,
            tf.tile(edge[:, None], [1, model.num_outcomes]),
        ),
    )
    node = tf.gather(chance.of_edge, edge)
    node = tf.where(node > tree.SINK, node, leaf)
    code = _next_outcome(tree.read(odds, node), tree.read(chance.visits, node))
    of_edge = tf.tensor_scatter_nd_update(chance.of_edge, edge[:, None], node)
    above = tree.write_slot(chance.above, slot, node * model.num_outcomes + code)
    chance = ChanceNodes(odds, chance.visits, q, link, of_edge, above)
    return chance, model.outcome(afterstate.state, code)


def back_up(
    chance: ChanceNodes, child: tf.Tensor, g: tf.Tensor, link: tf.Tensor
) -> tuple[ChanceNodes, tf.Tensor, tf.Tensor]:
    """Updates the outcome above each decision node `child`, given its return G and link, `[B]`.

    Returns:
        The chance nodes, then the Q and the link of those that were passed.
    """
    outcome = tree.read(chance.above, child)
    batch_size, num_outcomes = tf.shape(chance.odds)[1], chance.odds.shape[-1]
    node = tree.node_of(outcome, num_outcomes)
    slot = tf.truncatediv(node, batch_size)
    # [B, 3]. A write to a flattened buffer would make XLA copy it at every step.
    at = tf.stack([slot, node - slot * batch_size, outcome - node * num_outcomes], axis=1)
    chance = chance._replace(visits=scatters.add(chance.visits, at, tf.ones_like(g)))
    visits = _entries(chance.visits, outcome)
    q = tf.where(visits > 1, _entries(chance.q, outcome), g)
    chance = chance._replace(
        q=scatters.update(chance.q, at, q + (g - q) / visits),
        link=scatters.update(chance.link, at, link),
    )
    odds, visits, by_outcome = (tree.read(x, node) for x in (chance.odds, chance.visits, chance.q))
    # As in `Node.mean_value`, averaging differences is exact when all outcomes agree.
    expected = g + tf.reduce_sum(portable.multiply_no_nan(by_outcome - g[:, None], odds), axis=1)
    link = _entries(chance.link, node * num_outcomes + _next_outcome(odds, visits))
    return chance, expected, link


def _next_outcome(odds: tf.Tensor, visits: tf.Tensor) -> tf.Tensor:
    """`argmax_c sigma(c) / (N(c) + 1)`, which shares the visits out in proportion to sigma."""
    return tf.argmax(odds / (visits + 1), axis=1, output_type=tf.int32)


def _entries(buffer: tf.Tensor, outcome: tf.Tensor) -> tf.Tensor:
    return tf.gather(tf.reshape(buffer, [-1]), outcome)
