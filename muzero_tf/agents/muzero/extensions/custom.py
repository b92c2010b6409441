"""Fits the layers and the loss of a user's subclass into MuZero, and names what does not fit."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

from muzero_tf.agents.muzero.config import PaperConfig
from muzero_tf.agents.muzero.extensions.deferred import (
    Extension,
    Layer,
    LearnedModel,
    base,
    keras,
    layer,
    mixed,
    tf,
)
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.errors import UserError

_REPLACEABLE = ("representation", "dynamics", "prediction")


class Sizes(NamedTuple):
    """The widths that a network must fit.

    Attributes:
        action: of an action as the dynamics gets it: one-hot, or quantities from -1 to 1.
        policy: of the policy's logits.
        value: of the value's logits.
    """

    action: int
    policy: int
    value: int


class Unroll(NamedTuple):
    """The model, unrolled for K steps from each of B positions.

    Attributes:
        states: `[B, K + 1, ...]` hidden states, the root's first.
        actions: `[B, K, sizes.action]` what led from each to the next.
        real: `[B, K + 1]` 1 where a real step was taken from the state, and else 0.
        policy_logits: `[B, K + 1, sizes.policy]`.
        policy_targets: `[B, K + 1, A]` the search's weights.
        values: `[B, K + 1]` predictions, in reward units.
        value_targets: `[B, K + 1]`.
        rewards: `[B, K]` predictions.
        reward_targets: `[B, K]`.
        terms: by name, MuZero's own `[B]` losses, times their coefficients.
        layers: by name, the layers that `make_layers` added.
    """

    states: tf.Tensor
    actions: tf.Tensor
    real: tf.Tensor
    policy_logits: tf.Tensor
    policy_targets: tf.Tensor
    values: tf.Tensor
    value_targets: tf.Tensor
    rewards: tf.Tensor
    reward_targets: tf.Tensor
    terms: Mapping[str, tf.Tensor]
    layers: Mapping[str, keras.Layer]


@dataclasses.dataclass(frozen=True)
class CustomConfig(PaperConfig):
    """The two methods that a subclass may override."""

    def make_layers(self, sizes: Sizes) -> Mapping[str, keras.Layer]:
        """New layers, by name. They are trained and saved with the others.

        `representation`, `dynamics` and `prediction` take the place of MuZero's own.
        """
        return {}

    def loss(self, unroll: Unroll) -> tuple[tf.Tensor, Mapping[str, tf.Tensor]]:
        """Each position's `[B]` loss and, by tag, tensors whose means to log."""
        return sum(unroll.terms.values()), {}

    @classmethod
    def is_customized(cls) -> bool:
        """Whether either is overridden."""
        return (cls.make_layers, cls.loss) != (CustomConfig.make_layers, CustomConfig.loss)


class CustomRepresentation(Layer):
    """Gives the user's layer the observations as planes, a vector or both."""

    def __init__(self, own: keras.Layer, blueprint: base.Blueprint) -> None:
        super().__init__(name="representation")
        config, spec, _, rng = blueprint
        grid = None if config.network == "mlp" else spec.grid
        self._inputs = functools.partial(base.network_inputs, spec, grid=grid, with_actions=True)
        self.torso = base.CustomTorso(lambda: own, rng, "own", flatten=not config.planar)

    def call(self, frames: base.Tensors, actions: tf.Tensor) -> tf.Tensor:
        """The fields of a `History` to a hidden state."""
        return self.torso(**self._inputs(base.History(frames, actions)))


class CustomDynamics(Layer):
    """Gives the user's layer each action as a vector."""

    def __init__(self, own: keras.Layer, spec: EnvSpec) -> None:
        super().__init__(name="dynamics")
        self.layer, self._encode = own, functools.partial(base.features.action_as_vector, spec)
        self.built = True

    def call(self, state: tf.Tensor, action: tf.Tensor) -> tf.Tensor:
        """A hidden state and `[B, ...]` actions to the next hidden state."""
        following = self.layer(state, self._encode(action))
        if state.shape[0] == 1 and (shape := _shapes(following)) != state.shape.as_list():
            raise UserError(
                f"dynamics must return a state like its input, {state.shape}, not {shape}."
            )
        return following


