"""Rolls the policy forward through the world model, with variations, and picks the best line.

A line is a first choice of categories, and offsets to the policy's own quantities at each step. The
critic values where it ends, as in LOOP (Sikchi et al., 2021). For categories alone this is rollout
(Bertsekas, 2020), and for quantities it is the cross-entropy method with a fixed spread.

Every variation and every stroke of luck comes from a table that is made once. So a plan is a
function of the weights and the history alone, and an exported graph needs no random numbers.
"""

import math
import statistics
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from muzero_tf.agents.lookahead.actor import Choices
from muzero_tf.agents.lookahead.config import LookaheadConfig
from muzero_tf.agents.lookahead.layers import repeated
from muzero_tf.agents.lookahead.networks import Networks
from muzero_tf.agents.lookahead.world_model import Luck
from muzero_tf.core.acting.history import Tensors, recall, remember

_ROUNDS = 2  # The second varies the best of the first.
_SPREADS = 0.03, 0.3  # The least and the most that a line's quantities stray, of a range of 1.
_PERSISTENCE = 0.5  # The correlation of an offset with the one a step before.
_LEAST_ODDS = 0.3  # On logs alone, against the likeliest choice (Fujimoto et al., 2019).
_RULED_OUT = -1e30  # As a gain.
_ELITE_SHARE = 8  # The best of every so many lines are averaged.


class Lines(NamedTuple):
    """What a plan found in each of B states. Line 0 is the policy's own.

    Attributes:
        action: `[B, ...]` the move to make.
        value: `[B]` its line's discounted return.
        first_actions: `[B, L, ...]` how each line begins.
        values: `[B, L]` each line's discounted return.
        usable: `[B, L]` false of a line that begins with an illegal action.
    """

    action: tf.Tensor
    value: tf.Tensor
    first_actions: tf.Tensor
    values: tf.Tensor
    usable: tf.Tensor


class _Imagined(NamedTuple):
    """Where each row has got to. `weight` is the discount so far, times the chance of going on."""

    observation: Tensors
    memory: Tensors
    state: tf.Tensor
    action: tf.Tensor
    total: tf.Tensor
    weight: tf.Tensor


