"""This package's side of the search timings."""

import sys

import numpy as np

import muzero_tf
from benchmarks.speed import protocol
from muzero_tf import tensorflow_setup
from muzero_tf.agents import registry
from muzero_tf.training.launch import new_run
from muzero_tf.training.setup.request import read_config

IS_PLAIN = "--plain" in sys.argv  # As in a user's own program, which has none of our settings.
if not IS_PLAIN:
    tensorflow_setup.take_over_process()
    tensorflow_setup.start()

import tensorflow as tf  # noqa: E402

from muzero_tf.compat.tracing import Compiled  # noqa: E402

search = muzero_tf.search


def prepare(rule, batch, simulations, actions=None, hidden=None, preset=None):
    """The rule "none" makes as many model calls, each on the last one's state, with no tree."""
    model_step, root = _preset_model(preset, batch) if preset else _mlp(batch, actions, hidden)

    def afterstate(state, action):
        step = model_step(state, action)
        return search.Afterstate(step.state, step.state[:, : protocol.OUTCOMES], step.value)

    def chain(state):
        def step(i, state, action, total):
            new = model_step(state, action)
            total += new.reward + new.discount * new.value
            return i + 1, new.state, tf.argmax(new.prior_logits, 1, tf.int32), total

        start = (0, state, tf.zeros(batch, tf.int32), tf.zeros(batch))
        return tf.while_loop(lambda i, *_: i < simulations, step, start)[2:]

    def act(seed, state, logits, value):
        if rule == "none":
            return chain(state)
        run, model = search.gumbel if rule == "gumbel" else search.puct, model_step
        if rule == "chance":
            model = search.StochasticModel(afterstate, model_step, protocol.OUTCOMES)
        result = run(
            search.Root(state, logits, value), model, num_simulations=simulations, seed=seed
        )
        return result.action, result.action_weights

    seed = np.zeros(2, np.int32)
    if IS_PLAIN:
        function = tf.function(act, jit_compile=True)
        tensors = [tf.constant(x) for x in (seed, *root)]
        return lambda: function(*tensors)[0].numpy()
    compiled = Compiled(act)  # As an agent calls its search: from NumPy arrays to NumPy arrays.
    return lambda: compiled(seed, *root)


def _mlp(batch, actions, hidden):
    weights = [tf.Variable(x) for x in protocol.model_weights(actions, hidden)]

    def model_step(state, action):
        x = tf.concat([state, tf.one_hot(action, actions)], axis=1)
        x = tf.nn.relu(tf.nn.relu(x @ weights[0]) @ weights[1]) @ weights[2]
        state = tf.tanh(x[:, :hidden])
        return search.Step(state, x[:, -2], protocol.DISCOUNT, x[:, hidden:-2], x[:, -1])

    return model_step, protocol.roots(batch, actions, hidden)


def _preset_model(preset, batch):
    settings, inputs, _ = new_run(read_config(preset))
    spec = inputs.spec
    rng = np.random.default_rng(0)
    networks = registry.make_agent(settings.agent, spec).make_model(rng)
    for weight in networks.weights:  # Heads start at zero, which would make every tree alike.
        if not np.any(weight):
            weight.assign(rng.normal(0, 0.1, weight.shape))

    state = rng.normal(size=(batch, *spec.grid, settings.agent.hidden_size)).astype(np.float32)
    return networks.recurrent_inference, [state, *protocol.roots(batch, spec.num_actions, 1)[1:]]


if __name__ == "__main__":
    protocol.serve(prepare)
