"""Stochastic MuZero (Antonoglou et al., 2022): a model with a few learned outcomes for each step.

The paper's dynamics become phi, which gives an afterstate, with a distribution sigma over C one-hot
codes. The afterstate and a code give the next state. In training, an encoder picks the code from
what really followed, and every loss on the next state reaches it through that code.
"""

import dataclasses
import math

import keras
import tensorflow as tf

from muzero_tf import search, seeding
from muzero_tf.agents.muzero import loss
from muzero_tf.agents.muzero.model import Architecture, LearnedModel, SearchStep
from muzero_tf.agents.muzero.networks import Blueprint
from muzero_tf.agents.muzero.targets import Batch
from muzero_tf.core.acting.history import Tensors
from muzero_tf.envs import features
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.networks import layers
from muzero_tf.networks.distributions import Categorical
from muzero_tf.ops import hashing

_ENCODER_UNITS, _CODE_PLANES = 64, 4
_FIRST_SHARPNESS = 3.0  # Codes start as a random hash of the evidence, which the model can exploit.
_PRICE = 0.01  # Of a nat, in the unit of the other losses.


class ChanceEncoder(keras.Layer):
    """e(o): which code explains what followed a step. Only training uses it."""

    def __init__(self, blueprint: Blueprint, codes: int) -> None:
        super().__init__(name="chance_encoder")
        self.hidden = layers.linear(_ENCODER_UNITS, 1, blueprint.rng, "hidden")
        self.logits = layers.linear(codes, 1, blueprint.rng, "logits")

    def call(self, evidence: tf.Tensor) -> tf.Tensor:
        """`[N, features]` to `[N, C]` logits."""
        hidden = tf.nn.relu(layers.normalize(self.hidden(evidence)))
        return _FIRST_SHARPNESS * tf.cast(self.logits(hidden), tf.float32)


class ChanceDynamics(keras.Layer):
    """s_k+1 = g(as_k, c_k+1), on states of this `shape`."""

    def __init__(self, blueprint: Blueprint, codes: int, shape: tuple[int, ...]) -> None:
        super().__init__(name="chance_dynamics")
        self._rng, self._planes_shape = blueprint.rng, (codes, *shape[:-1], _CODE_PLANES)
        self._planar = blueprint.config.planar
        self.block = layers.ResidualBlock(shape[-1], 1, blueprint.rng, "block")
        self.code_context = layers.linear(shape[-1], 1, blueprint.rng, "code_context")

    def build(self, afterstate_shape: tuple[int, ...]) -> None:
        """As an action does, each code owns a few planes on a grid."""
        if self._planar:
            first = keras.initializers.RandomNormal(0, 0.5, seeding.draw_seed(self._rng))
            self.code_planes = self.add_weight(self._planes_shape, first, name="code_planes")

    def call(self, afterstate: tf.Tensor, code: tf.Tensor) -> tf.Tensor:
        """An afterstate and `[B, C]` one-hot codes to the next hidden state."""
        if self._planar:
            code = tf.tensordot(code, tf.cast(self.code_planes, code.dtype), 1)
        return self.block(afterstate, self.code_context(4 * code))


