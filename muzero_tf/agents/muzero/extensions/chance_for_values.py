"""Chance codes in the paper's model, which has a value head. Games for two use it.

The paper's dynamics become phi, and so give the afterstate. Every loss on the next state reaches
the encoder through the code.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from muzero_tf import seeding
from muzero_tf.agents.muzero.extensions import batches, chance_codes
from muzero_tf.agents.muzero.extensions.chance_codes import ChanceEncoder, ChanceModel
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

_PRICE = 0.01  # Of a nat, in the unit of the other losses.


class ChanceDynamics(Layer):
    """s_k+1 = g(as_k, c_k+1)."""

    _CODE_PLANES = 4

    def __init__(self, blueprint: Any) -> None:
        super().__init__(name="chance_dynamics")
        self._config, self._rng = config, rng = blueprint.config, blueprint.rng
        self.block = base.layers.ResidualBlock(config.hidden_size, 1, rng, "block")
        self.code_context = base.layers.linear(config.hidden_size, 1, rng, "code_context")

    def build(self, afterstate_shape: tuple[int, ...]) -> None:
        """As an action does, each code owns a few planes on a grid."""
        if self._config.planar:
            self.code_planes = self.add_weight(
                shape=(self._config.chance_codes, *afterstate_shape[1:3], self._CODE_PLANES),
                initializer=keras.initializers.RandomNormal(0, 0.5, seeding.draw_seed(self._rng)),
                name="code_planes",
            )

    def call(self, afterstate: tf.Tensor, code: tf.Tensor) -> tf.Tensor:
        """An afterstate and `[B, C]` one-hot codes to the next hidden state."""
        if self._config.planar:
            code = tf.tensordot(code, tf.cast(self.code_planes, code.dtype), 1)
        return self.block(afterstate, self.code_context(4 * code))


class AfterstatePrediction(Layer):
    """sigma_k, Q_k = psi(as_k). Q is given by outcome, so that a search need not try them all."""

    def __init__(self, blueprint: Any) -> None:
        super().__init__(name="afterstate_prediction")
        config, _, sizes, rng = blueprint
        self.neck = base.layers.Neck(config.head_size, config.planar, rng, "neck")
        self.chance = base.layers.output(config.chance_codes, "chance")
        self.value = base.layers.output(sizes.value, "value")
        self.by_outcome = base.layers.output(config.chance_codes * sizes.value, "by_outcome")

    def call(self, afterstate: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Logits: sigma's `[B, C]`, and Q's `[B, C, bins]`."""
        hidden = self.neck(afterstate)
        by_outcome = tf.reshape(self.by_outcome(hidden), [-1, self.chance.units, self.value.units])
        return self.chance(hidden), self.value(hidden)[:, None] + by_outcome


