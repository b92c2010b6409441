"""MuZero's update for one player, against a program of nothing but its matrix products."""

import functools
import timeit

import numpy as np

from benchmarks.speed.pairs import heading, in_turn, ratios, row, spread
from muzero_tf import tensorflow_setup

ENVS, ROUNDS, CALLS = ("CartPole-v1", "HalfCheetah-v5"), 7, 5


def learner_after_warm_up(env):
    """MuZero's learner, with a run's first random steps in its replay."""
    from muzero_tf.agents import registry
    from muzero_tf.training import devices, launch
    from muzero_tf.training.workers import env_worker

    settings, inputs, _ = launch.new_run({"env": env, "agent": "muzero"})
    agent = registry.make_agent(settings.agent, inputs.spec)
    learner = agent.make_learner(0, devices.make_strategy(settings.run))
    spec = env_worker.EnvWorkerSpec(
        settings, agent, settings.agent, inputs.spec, inputs.source, inputs.scorer
    )
    worker, weights = spec.make_worker(0), learner.get_weights()
    while len(learner.replay.table) < settings.agent.warmup_steps:
        learner.observe(worker.collect(weights, 0).segment)
    worker.close()
    learner.update(0)
    return learner


def products_of(learner):
    """The shapes and transpositions of the products that an update's results depend on."""
    (trace,) = learner.train_step.compiled._list_all_concrete_functions()
    pending = [x.op for x in trace.graph.outputs] + list(trace.graph.control_outputs)
    needed = set()
    while pending:
        if (operation := pending.pop()) not in needed:
            needed.add(operation)
            pending += [x.op for x in operation.inputs]
    return [
        ([x.shape for x in each.inputs], [each.get_attr(f"transpose_{x}") for x in "ab"])
        for each in trace.graph.get_operations()
        if each.type == "MatMul" and each in needed
    ]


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


def against_products(_):
    tensorflow_setup.start()
    heading("Environment", "Products", "Update, ms", "Products alone, ms", "Ratio")
    for env in ENVS:
        learner = learner_after_warm_up(env)
        products, count = products_of(learner), learner.updates_per_call
        calls = functools.partial(learner.update, 0), products_alone(products, count)
        timers = (functools.partial(timeit.timeit, call, number=CALLS) for call in calls)
        whole, alone = in_turn(ROUNDS, *timers)
        each = 1000 / CALLS / count
        row(
            env,
            len(products),
            spread(whole, each),
            spread(alone, each),
            spread(ratios(whole, alone)),
        )
