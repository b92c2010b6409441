"""Batched tree search, wholly in the TensorFlow graph, for any model.

A search sees only a `Root` and a function from a state and an action to a `Step`, or for chance a
`StochasticModel`. It runs eagerly, in a `tf.function` and under XLA.
"""

from muzero_tf.search.gumbel_search import gumbel
from muzero_tf.search.puct_search import puct
from muzero_tf.search.records import (
    Afterstate,
    ModelStep,
    QNormalization,
    Result,
    Root,
    Step,
    StochasticModel,
)
from muzero_tf.search.sampled_search import Candidates, sampled

__all__ = [
    "Afterstate",
    "Candidates",
    "ModelStep",
    "QNormalization",
    "Result",
    "Root",
    "Step",
    "StochasticModel",
    "gumbel",
    "puct",
    "sampled",
]
