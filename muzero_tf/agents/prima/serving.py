"""PRIMA as a SavedModel: a signature for each task, for any number of objects."""

import functools
from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf

from muzero_tf.agents.prima import tasks
from muzero_tf.agents.prima.networks import PrimaNetworks
from muzero_tf.agents.prima.operators import OPERATORS, STEPS
from muzero_tf.agents.prima.reasoner import initial_predicates
from muzero_tf.agents.prima.worlds import NUM_COLOURS
from muzero_tf.compat.tracing import traced
from muzero_tf.core.contract import Signature

_EXAMPLE_OBJECTS = 2


def task_signatures(networks: PrimaNetworks, learned: Sequence[tasks.Task]) -> dict[str, Signature]:
    """Each takes a batch of what `answer` takes. All call one traced reasoner."""
    one_instance = [
        tf.TensorSpec((), tf.int32),
        tf.TensorSpec((None, NUM_COLOURS), tf.bool),
        tf.TensorSpec((None, None, len(tasks.RELATIONS)), tf.bool),
    ]
    solve = traced(functools.partial(_solve, networks), input_signature=one_instance)
    signatures = {}
    for task in learned:
        n, kinds = _EXAMPLE_OBJECTS, () if task.on_graphs else (4,)
        example = {"relations": np.zeros((1, n, n, *kinds), bool)}
        specs = {"relations": tf.TensorSpec((None, None, None, *kinds), tf.bool, "relations")}
        if task.name == "adjacent":
            example["colours"] = np.zeros((1, n), np.int64)
            specs["colours"] = tf.TensorSpec((None, None), tf.int64, "colours")
        signatures[task.name] = Signature(functools.partial(_answer, solve, task), specs, example)
    return signatures


def _answer(solve: Callable, task: tasks.Task, **inputs: tf.Tensor) -> dict[str, tf.Tensor]:
    """`tasks.encode`, the reasoner on each instance, and `tasks.answer_of`, in the graph."""
    given = inputs["relations"]
    size, n = tf.shape(given)[0], tf.shape(given)[1]
    channels = [4, 0] if task.on_graphs else [0, 1]
    relations = tf.pad(given[..., None] if task.on_graphs else given, [[0, 0]] * 3 + [channels])
    shown = inputs["colours"] if "colours" in inputs else tf.fill([size, n], np.int64(-1))
    *answers, plan = tf.map_fn(
        lambda row: solve(tasks.TASKS.index(task), *row),
        (tf.equal(shown[..., None], np.arange(NUM_COLOURS)), relations),
        fn_output_signature=(tf.bool, tf.bool, tf.bool),
    )
    answer = answers[task.arity - 1][..., task.channels.start : task.channels.stop]
    answer = answer if len(task.channels) > 1 else answer[..., 0]
    if task.name == "connectivity":  # The diagonal is not learned.
        answer |= tf.eye(n, dtype=tf.bool)
    return {"answer": answer, "plan": tf.ensure_shape(plan, [None, STEPS, len(OPERATORS)])}


def _solve(
    networks: PrimaNetworks, task: tf.Tensor, colours: tf.Tensor, relations: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """`PrimaSolver.solve` for one instance, in the graph."""
    n = tf.shape(colours)[0]
    degrees = tf.reduce_sum(tf.cast(tf.reduce_any(relations, axis=2), tf.int32), axis=1)
    crowded = tf.cast(tf.reduce_any(degrees >= n - tasks.STRANGERS), tf.int32)
    count = tf.maximum(tasks.FEWEST_OBJECTS - n, tasks.STRANGERS * crowded)
    more = tf.equal(tf.range(count)[:, None] % NUM_COLOURS, tf.range(NUM_COLOURS))
    colours = tf.concat([colours, more & tf.reduce_any(colours)], axis=0)
    relations = tf.pad(relations, [[0, count], [0, count], [0, 0]])
    relations = tf.ensure_shape(relations, [None, None, len(tasks.RELATIONS)])
    instance = tasks.Instances(task[None], colours[None], relations[None])
    state, plan = initial_predicates(instance, networks.channels), []
    for step, layer in enumerate(networks.reasoner.steps):
        plan.append(networks.plan_logits(state, instance.task, step) > 0)
        state = layer(state, plan[-1])
    unary, binary = networks.reasoner.answers(state)
    return unary[0, :n] > 0, binary[0, :n, :n] > 0, tf.concat(plan, axis=0)