class ValueChanceModel(ChanceModel):
    """h and f as in the paper, with phi, psi, g and the encoder."""

    def make_networks(self, blueprint: Any, makers: Mapping[str, base.MakeNetwork]) -> tf.Tensor:
        state = super().make_networks(blueprint, makers)
        spec, self.num_codes = blueprint.spec, blueprint.config.chance_codes
        self.afterstate_prediction = layer(AfterstatePrediction)(blueprint)
        self.chance_dynamics = layer(ChanceDynamics)(blueprint)
        self.chance_encoder = layer(ChanceEncoder)(blueprint)
        self.chance_dynamics(state, self.afterstate_prediction(state)[0])
        frames = tuple(tf.zeros((1, 2, *leaf.shape), leaf.dtype) for leaf in spec.leaves)
        self.chance_encoder(_evidence(spec, frames, tf.zeros((1, 1)), tf.zeros((1, 1))))
        return state

    def afterstate_inference(self, state: tf.Tensor, action: tf.Tensor) -> base.search.Afterstate:
        afterstate = self.dynamics(state, action)
        chance_logits, q_logits = self.afterstate_logits(afterstate)
        q = self.value_support.decode(tf.nn.softmax(q_logits))
        return base.search.Afterstate(afterstate, chance_logits, q)

    def chance_inference(self, afterstate: tf.Tensor, code: tf.Tensor) -> base.search.Step:
        return self.step_to(self.chance_dynamics(afterstate, tf.one_hot(code, self.num_codes)))

    def afterstate_logits(self, afterstate: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """psi's, with the prior that a geometric support adds to a value's logits."""
        chance_logits, q_logits = self.afterstate_prediction(afterstate)
        return chance_logits, q_logits + getattr(self.value_support, "log_prior", 0.0)


class Chances(NamedTuple):
    """What chance adds to an unroll of K steps. Each field is `[B, K, ...]`."""

    encoded: tf.Tensor  # `[C]` logits of the encoder.
    codes: tf.Tensor  # `[C]` one-hot draws from it.
    predicted: tf.Tensor  # `[C]` logits of sigma.
    q_logits: tf.Tensor  # `[C, bins]`


class ChanceForValues(Extension):
    """Unrolls through the encoder's codes, and adds the losses of sigma and of Q."""

    config: Any

    @staticmethod
    def is_on(config: Any, spec: EnvSpec) -> bool:
        return config.chance_codes > 0 and not config.afterstates

    def model_type(self) -> type[LearnedModel]:
        return mixed(ValueChanceModel, super().model_type())

    def read_batch(self, window: base.Window) -> base.Batch:
        return batches.with_observations(super().read_batch(window), window, self.config.history)

    def action_values(self, model: Any, state: tf.Tensor, action: tf.Tensor) -> tf.Tensor:
        """Q over all outcomes, for `--bootstrap_actions`."""
        _, chance_logits, q = model.afterstate_inference(state, action)
        return tf.reduce_sum(tf.nn.softmax(chance_logits) * q, axis=1)

    def unroll(self, model: Any, batch: base.Batch) -> base.Unrolled:
        size, steps = batch.actions.shape[:2]
        frames = tuple(x[:, :, -1] for x in model.preprocess(batch.extras["observations"]).frames)
        rewards = batch.rewards[:, :steps] / model.reward_scale()
        encoded = model.chance_encoder(
            _evidence(self.spec, frames, rewards, batch.discounts[:, :steps])
        )
        encoded = tf.reshape(encoded, [size, steps, -1])
        codes, afterstates = chance_codes.draw_codes(encoded, batch.extras["seeds"][0] + 2), []

        def dynamics(state: tf.Tensor, action: tf.Tensor) -> tf.Tensor:
            afterstates.append(model.dynamics(state, action))
            return model.chance_dynamics(afterstates[-1], codes[:, len(afterstates) - 1])

        root = self.encode(model, batch.history, batch, view=1)
        unrolled = base.loss.unroll(model, root, batch, dynamics)
        merged = tf.reshape(tf.stack(afterstates, 1), [-1, *root.shape[1:]])
        heads = (
            tf.reshape(x, [size, steps, *x.shape[1:]]) for x in model.afterstate_logits(merged)
        )
        extras = batch.extras | {"chances": Chances(encoded, codes, *heads)}
        return unrolled._replace(batch=batch._replace(extras=extras))

    def loss_terms(self, unrolled: base.Unrolled, target: LearnedModel) -> dict[str, base.Term]:
        model, batch = unrolled[:2]
        chances, steps = batch.extras["chances"], batch.actions.shape[1]
        mask = batch.value_mask[:, :steps]
        returns = batch.rewards[:, :steps] + batch.discounts[:, :steps] * batch.values[:, 1:]
        q_logits = tf.reduce_sum(tf.stop_gradient(chances.codes)[..., None] * chances.q_logits, 2)
        z = model.value_support.encode(returns)
        l_q = base.loss.cross_entropy(z, tf.nn.log_softmax(q_logits), mask)
        l_c = tf.where(mask, chance_codes.code_loss(chances.encoded, chances.predicted, _PRICE), 0)

        def term(losses: tf.Tensor, weight: float = 1.0) -> base.Term:
            return base.Term(base.loss.sum_over_unroll(base.loss.from_step_one(losses)), weight)

        terms = {"afterstate_value": term(l_q, self.config.value_loss_weight), "chance": term(l_c)}
        return super().loss_terms(unrolled, target) | terms

    def total_loss(
        self, unrolled: base.Unrolled, terms: dict[str, tf.Tensor]
    ) -> tuple[tf.Tensor, dict[str, tf.Tensor]]:
        (total, logged), batch = super().total_loss(unrolled, terms), unrolled.batch
        predicted, taken = batch.extras["chances"].predicted, batch.in_episode[:, :-1]
        return total, logged | chance_codes.codes_in_use(predicted, taken)


def _evidence(
    spec: EnvSpec, frames: base.Tensors, rewards: tf.Tensor, discounts: tf.Tensor
) -> tf.Tensor:
    """`[B K, features]`: the change in `[B, K + 1, ...]` observations, and the step's outcome."""
    vectors = map(base.features.as_vector, spec.leaves, frames)
    seen = tf.reshape(tf.concat(list(vectors), 1), [*frames[0].shape[:2], -1])
    outcome = tf.stack([tf.asinh(rewards), tf.sign(discounts), tf.abs(tf.sign(discounts))], -1)
    evidence = tf.concat([seen[:, :-1], seen[:, 1:] - seen[:, :-1], outcome], axis=-1)
    return tf.reshape(evidence, [-1, evidence.shape[-1]])
