"""An update and a plan, each against a program of nothing but its matrix products."""

import functools
import timeit

import numpy as np

from benchmarks.speed.pairs import heading, in_turn, ratios, row, spread
from muzero_tf import tensorflow_setup

ENVS, ROUNDS, CALLS = ("CartPole-v1", "HalfCheetah-v5"), 7, 5
PLANNED_ENVS, HORIZON, PLANS = ("HalfCheetah-v5", "Hopper-v5", "Acrobot-v1"), 4, 20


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


def update(_):
    tensorflow_setup.start()
    heading("Environment", "Products", "Update, ms", "Products alone, ms", "Ratio")
    for env in ENVS:
        learner = learner_after_warm_up(env)
        (trace,) = learner.train_step.compiled._list_all_concrete_functions()
        products, count = products_of(trace.graph), learner.updates_per_call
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


def plan(_):
    tensorflow_setup.start()
    import tensorflow as tf

    from muzero_tf.agents import registry
    from muzero_tf.compat.tracing import traced
    from muzero_tf.envs.environment import Environment
    from muzero_tf.envs.vector.batch import stack
    from muzero_tf.training import launch

    heading("Environment", "Products", "A plan, ms", "Products alone, ms", "Ratio")
    for env in PLANNED_ENVS:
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
            3 * ROUNDS,
            functools.partial(timeit.timeit, planned, number=PLANS),
            functools.partial(timeit.timeit, products_alone(products, PLANS), number=1),
        )
        times = spread(whole, 1000 / PLANS), spread(alone, 1000 / PLANS)
        row(env, len(products), *times, spread(ratios(whole, alone)))
