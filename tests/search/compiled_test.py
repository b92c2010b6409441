"""What XLA makes of a search on a CPU. A slow program here gives the same results as a fast one."""

import functools
import re

import numpy as np
import pytest
import tensorflow as tf

from muzero_tf import search, tensorflow_setup

ACTIONS, OUTCOMES, SIMULATIONS = 3, 2, 20
RULES = {
    "gumbel": search.gumbel,
    "puct": search.puct,
    "puct over the tree": functools.partial(search.puct, q_normalization="tree"),
}


def searched(rule, has_chance, state):
    def step(state, action):
        state = tf.sin(3 * state + tf.cast(action, tf.float32)[:, None])
        return search.Step(state, state[:, 0], 0.9, state, state[:, 1])

    def afterstate(state, action):
        after = step(state, action)
        return search.Afterstate(after.state, after.state[:, :OUTCOMES], after.value)

    model = search.StochasticModel(afterstate, step, OUTCOMES) if has_chance else step
    root = search.Root(state, state, state[:, 0])
    return RULES[rule](root, model, num_simulations=SIMULATIONS, seed=(1, 2))


def compiled(rule, has_chance):
    return tf.function(
        functools.partial(searched, rule, has_chance), jit_compile=True, autograph=False
    )


def states(batch_size):
    return tf.constant(np.random.default_rng(0).normal(size=(batch_size, ACTIONS)), tf.float32)


@pytest.mark.parametrize(("rule", "has_chance"), [("puct over the tree", False), ("gumbel", True)])
def test_fused_loops_change_no_result(monkeypatch, rule, has_chance):
    found = compiled(rule, has_chance)(states(5))
    monkeypatch.setattr(tensorflow_setup, "fuses_loops", lambda: False)
    wanted = compiled(rule, has_chance)(states(5))
    np.testing.assert_array_equal(found.visit_counts, wanted.visit_counts)
    np.testing.assert_allclose(found.q_values, wanted.q_values, atol=1e-5)


@pytest.mark.skipif(not tensorflow_setup.fuses_loops(), reason="XLA fuses no such loop here.")
@pytest.mark.skipif(bool(tf.config.list_physical_devices("GPU")), reason="It is about a CPU.")
@pytest.mark.parametrize(("rule", "has_chance"), [("gumbel", False), ("puct", True)])
def test_a_backup_is_one_native_function_that_copies_no_tree(rule, has_chance):
    program = compiled(rule, has_chance).experimental_get_compiler_ir(states(5))("optimized_hlo")
    functions = program.split("\n\n")
    # The backup is the only loop with loops inside it, apart from the simulations' own.
    backup = next(x for x in functions if x.count("xla_cpu_small_call") >= 3)
    name = backup.split()[0]
    caller = next(x for x in functions if f"body={name}" in x).split()[0]
    assert re.search(rf"to_apply={re.escape(caller)},.*xla_cpu_small_call", program)
    copied = [
        np.prod(list(map(int, x.split(",")))) for x in re.findall(r"\[([\d,]+)\]\S* copy", backup)
    ]
    assert max(copied) < SIMULATIONS
