"""How the agent of `afterstates.py` turns a search into a move, and how it explores."""

from __future__ import annotations

from typing import Any

import numpy as np

from muzero_tf.agents.muzero.extensions.deferred import Extension, base, tf

_BOLDNESS = (1.0, 0.125, 0.5, 4.0)  # Multiples of the temperature, for the rows in turn.
_HELD_STEPS = 24
_HEAD_START = 0.3  # As a share of the usual error of Q.


class AfterstateActing(Extension):
    """Chooses by the search's Q, in the unit of the Q heads' outputs."""

    def plan(
        self, model: Any, history: base.History, legal: tf.Tensor, settings: base.SearchSettings
    ) -> tuple[base.Result, dict[str, tf.Tensor]]:
        """An actor draws its move from softmax(Q / temperature), over the actions searched.

        The search's own draw would stretch the least difference in Q to a firm choice. This one
        is uniform until some reward tells the actions apart.

        Continuous candidates lie so close that the highest Q is mostly the largest error. So the
        policy's own move, which is the first, stands unless another is clearly better.
        """
        result, stored = super().plan(model, history, legal, settings)
        outputs = base.portable.asinh(result.q_values / model.value_scale())
        outputs = tf.where(result.visit_counts > 0, outputs, -np.inf)
        if self._is_continuous:
            # Only every fourth actor heeds the search: Q needs the spread of the plain draws.
            plain = (settings.explore > 0) & (tf.range(tf.shape(outputs)[0]) % len(_BOLDNESS) != 1)
            lead = tf.where(plain, 1e3, _HEAD_START * model.error_size.read())
            outputs += lead[:, None] * tf.one_hot(0, outputs.shape[1])
        elif tf.is_tensor(settings.temperature) or settings.temperature:
            noise = self._noise(model, outputs, settings)
            outputs += settings.temperature * model.temperature.read() * noise
        action = tf.argmax(outputs, 1, tf.int32)
        if self.spec.action_vector:
            action = tf.gather(stored["candidates"], action, batch_dims=1)
        if not self._is_continuous:
            action = tf.where(settings.explore > 0, action, result.action)
        return result._replace(action=action), stored

    def sampling_logits(self, model: Any, result: base.Result) -> tf.Tensor:
        """`[B, A]` Q / temperature of the Discrete actions that were searched."""
        outputs = (
            base.portable.asinh(result.q_values / model.value_scale()) / model.temperature.read()
        )
        return tf.where(result.visit_counts > 0, outputs, base.IMPOSSIBLE)

    @property
    def _is_continuous(self) -> bool:
        return self.spec.action_dtype == "float32"

    def _noise(self, model: Any, outputs: tf.Tensor, settings: base.SearchSettings) -> tf.Tensor:
        """Gumbel noise, on a scale that differs by row, so that replay has errors and clean play.

        Every fourth row keeps its noise for a while. Dithering seldom gets far from the start, and
        repeating an action does (Dabney et al., 2021).
        """
        kind = tf.range(tf.shape(outputs)[0])[:, None] % len(_BOLDNESS)
        gumbel, boldness = gumbel_noise(outputs, settings.seed + 2), tf.gather(_BOLDNESS, kind)
        period = settings.env_steps // (_HELD_STEPS * self.config.num_envs)
        seed = tf.stack([tf.cast(model.noise_seed, tf.int32), tf.cast(period, tf.int32)])
        return boldness * tf.where(kind == len(_BOLDNESS) - 1, gumbel_noise(outputs, seed), gumbel)


def gumbel_noise(like: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
    """Samples of Gumbel(0), in the shape of `like`."""
    return base.hashing.gumbel(tf.shape(like), seed)
