"""Chance codes in the model with afterstates.

Its transition predicts the mean of a step's outcomes, and a code says how one outcome departs from
that mean. No gradient flows back from the codes, so Q learns just as it would without them.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from muzero_tf.agents.muzero.extensions import chance_codes
from muzero_tf.agents.muzero.extensions.afterstate_model import Node, Prediction
from muzero_tf.agents.muzero.extensions.afterstates import Afterstates
from muzero_tf.agents.muzero.extensions.chance_codes import ChanceEncoder, ChanceModel
from muzero_tf.agents.muzero.extensions.deferred import (
    Layer,
    LearnedModel,
    base,
    layer,
    mixed,
    tf,
)
from muzero_tf.envs.spec import EnvSpec

_PRICE = 0.05  # Of a nat, in the unit of the other losses.


class ChancePrior(Layer):
    """sigma."""

    def __init__(self, blueprint: Any) -> None:
        super().__init__(name="chance_prior")
        self.hidden = base.layers.linear(chance_codes.HIDDEN_UNITS, 1, blueprint.rng, "hidden")
        self.logits = base.layers.output(blueprint.config.chance_codes, "logits")

    def call(self, afterstate: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """`[B, units]` features for `Departure`, and `[B, C]` logits."""
        features = base.layers.normalize(self.hidden(tf.stop_gradient(afterstate)))
        return features, self.logits(tf.nn.relu(features))


class Departure(Layer):
    """What a code adds to the transition's outputs."""

    def __init__(self, blueprint: base.Blueprint, state_size: int) -> None:
        super().__init__(name="departure")
        self.from_code = base.layers.linear(
            chance_codes.HIDDEN_UNITS, 1, blueprint.rng, "from_code"
        )
        self.change = base.layers.output(state_size + 2, "change")

    def call(self, features: tf.Tensor, code: tf.Tensor, mean: Prediction) -> Prediction:
        """The prediction for `[B, C]` one-hot codes."""
        change = self.change(tf.nn.relu(features + self.from_code(8 * code)))
        state, reward, ends = (tf.stop_gradient(tf.cast(x, tf.float32)) for x in mean)
        return Prediction(state + change[:, 2:], reward + change[:, 0], ends + change[:, 1])


class AfterstateChanceModel(ChanceModel):
    """The afterstate model, with the departures and their encoder."""

    def make_networks(self, blueprint: Any, makers: Mapping[str, base.MakeNetwork]) -> tf.Tensor:
        state = super().make_networks(blueprint, makers)
        self.num_codes = blueprint.config.chance_codes
        self.chance_prior = layer(ChancePrior)(blueprint)
        self.departure = layer(Departure)(blueprint, state.shape[1])
        self.chance_encoder = layer(ChanceEncoder)(blueprint)
        self.chance_encoder(tf.zeros((1, state.shape[1] + 2)))
        return state

    def afterstate_inference(self, node: Node, action: tf.Tensor) -> base.search.Afterstate:
        """Its value is Q(s, a), as far as that is trusted."""
        q, afterstate = self.q_value(node.state, action)
        features, logits = self.chance_prior(afterstate)
        state = node, q, features, self.transition(node.state, afterstate)
        return base.search.Afterstate(state, logits, node.worth(q))

    def chance_inference(self, afterstate: Any, code: tf.Tensor) -> base.search.Step:
        node, q, features, mean = afterstate
        return self.step(node, q, self.departure(features, tf.one_hot(code, self.num_codes), mean))


class ChanceForAfterstates(Afterstates):
    """Unrolls through the encoder's codes, and adds their loss."""

    config: Any

    @staticmethod
    def is_on(config: Any, spec: EnvSpec) -> bool:
        return config.chance_codes > 0 and config.afterstates

    def model_type(self) -> type[LearnedModel]:
        return mixed(AfterstateChanceModel, super().model_type())

    def next_state(
        self, model: Any, batch: base.Batch, k: int, afterstate: tf.Tensor, mean: Prediction
    ) -> tuple[tf.Tensor, dict[str, tf.Tensor]]:
        """The encoder reads how the real step departed from the mean."""
        state, ended = model.as_state(mean.state), batch.discounts[:, k, None] == 0
        reward = tf.asinh(batch.rewards[:, k] / model.reward_scale())
        evidence = [
            tf.where(ended, 0.0, tf.cast(batch.extras["next_states"][:, k] - state, tf.float32)),
            4 * tf.tanh(reward - mean.reward)[:, None],
            4 * (tf.cast(ended, tf.float32) - tf.sigmoid(mean.ends)[:, None]),
        ]
        encoded = model.chance_encoder(tf.stop_gradient(tf.concat(evidence, axis=1)))
        code = chance_codes.draw_codes(encoded, batch.extras["seeds"][0] + 2 + k)
        features, predicted = model.chance_prior(afterstate)
        outcome = model.departure(features, code, mean)
        losses = self.model_losses(model, batch, k, outcome)
        loss = sum(x.weight * x.loss for x in losses.values())
        loss += chance_codes.code_loss(encoded, predicted, _PRICE)
        state += tf.stop_gradient(model.as_state(outcome.state) - state)
        return state, {"chance_loss": loss, "chance_logits": predicted}

    def loss_terms(self, unrolled: Any, target: Any) -> dict[str, base.Term]:
        losses = tf.where(unrolled.taken, unrolled.extras["chance_loss"], 0.0)
        return super().loss_terms(unrolled, target) | {
            "chance": base.Term(tf.reduce_mean(losses, 1))
        }

    def total_loss(
        self, unrolled: Any, terms: dict[str, tf.Tensor]
    ) -> tuple[tf.Tensor, dict[str, tf.Tensor]]:
        total, logged = super().total_loss(unrolled, terms)
        predicted = unrolled.extras["chance_logits"]
        return total, logged | chance_codes.codes_in_use(predicted, unrolled.taken)
