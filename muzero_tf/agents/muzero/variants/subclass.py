"""Fits the layers and the loss of a user's subclass into MuZero, and names what does not fit."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import keras
import tensorflow as tf

from muzero_tf.agents.muzero.loss import Tensors, Unrolled
from muzero_tf.agents.muzero.model import Architecture, LearnedModel, MakeNetwork
from muzero_tf.agents.muzero.networks import Blueprint
from muzero_tf.agents.muzero.variants.config import MuZeroConfig, Unroll
from muzero_tf.compat.keras_paths import number_paths
from muzero_tf.core.acting.history import History, network_inputs
from muzero_tf.envs import features
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.errors import UserError
from muzero_tf.networks import layers
from muzero_tf.networks.custom_layers import CustomTorso, seeded


class OwnRepresentation(keras.Layer):
    """Gives the user's layer the observations as planes, a vector or both."""

    def __init__(self, own: keras.Layer, blueprint: Blueprint) -> None:
        super().__init__(name="representation")
        (config, spec, _, rng), grid = blueprint, blueprint.grid
        self._inputs = functools.partial(network_inputs, spec, grid=grid, with_actions=True)
        self.torso = CustomTorso(lambda: own, rng, "own", flatten=not config.planar)

    def call(self, frames: tuple[tf.Tensor, ...], actions: tf.Tensor, belief: Any) -> tf.Tensor:
        """The fields of a `History` to a hidden state."""
        return self.torso(**self._inputs(History(frames, actions, belief)))


class OwnDynamics(keras.Layer):
    """Gives the user's layer each action as a vector."""

    def __init__(self, own: keras.Layer, blueprint: Blueprint) -> None:
        super().__init__(name="dynamics")
        self.layer, self._encode = own, functools.partial(features.action_as_vector, blueprint.spec)
        self.built = True

    def call(self, state: tf.Tensor, action: tf.Tensor) -> tf.Tensor:
        """A hidden state and `[B, ...]` actions to the next hidden state."""
        following = self.layer(state, self._encode(action))
        if state.shape[0] == 1 and (shape := _shapes(following)) != state.shape.as_list():
            raise UserError(
                f"dynamics must return a state like its input, {state.shape}, not {shape}."
            )
        return following


def _as_it_is(own: keras.Layer, blueprint: Blueprint) -> keras.Layer:
    return own


_ADAPTERS = {"representation": OwnRepresentation, "dynamics": OwnDynamics, "prediction": _as_it_is}


def with_own_layers(
    config: MuZeroConfig,
    make_model: Callable[[Blueprint, Architecture], LearnedModel],
    blueprint: Blueprint,
    architecture: Architecture,
) -> LearnedModel:
    """A model with the layers of `make_layers`. One that replaces nothing becomes a head."""
    # A stream of their own leaves that of the other layers as it is.
    with layers.precision(config.mixed_precision), seeded(blueprint.rng.spawn(1)[0]):
        own, sizes = _checked_layers(config, blueprint, architecture), blueprint.sizes
        makers: dict[str, MakeNetwork] = {
            name: functools.partial(_ADAPTERS.get(name, _as_it_is), layer)
            for name, layer in own.items()
        }
        replaced: dict[str, Any] = {name: makers.pop(name) for name in _ADAPTERS if name in own}
        heads = {**architecture.heads, **makers}
        model = make_model(blueprint, architecture._replace(heads=heads, **replaced))
    if "prediction" in own:
        shapes = _shapes(model.prediction(tf.zeros((1, *model.state_shape))))
        if shapes != [[1, sizes.policy], [1, sizes.value]]:
            raise UserError(
                f"prediction must return logits of sizes.policy ({sizes.policy}) and of "
                f"sizes.value ({sizes.value}) entries for each state. For one state, their "
                f"shapes were {shapes}."
            )
    for name, layer in own.items():
        number_paths(layer.weights, name)
    return model


def total_loss(
    config: MuZeroConfig, spec: EnvSpec, unrolled: Unrolled, terms: Tensors
) -> tuple[tf.Tensor, Tensors]:
    """What the config's `loss` makes of the terms: the `[B]` loss, and a `[1]` mean by tag."""
    model, batch = unrolled.model, unrolled.batch
    size, steps = batch.actions.shape[:2]
    actions = features.action_as_vector(spec, tf.reshape(batch.actions, [-1, *spec.action_shape]))
    rewards = predicted = batch.rewards[:, :steps]
    if unrolled.reward_logits is not None:
        predicted = model.reward_support.decode(tf.nn.softmax(unrolled.reward_logits))
    result: Any = config.loss(
        Unroll(
            states=tf.stack(unrolled.states, axis=1),
            actions=tf.reshape(actions, [size, steps, actions.shape[1]]),
            real=tf.cast(batch.in_episode, tf.float32),
            policy_logits=unrolled.policy_logits,
            policy_targets=batch.policies,
            values=model.value_support.decode(tf.nn.softmax(unrolled.value_logits)),
            value_targets=batch.values,
            rewards=predicted,
            reward_targets=rewards,
            terms=terms,
            layers=model.heads,
        )
    )
    if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], Mapping)):
        raise UserError("loss must return a pair: each position's loss, and a dict of metrics.")
    total, metrics = result
    if _shapes(total) != [size]:
        raise UserError(
            f"loss must give one number for each of {size} positions, and not a mean over "
            f"them. It gave {_shapes(total) or 'a scalar'}."
        )
    means = {tag: tf.reduce_mean(tf.cast(x, tf.float32))[None] for tag, x in metrics.items()}
    return tf.cast(total, tf.float32), means


def _checked_layers(
    config: MuZeroConfig, blueprint: Blueprint, architecture: Architecture
) -> Mapping[str, keras.Layer]:
    own = config.make_layers(blueprint.sizes)
    if not isinstance(own, Mapping) or not all(
        isinstance(name, str) and isinstance(each, keras.Layer) for name, each in own.items()
    ):
        raise UserError(f"make_layers must return a dict of Keras layers by name, not {own!r}.")
    added = [name for name in own if name not in _ADAPTERS]
    if added and type(config).loss is MuZeroConfig.loss:
        raise UserError(
            f"make_layers gives {', '.join(added)}, which nothing uses. Override `loss` to use "
            f"it, or name it one of {', '.join(_ADAPTERS)}."
        )
    if taken := own.keys() & architecture.heads.keys():
        raise UserError(f"make_layers gives {taken.pop()}, which MuZero has too. Rename it.")
    if "dynamics" in own and config.plans_with_simulator:
        raise UserError("make_layers gives dynamics, and --model=simulator learns none.")
    return own


def _shapes(tensors: Any) -> Any:
    if isinstance(tensors, tuple | list):
        return list(map(_shapes, tensors))
    return tensors.shape.as_list() if tf.is_tensor(tensors) else type(tensors).__name__