class AfterstatePrediction(keras.Layer):
    """sigma_k, Q_k = psi(as_k). Q is given by outcome, so that a search need not try them all."""

    def __init__(self, blueprint: Blueprint, codes: int) -> None:
        super().__init__(name="afterstate_prediction")
        config, _, sizes, rng = blueprint
        self.neck = layers.Neck(config.head_size, config.planar, rng, "neck")
        self.chance = layers.output(codes, "chance")
        self.value = layers.output(sizes.value, "value")
        self.by_outcome = layers.output(codes * sizes.value, "by_outcome")

    def call(self, afterstate: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Logits: sigma's `[B, C]`, and Q's `[B, C, bins]`."""
        hidden = self.neck(afterstate)
        by_outcome = tf.reshape(self.by_outcome(hidden), [-1, self.chance.units, self.value.units])
        return self.chance(hidden), self.value(hidden)[:, None] + by_outcome


class ChanceModel(LearnedModel):
    """h and f as in MuZero, with phi, psi, g and the encoder. Its search has chance nodes."""

    def __init__(self, blueprint: Blueprint, architecture: Architecture, codes: int) -> None:
        super().__init__(blueprint, architecture)
        self._codes, spec, state = codes, blueprint.spec, tf.zeros((1, *self.state_shape))
        self.afterstate_prediction = AfterstatePrediction(blueprint, codes)
        self.chance_dynamics = ChanceDynamics(blueprint, codes, self.state_shape)
        self.chance_encoder = ChanceEncoder(blueprint, codes)
        self.chance_dynamics(state, self.afterstate_prediction(state)[0])
        frames = tuple(tf.zeros((1, 2, *leaf.shape), leaf.dtype) for leaf in spec.leaves)
        self.chance_encoder(_evidence(spec, frames, tf.zeros((1, 1)), tf.zeros((1, 1))))

    def search_step(self) -> SearchStep:
        return search.StochasticModel(self.afterstate_inference, self.chance_inference, self._codes)

    def afterstate_inference(self, state: tf.Tensor, action: tf.Tensor) -> search.Afterstate:
        """as_k = phi(s_k, a_k), then sigma_k, Q_k = psi(as_k)."""
        afterstate = self.dynamics(state, action)
        chance_logits, q_logits = self.afterstate_logits(afterstate)
        q = self.value_support.decode(tf.nn.softmax(q_logits))
        return search.Afterstate(afterstate, chance_logits, q)

    def chance_inference(self, afterstate: tf.Tensor, code: tf.Tensor) -> search.Step:
        """r_k+1, s_k+1 = g(as_k, c_k+1), then p_k+1, v_k+1 = f(s_k+1)."""
        return self.step_to(self.chance_dynamics(afterstate, tf.one_hot(code, self._codes)))

    def recurrent_inference(self, state: tf.Tensor, action: tf.Tensor) -> search.Step:
        """The step with the likeliest outcome."""
        afterstate, chance_logits, _ = self.afterstate_inference(state, action)
        return self.chance_inference(afterstate, tf.argmax(chance_logits, 1, tf.int32))

    def action_value(self, state: tf.Tensor, action: tf.Tensor) -> tf.Tensor:
        """Q over all outcomes."""
        _, chance_logits, q = self.afterstate_inference(state, action)
        return tf.reduce_sum(tf.nn.softmax(chance_logits) * q, axis=1)

    def afterstate_logits(self, afterstate: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """sigma's and Q's."""
        chance_logits, q_logits = self.afterstate_prediction(afterstate)
        return chance_logits, q_logits + self.value_support.log_prior


@dataclasses.dataclass(frozen=True)
class ChanceUnrolled(loss.Unrolled):
    """What chance adds to an unroll."""

    encoder_logits: tf.Tensor  # `[B, K, C]`
    codes: tf.Tensor  # `[B, K, C]` one-hot draws from those.
    chance_logits: tf.Tensor  # `[B, K, C]` of sigma.
    q_logits: tf.Tensor  # `[B, K, C, bins]`

    def logged(self) -> dict[str, tf.Tensor]:
        """The perplexity of sigma, on the step that a tenth of the steps taken exceed."""
        perplexity = tf.exp(Categorical(self.chance_logits).entropy())
        counts = tf.reshape(tf.where(self.batch.in_episode[:, :-1], perplexity, 1.0), [-1])
        in_use = tf.math.top_k(counts, max(counts.shape[0] // 10, 1)).values[-1:]
        return {"chance/codes_in_use": in_use, "chance/share_in_use": in_use / self.codes.shape[2]}


def unroll(spec: EnvSpec, model: ChanceModel, target: LearnedModel, batch: Batch) -> ChanceUnrolled:
    """Unrolls through the encoder's codes."""
    size, steps = batch.actions.shape[:2]
    frames = tuple(x[:, :, -1] for x in model.standardize(batch.observations).frames)
    rewards = batch.rewards[:, :steps] / model.reward_unit()
    encoded = model.chance_encoder(_evidence(spec, frames, rewards, batch.discounts[:, :steps]))
    encoded = tf.reshape(encoded, [size, steps, -1])
    codes, afterstates = draw_codes(encoded, batch.seeds[0] + 2), []

    def g(state: tf.Tensor, action: tf.Tensor) -> tf.Tensor:
        afterstates.append(model.dynamics(state, action))
        return model.chance_dynamics(afterstates[-1], codes[:, len(afterstates) - 1])

    unrolled = loss.unroll(model, target, batch, g)
    logits = model.afterstate_logits(tf.reshape(tf.stack(afterstates, 1), [-1, *model.state_shape]))
    sigma, q = (tf.reshape(x, [size, steps, *x.shape[1:]]) for x in logits)
    return ChanceUnrolled(
        **vars(unrolled), encoder_logits=encoded, codes=codes, chance_logits=sigma, q_logits=q
    )


def q_loss(unrolled: ChanceUnrolled) -> tf.Tensor:
    """The Q of the code that was drawn learns u + gamma z."""
    batch, steps = unrolled.batch, unrolled.codes.shape[1]
    returns = batch.rewards[:, :steps] + batch.discounts[:, :steps] * batch.values[:, 1:]
    logits = tf.reduce_sum(tf.stop_gradient(unrolled.codes)[..., None] * unrolled.q_logits, 2)
    return loss.step_loss(unrolled.model.value_support.encode(returns), logits, batch)


def code_loss(unrolled: ChanceUnrolled) -> tf.Tensor:
    """`code_losses`, over the unroll."""
    losses = code_losses(unrolled.encoder_logits, unrolled.chance_logits, _PRICE)
    masked = tf.where(unrolled.batch.value_mask[:, :-1], losses, 0)
    return loss.sum_over_unroll(loss.from_step_one(masked))


def code_losses(encoded: tf.Tensor, predicted: tf.Tensor, price: float) -> tf.Tensor:
    """From the `[..., C]` logits of the encoder and of sigma, `[...]` losses.

    sigma learns the encoder's likeliest code. The encoder pays `price` for each nat by which it
    departs from a fixed prior, which favours code 0. So a step that is certain comes to use that
    code alone. A prior that was learned would starve the other codes before they were of use.
    """
    count = encoded.shape[-1]
    prior = Categorical(tf.one_hot(0, count) * math.log(max(count / 3, 2)))
    likeliest = tf.one_hot(tf.argmax(encoded, -1), count)
    surprise = -tf.reduce_sum(likeliest * tf.nn.log_softmax(predicted), axis=-1)
    return surprise + price * Categorical(encoded).kl(prior)


def draw_codes(logits: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
    """One-hot draws, which pass their gradient straight through to the probabilities."""
    drawn = Categorical(logits).sample(hashing.uniform(logits.shape, seed))
    probabilities = tf.nn.softmax(logits)
    return tf.one_hot(drawn, logits.shape[-1]) + probabilities - tf.stop_gradient(probabilities)


def _evidence(
    spec: EnvSpec, frames: Tensors, rewards: tf.Tensor, discounts: tf.Tensor
) -> tf.Tensor:
    """`[B K, features]`: the change in `[B, K + 1, ...]` observations, and the step's outcome."""
    vectors = map(features.as_vector, spec.leaves, frames)
    seen = tf.reshape(tf.concat(list(vectors), 1), [*frames[0].shape[:2], -1])
    outcome = tf.stack([tf.asinh(rewards), tf.sign(discounts), tf.abs(tf.sign(discounts))], -1)
    evidence = tf.concat([seen[:, :-1], seen[:, 1:] - seen[:, :-1], outcome], axis=-1)
    return tf.reshape(evidence, [-1, evidence.shape[-1]])