class Planner:
    """Each of M members plays each of L lines K times, with other luck each time.

    Attributes:
        draws: K. It is above 1 where there are fewer actions than lines to try.
    """

    def __init__(self, networks: Networks, config: LookaheadConfig, longest: int) -> None:
        """`longest` is the largest horizon that it will be asked for."""
        self._networks, self._config, head = networks, config, networks.head
        lines, rng = max(config.planned_lines, 1), np.random.default_rng(0)
        self._choices = head.choice_count(lines)
        self._lines = lines if head.quantities else self._choices
        self._members, self.draws = max(config.members, 1), lines // self._lines
        steps = longest + 1
        self._offsets = _offsets(rng, steps, self._lines, head.quantities)
        self._gumbel = np.zeros((), np.float32)  # One entry's choices are simply its likeliest.
        if len(head.sizes) > 1:
            self._gumbel = rng.gumbel(size=head.choice_noise_shape(self._choices)).astype("f")
            self._gumbel[0] = 0
        entries = networks.world_model.entries if networks.world_model else 0
        self._luck = stratified_luck(rng, steps, self._members * self.draws, entries)

    def plan(
        self, observation: Tensors, legal: tf.Tensor, memory: Tensors, horizon: tf.Tensor | int
    ) -> Lines:
        """Looks `horizon` steps ahead. At 0, the critic judges the first actions as they are."""
        networks, head, count = self._networks, self._networks.head, self._lines
        state = networks.encode(recall(observation, memory))
        outputs, root = head.masked(networks.actor(state), legal), (observation, memory, state)
        categories, usable = self._first_choices(outputs)
        if not head.quantities:
            first, values, gains = self._play(root, outputs, categories, None, horizon)
            best = tf.one_hot(tf.argmax(tf.where(usable, gains, _RULED_OUT), 1), count)
            return Lines(
                head.joined(_picked(categories, best), None),
                _mean(values, best),
                first,
                values,
                usable,
            )

        centre = tf.zeros_like(outputs[:, :1, None, None])  # [B, 1, steps, quantities]
        for noise in self._offsets:
            offsets = (centre + noise) * (np.arange(count) > 0).astype("f")[:, None, None]
            first, values, gains = self._play(root, outputs, categories, offsets, horizon)
            gains = tf.where(usable, gains, _RULED_OUT)
            best = tf.one_hot(tf.argmax(gains, 1), count)
            chosen = None if categories is None else _picked(categories, best)
            if chosen is not None:  # Offsets that suit other categories must not be averaged in.
                differences = tf.reduce_sum(tf.abs(categories - chosen[:, None]), axis=2)
                gains = tf.where(differences > 0, _RULED_OUT, gains)
            weights = _elite_weights(gains)
            centre = tf.reduce_sum(weights[:, :, None, None] * offsets, axis=1, keepdims=True)
        amounts = tf.clip_by_value(head.modes(outputs)[1] + centre[:, 0, 0], 0.0, 1.0)
        return Lines(head.joined(chosen, amounts), _mean(values, weights), first, values, usable)

    def _first_choices(self, outputs: tf.Tensor) -> Choices:
        """Those of the L lines, which take the choices in turn."""
        if not self._networks.head.sizes:
            return Choices(None, tf.tile(tf.ones_like(outputs[:, :1]), [1, self._lines]) > 0)
        categories, usable = self._networks.head.choices(outputs, self._gumbel, self._choices)
        if not self._config.max_env_steps:  # Nothing is known of what the logs never tried.
            log_p = self._networks.head.log_probs_of_choices(outputs, categories)
            usable &= log_p >= log_p[:, :1] + math.log(_LEAST_ODDS)
        turns = np.arange(self._lines) % self._choices
        usable = tf.gather(tf.cast(usable, tf.int32), turns, axis=1) > 0
        return Choices(tf.gather(categories, turns, axis=1), usable)

    def _play(
        self,
        root: tuple[Tensors, Tensors, tf.Tensor],
        outputs: tf.Tensor,
        categories: tf.Tensor | None,
        offsets: tf.Tensor | None,
        horizon: tf.Tensor | int,
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Takes `[B, L, ...]` lines. Returns their first actions, their returns and their gains.

        A gain is the mean lead over line 0, less `--doubt` times the members' spread about it.
        """
        networks, head, config = self._networks, self._networks.head, self._config
        (observation, memory, state), amounts = root, None
        if offsets is not None:
            amounts = tf.clip_by_value(head.modes(outputs)[1][:, None] + offsets[:, :, 0], 0.0, 1.0)
        first = head.joined(categories, amounts)
        if networks.world_model is None or (isinstance(horizon, int) and not horizon):
            values = networks.q_values(state, first)
            return first, values, values - values[:, :1]

        def rows(x: tf.Tensor, copies: int = 1) -> tf.Tensor:
            """`[B * L, ...]`, or `[B, ...]` with L copies, to `[M * B * L * K, ...]`."""
            return tf.concat([repeated(x, copies * self.draws)] * self._members, axis=0)

        def step(t: tf.Tensor, at: _Imagined) -> tuple[tf.Tensor, _Imagined]:
            history = recall(at.observation, at.memory)
            outcome = networks.imagine(history, at.action, self._luck_at(t, at.total))
            seen = outcome.observation, remember(history, at.action)
            state = networks.encode(history := recall(*seen))
            choice, amounts = head.modes(
                head.masked(networks.actor(state), networks.imagined_mask(history))
            )
            if offsets is not None:  # The last action is the policy's own, which the critic knows.
                own = tf.reshape(tf.gather(offsets, t + 1, axis=2), [-1, head.quantities])
                amounts += rows(own) * tf.cast(t + 1 < horizon, tf.float32)
                amounts = tf.clip_by_value(amounts, 0.0, 1.0)
            total = at.total + at.weight * outcome.reward
            weight = at.weight * config.discount * outcome.goes_on
            return t + 1, _Imagined(*seen, state, head.joined(choice, amounts), total, weight)

        root = *networks.imaginable(observation, memory), state
        observation, memory, state = tf.nest.map_structure(lambda x: rows(x, self._lines), root)
        action, total = rows(tf.reshape(first, [-1, *first.shape[2:]])), tf.zeros_like(state[:, 0])
        start = tf.constant(0), _Imagined(observation, memory, state, action, total, total + 1)
        _, end = tf.while_loop(lambda t, _: t < horizon, step, start)
        total = end.total + end.weight * networks.q_values(end.state, end.action[:, None])[:, 0]

        returns = tf.reduce_mean(tf.reshape(total, [self._members, -1, self._lines, self.draws]), 3)
        leads = returns - returns[:, :, :1]
        lead = tf.reduce_mean(leads, axis=0)
        spread = tf.sqrt(tf.reduce_mean(tf.square(leads - lead), axis=0))
        return first, tf.reduce_mean(returns, axis=0), lead - config.doubt * spread

    def _luck_at(self, step: tf.Tensor, like: tf.Tensor) -> Luck:
        """For each of the rows that `like` has. All lines get the same."""
        copies = tf.shape(like)[0] // (self._members * self.draws)

        def tiled(table: np.ndarray) -> tf.Tensor:
            own = tf.reshape(tf.gather(table, step), [self._members, 1, -1])
            return tf.reshape(tf.tile(own, [1, copies, 1]), [-1, table.shape[-1]])

        return Luck(*map(tiled, self._luck))


def stratified_luck(rng: np.random.Generator, steps: int, draws: int, entries: int) -> Luck:
    """`[steps, draws, entries]`. Each entry's draws are evenly spaced quantiles, in any order."""
    quantiles = (np.arange(draws) + 0.5) / draws
    normal = np.array([statistics.NormalDist().inv_cdf(x) for x in quantiles])
    order = rng.random((steps, draws, entries)).argsort(axis=1)
    return Luck(np.float32(quantiles[order]), np.float32(normal[order]))


def _offsets(rng: np.random.Generator, steps: int, lines: int, quantities: int) -> np.ndarray:
    """`[rounds, lines, steps, quantities]`, in opposite pairs. The first two lines have none."""
    pairs = max(lines - 1, 0) // 2
    noise = rng.standard_normal((steps, _ROUNDS, pairs, quantities))
    for t in range(1, steps):
        noise[t] = _PERSISTENCE * noise[t - 1] + (1 - _PERSISTENCE**2) ** 0.5 * noise[t]
    noise = np.moveaxis(noise * np.geomspace(*_SPREADS, pairs)[:, None], 0, 2)
    none = np.zeros((_ROUNDS, 2, steps, quantities))
    return np.concatenate([none, noise, -noise], axis=1, dtype=np.float32)[:, :lines]


def _elite_weights(gains: tf.Tensor) -> tf.Tensor:
    """`[B, L]` equal shares for the best lines.

    Weights that followed the gains would magnify rounding, and each runtime would act differently.
    """
    best = tf.math.top_k(gains, max(gains.shape[1] // _ELITE_SHARE, 1)).indices
    is_elite = tf.reduce_sum(tf.one_hot(best, gains.shape[1]), axis=1)
    is_elite *= tf.cast(gains > _RULED_OUT, tf.float32)
    return is_elite / tf.maximum(tf.reduce_sum(is_elite, axis=1, keepdims=True), 1.0)


def _picked(categories: tf.Tensor, one_hot: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(categories * tf.cast(one_hot, tf.int32)[:, :, None], axis=1)


def _mean(values: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(values * weights, axis=1)
