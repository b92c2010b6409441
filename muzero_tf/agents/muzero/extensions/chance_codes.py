"""Stochastic MuZero (Antonoglou et al., 2022): a model with a few learned outcomes for each step.

A state and an action give an afterstate, with a distribution sigma over C one-hot codes. The
afterstate and a code give the next state, the reward and the signed discount. In training, an
encoder picks the code from what really followed, and sigma learns to predict its pick.

This file has what every such model shares. `chance_for_values.py` adds codes to the paper's model,
and `chance_for_afterstates.py` to that with afterstates.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable
from typing import Any, NamedTuple

from muzero_tf.agents.muzero.config import PaperConfig
from muzero_tf.agents.muzero.extensions import batches
from muzero_tf.agents.muzero.extensions.deferred import Extension, Layer, LearnedModel, base, tf
from muzero_tf.config.options import option
from muzero_tf.envs.spec import EnvSpec

HIDDEN_UNITS = 64
_FIRST_SHARPNESS = 3.0  # Codes start as a random hash of the evidence, which the model can exploit.


@dataclasses.dataclass(frozen=True)
class ChanceCodesConfig(PaperConfig):
    """How many outcomes the model can tell apart."""

    chance_codes: int = option(
        0,
        "The number of learned chance outcomes of a step. 0 makes the model deterministic.",
        at_least=0,
        at_most=256,
        fixed=True,
    )


class ChanceEncoder(Layer):
    """e(o): which code explains what followed a step. Only training uses it."""

    def __init__(self, blueprint: Any) -> None:
        super().__init__(name="chance_encoder")
        self.hidden = base.layers.linear(HIDDEN_UNITS, 1, blueprint.rng, "hidden")
        self.logits = base.layers.linear(blueprint.config.chance_codes, 1, blueprint.rng, "logits")

    def call(self, evidence: tf.Tensor) -> tf.Tensor:
        """`[N, features]` to `[N, C]` logits."""
        hidden = tf.nn.relu(base.layers.normalize(self.hidden(evidence)))
        return _FIRST_SHARPNESS * tf.cast(self.logits(hidden), tf.float32)


def draw_codes(logits: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
    """One-hot draws, which pass their gradient straight through to the probabilities."""
    uniform = base.hashing.uniform(logits.shape, seed)
    drawn = tf.one_hot(tf.argmax(logits - tf.math.log(-tf.math.log(uniform)), -1), logits.shape[-1])
    probabilities = tf.nn.softmax(logits)
    return drawn + probabilities - tf.stop_gradient(probabilities)


def code_loss(encoded: tf.Tensor, predicted: tf.Tensor, price: float) -> tf.Tensor:
    """From the `[..., C]` logits of the encoder and of sigma, `[...]` losses.

    sigma learns the encoder's likeliest code. The encoder pays `price` for each nat by which it
    departs from a fixed prior, which favours code 0. So a step that is certain comes to use that
    code alone. A prior that was learned would starve the other codes before they were of use.
    """
    count = encoded.shape[-1]
    prior = base.Categorical(tf.one_hot(0, count) * math.log(max(count / 3, 2)))
    likeliest = tf.one_hot(tf.argmax(encoded, -1), count)
    surprise = -tf.reduce_sum(likeliest * tf.nn.log_softmax(predicted), axis=-1)
    return surprise + price * base.Categorical(encoded).kl(prior)


def codes_in_use(predicted: tf.Tensor, taken: tf.Tensor) -> dict[str, tf.Tensor]:
    """The perplexity of sigma, on the step that a tenth of the steps taken exceed."""
    counts = tf.reshape(tf.where(taken, tf.exp(base.Categorical(predicted).entropy()), 1.0), [-1])
    in_use = tf.math.top_k(counts, max(counts.shape[0] // 10, 1)).values[-1:]
    return {"chance/codes_in_use": in_use, "chance/share_in_use": in_use / predicted.shape[-1]}


class ChanceModel(LearnedModel):
    """A model whose step has two halves, which a subclass defines."""

    num_codes: int

    def afterstate_inference(self, state: Any, action: tf.Tensor) -> base.search.Afterstate:
        """as_k = phi(s_k, a_k), then sigma_k, Q_k = psi(as_k)."""
        raise NotImplementedError

    def chance_inference(self, afterstate: Any, code: tf.Tensor) -> base.search.Step:
        """r_k+1, s_k+1 = g(as_k, c_k+1), then p_k+1, v_k+1 = f(s_k+1)."""
        raise NotImplementedError

    def recurrent_inference(self, state: Any, action: tf.Tensor) -> base.search.Step:
        """The step with the likeliest outcome."""
        afterstate = self.afterstate_inference(state, action)
        code = tf.argmax(afterstate.chance_logits, 1, tf.int32)
        return self.chance_inference(afterstate.state, code)


class _InTwoHalves(NamedTuple):
    """A `Model` whose step is the kind that gives a search chance nodes."""

    initial_inference: Callable[[base.History], base.Root]
    recurrent_inference: base.search.StochasticModel


class ChanceCodes(Extension):
    """Gives every search chance nodes, Reanalyse's included."""

    config: Any

    @staticmethod
    def is_on(config: ChanceCodesConfig, spec: EnvSpec) -> bool:
        return config.chance_codes > 0

    def plan(self, model: Any, *arguments: Any) -> tuple[base.Result, dict[str, tf.Tensor]]:
        halves = model.afterstate_inference, model.chance_inference, self.config.chance_codes
        stochastic: Any = _InTwoHalves(
            model.initial_inference, base.search.StochasticModel(*halves)
        )
        return super().plan(stochastic, *arguments)

    def read_batch(self, window: base.Window) -> base.Batch:
        return batches.with_seeds(super().read_batch(window), window.rng)