class CustomModel(LearnedModel):
    """A model with the layers of `make_layers`. Those that replace nothing are in `extras`."""

    def make_networks(
        self, blueprint: base.Blueprint, makers: Mapping[str, base.MakeNetwork]
    ) -> tf.Tensor:
        own_rng = blueprint.rng.spawn(1)[0]  # It leaves the stream of the other layers as it is.
        with base.seeded(own_rng):
            own = _checked_layers(blueprint.config, sizes := Sizes(*blueprint.sizes[:3]))
        self.extras = {name: each for name, each in own.items() if name not in _REPLACEABLE}
        adapters: dict[str, base.MakeNetwork] = {
            "representation": lambda x: layer(CustomRepresentation)(own["representation"], x),
            "dynamics": lambda x: layer(CustomDynamics)(own["dynamics"], x.spec),
            "prediction": lambda _: own["prediction"],
        }
        replaced = {name: make for name, make in adapters.items() if name in own}
        with base.seeded(own_rng):
            state = super().make_networks(blueprint, {**makers, **replaced})
            for each in self.extras.values():
                if not each.built:
                    each(state)
        if (shapes := _shapes(self.prediction(state))) != [[1, sizes.policy], [1, sizes.value]]:
            raise UserError(
                f"prediction must return logits of sizes.policy ({sizes.policy}) and of "
                f"sizes.value ({sizes.value}) entries for each state. For one state, their "
                f"shapes were {shapes}."
            )
        for name, each in own.items():
            base.number_paths(each.weights, name)
        return state


class Custom(Extension):
    """Builds the subclass's layers, and lets its `loss` take the place of the sum of terms."""

    config: CustomConfig

    @staticmethod
    def is_on(config: CustomConfig, spec: EnvSpec) -> bool:
        return config.is_customized()

    def model_type(self) -> type[LearnedModel]:
        return mixed(CustomModel, super().model_type())

    def total_loss(
        self, unrolled: base.Unrolled, terms: dict[str, tf.Tensor]
    ) -> tuple[tf.Tensor, dict[str, tf.Tensor]]:
        model, batch = unrolled.model, unrolled.batch
        actions = tf.unstack(batch.actions, axis=1)
        unroll = Unroll(
            states=tf.stack(unrolled.states, axis=1),
            actions=tf.stack(
                [base.features.action_as_vector(self.spec, a) for a in actions], axis=1
            ),
            real=tf.cast(batch.in_episode, tf.float32),
            policy_logits=unrolled.policy_logits,
            policy_targets=batch.policies,
            values=model.value_support.decode(tf.nn.softmax(unrolled.value_logits)),
            value_targets=batch.values,
            rewards=model.reward_support.decode(tf.nn.softmax(unrolled.outcome["reward"])),
            reward_targets=batch.rewards[:, : len(actions)],
            terms=terms,
            layers=model.extras,
        )
        return _checked_loss(self.config.loss(unroll), batch.actions.shape[0])


def _checked_layers(config: Any, sizes: Sizes) -> dict[str, keras.Layer]:
    own = config.make_layers(sizes)
    if not isinstance(own, Mapping) or not all(
        isinstance(name, str) and isinstance(each, keras.Layer) for name, each in own.items()
    ):
        raise UserError(f"make_layers must return a dict of Keras layers by name, not {own!r}.")
    extras = [name for name in own if name not in _REPLACEABLE]
    if extras and type(config).loss is CustomConfig.loss:
        raise UserError(
            f"make_layers gives {', '.join(extras)}, which nothing uses. Override `loss` to use "
            f"it, or name it one of {', '.join(_REPLACEABLE)}."
        )
    return dict(own)


def _checked_loss(result: Any, size: int) -> tuple[tf.Tensor, dict[str, tf.Tensor]]:
    """The `[B]` loss, and a `[1]` mean by tag."""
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


def _shapes(tensors: Any) -> Any:
    if isinstance(tensors, tuple | list):
        return list(map(_shapes, tensors))
    return tensors.shape.as_list() if tf.is_tensor(tensors) else type(tensors).__name__
