"""A plan of `lookahead`, against a program of nothing but its matrix products."""

import functools
import timeit

import numpy as np

from benchmarks.speed.pairs import heading, in_turn, ratios, row, spread
from muzero_tf import tensorflow_setup

ROUNDS = 21
ENVS, HORIZON, PLANS = ("HalfCheetah-v5", "Hopper-v5", "Acrobot-v1"), 4, 20


def products_of(graph):
    """The shapes and transpositions of the products that a graph's results depend on.

    Any loop is a plan's, and so has `HORIZON` turns.
    """
    pending = [x.op for x in graph.outputs] + list(graph.control_outputs)
    needed = set()
    while pending:
        if (operation := pending.pop()) not in needed:
            needed.add(operation)
            pending += [x.op for x in operation.inputs]
    found = []
    for each in (x for x in graph.get_operations() if x in needed):
        if each.type == "MatMul":
            flips = [each.get_attr(f"transpose_{x}") for x in "ab"]
            found.append(([x.shape for x in each.inputs], flips))
        elif each.type.endswith("While"):
            found += HORIZON * products_of(graph._get_function(each.get_attr("body").name).graph)
    return found


def products_alone(products, repeats):
    """Each product feeds its own next turn, so that XLA can neither drop nor share any."""
    import tensorflow as tf

    from muzero_tf.compat.tracing import Compiled

    rng = np.random.default_rng(0)
    pairs = [[tf.Variable(rng.random(x, np.float32)) for x in shapes] for shapes, _ in products]

    def multiplied(lefts):
        return [
            tf.matmul(a, b, *flips)
            for a, (_, b), (_, flips) in zip(lefts, pairs, products, strict=True)
        ]

    def turn(i, lefts, results):
        lefts = [
            tf.tensor_scatter_nd_add(a, [[0, 0]], 1e-9 * result[0, :1])
            for a, result in zip(lefts, results, strict=True)
        ]
        return i + 1, lefts, multiplied(lefts)

    @Compiled
    def run():
        lefts = [a.value() for a, _ in pairs]
        start = 1, lefts, multiplied(lefts)
        results = tf.while_loop(lambda i, *_: i < repeats, turn, start)[2]
        return tf.add_n([tf.reduce_sum(x) for x in results])

    run()
    return run


def plan(_):
    tensorflow_setup.start()
    import tensorflow as tf

    from muzero_tf.agents import registry
    from muzero_tf.compat.tracing import traced
    from muzero_tf.envs.environment import Environment
    from muzero_tf.envs.vector.batch import stack
    from muzero_tf.training import launch

    heading("Environment", "Products", "A plan, ms", "Products alone, ms", "Ratio")
    for env in ENVS:
        settings, inputs, _ = launch.new_run({"env": env})
        policy = registry.make_agent(settings.agent, inputs.spec).make_policy()
        with Environment(inputs.source, inputs.spec) as environment:
            state = stack([environment.reset(0)])
        seen = state.observation, state.legal_actions, policy.initial_memory(1), np.int32(HORIZON)
        tensors = tf.nest.map_structure(tf.constant, seen)
        products = products_of(traced(policy._plan).get_concrete_function(*tensors).graph)
        planned = functools.partial(policy._compiled_plans[True], *seen)
        planned()
        whole, alone = in_turn(
            ROUNDS,
            functools.partial(timeit.timeit, planned, number=PLANS),
            functools.partial(timeit.timeit, products_alone(products, PLANS), number=1),
        )
        times = spread(whole, 1000 / PLANS), spread(alone, 1000 / PLANS)
        row(env, len(products), *times, spread(ratios(whole, alone)))
