"""Keeps moves within `--limits`: a predictive safety filter (Wabersich and Zeilinger, 2021).

A move stands if the model sees some way to go on from it within the limits: by the policy, or by
holding one action. Otherwise the best move that has such a way takes its place, or else the one
that breaks them least. Every step must keep a margin for its own spread, in every member's view.
"""

import statistics
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from muzero_tf.agents.lookahead.config import LookaheadConfig
from muzero_tf.agents.lookahead.networks import Networks, State, imaginable, repeated
from muzero_tf.agents.lookahead.planner import luck_at, picked
from muzero_tf.core.acting.history import recall
from muzero_tf.core.learning.next_values import Luck, stratified_luck
from muzero_tf.envs import entries
from muzero_tf.envs.limits import HORIZON, MARGIN, UNBOUNDED, Limits, escapes
from muzero_tf.envs.spec import EnvSpec

_MOST_MOVES = 24  # That may take a move's place.
_AS_LITTLE = 1.1  # A breach within this factor of the least counts as no worse.


class Ways(NamedTuple):
    """`[B, F, C]` each, for F first moves and C ways to go on, of which the policy's is first."""

    value: tf.Tensor
    shortfall: tf.Tensor  # How far the margins pass the limits, as shares of the entries' ranges.
    risk: tf.Tensor  # The share of imagined futures that break one.


class Shield:
    """Each member imagines each way `draws` times.

    Attributes:
        escapes: `[C - 1, ...]` the actions that are held.
    """

    def __init__(
        self, networks: Networks, config: LookaheadConfig, spec: EnvSpec, draws: int = 2
    ) -> None:
        self._networks, self._config, self._spec, self._draws = networks, config, spec, draws
        self.escapes, rng = escapes(spec), np.random.default_rng(0)
        self.horizon = max(config.horizon or 0, HORIZON)
        size = networks.world_model.entries
        self._luck = stratified_luck(rng, self.horizon, config.members * draws, size)
        self._declared = (
            entries.declared_bounds(spec.leaves).clip(-UNBOUNDED, UNBOUNDED).astype("f")
        )

    def guard(self, root: State, proposed: tf.Tensor, limits: Limits) -> tf.Tensor:
        """`[B, ...]` the moves to make."""

        def instead() -> tf.Tensor:
            first, usable = self._alternatives(root, proposed)
            ways = self.play(root, first, limits)
            shortfall = tf.where(usable[..., None], ways.shortfall, UNBOUNDED)
            least = tf.reduce_min(shortfall, (1, 2), keepdims=True)
            values = tf.where(shortfall <= _AS_LITTLE * least, ways.value, -UNBOUNDED)
            values = tf.reduce_max(values, axis=2)
            best = tf.where(values[:, 0] > -UNBOUNDED, 0, tf.argmax(values, 1, tf.int32))
            return picked(first, tf.one_hot(best, first.shape[1]))

        shortfalls = tf.reduce_min(self.play(root, proposed[:, None], limits).shortfall, (1, 2))
        return tf.cond(tf.reduce_max(shortfalls) > 0, instead, lambda: tf.identity(proposed))

    def play(self, root: State, first: tf.Tensor, limits: Limits) -> Ways:
        """Takes `[B, F, ...]` first moves."""
        networks, head, config = self._networks, self._networks.head, self._config
        model, moves, ways = networks.world_model, first.shape[1], 1 + len(self.escapes)

        def rows(x: tf.Tensor, copies: int) -> tf.Tensor:
            """To `[M * B * F * C * draws, ...]`."""
            return tf.concat([repeated(x, copies * self._draws)] * config.members, axis=0)

        def by_way(table: np.ndarray) -> tf.Tensor:
            own = repeated(tf.constant(table), self._draws)
            count = config.members * moves * tf.shape(first)[0]
            return tf.tile(own, [count, *[1] * (table.ndim - 1)])

        held = by_way(np.concatenate([self.escapes[:1], self.escapes]))
        holds = by_way(np.arange(ways, dtype=np.int32)) > 0
        # The environment itself keeps to its space, where a margin would only be in the way.
        blank = tf.zeros_like(root.features[:, :1])
        low = rows(
            blank + tf.where(limits.low > self._declared[0], limits.low, -UNBOUNDED), moves * ways
        )
        high = rows(
            blank + tf.where(limits.high < self._declared[1], limits.high, UNBOUNDED), moves * ways
        )

        bottom, top, _ = model.seen_ranges()

        def step(t: tf.Tensor, state: State, action: tf.Tensor, *sums: tf.Tensor) -> tuple:
            value, alive, shortfall, risk = sums
            luck = luck_at(self._luck, t, value, config.members)
            inputs = networks.model_inputs(recall(state.observation, state.memory), action)
            lowest, drawn, highest = model.reach(
                *inputs, state.observation, [_fixed(luck, -MARGIN), luck, _fixed(luck, MARGIN)]
            )
            beyond = tf.nn.relu(low - lowest) + tf.nn.relu(highest - high)
            shortfall += alive * tf.reduce_sum(beyond / tf.maximum(top - bottom, 1e-6), axis=1)
            breaks = tf.reduce_max(tf.cast((drawn < low) | (drawn > high), tf.float32), axis=1)
            risk = tf.maximum(risk, alive * breaks)
            state, reward, goes_on = networks.step(state, action, luck)
            value += alive * config.discount ** tf.cast(t, tf.float32) * reward
            can_hold = holds & head.allows(state.policy, held[:, None])[:, 0]
            can_hold = can_hold[:, None] if self._spec.action_vector else can_hold
            action = tf.where(can_hold, held, head.mode(state.policy))
            return t + 1, state, action, value, alive * goes_on, shortfall, risk

        state = imaginable(root, moves * ways * self._draws)
        state = tf.nest.map_structure(lambda x: tf.concat([x] * config.members, axis=0), state)
        action, zeros = (
            rows(tf.reshape(first, [-1, *first.shape[2:]]), ways),
            tf.zeros_like(state.features[:, 0]),
        )
        start = tf.constant(0), state, action, zeros, zeros + 1, zeros, zeros
        _, state, _, value, alive, *breaches = tf.while_loop(
            lambda t, *_: t < self.horizon, step, start
        )
        value += alive * config.discount**self.horizon * networks.value(state)
        shape = [config.members, -1, moves, ways, self._draws]
        return Ways(*(tf.reduce_mean(tf.reshape(x, shape), (0, 4)) for x in (value, *breaches)))

    def _alternatives(self, root: State, proposed: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """`[B, F, ...]` moves, with the proposed one first, and whether each is legal."""
        head = self._networks.head
        if head.quantities:  # Steps from it towards each escape, the first ones small.
            count = max(_MOST_MOVES // len(self.escapes), 3)
            shares = np.linspace(0, 1, count + 1, dtype="f")[1:, None, None] ** 2
            others = proposed[:, None, None] * (1 - shares) + shares * self.escapes
            others = tf.reshape(others, [-1, count * len(self.escapes), proposed.shape[1]])
            others = tf.where(
                np.arange(others.shape[2]) < len(head.sizes), tf.round(others), others
            )
        else:
            count = head.choice_count(_MOST_MOVES)
            gumbel = np.random.default_rng(0).gumbel(size=head.choice_noise_shape(count))
            noise = np.float32(gumbel * (len(head.sizes) > 1))
            others = head.joined(head.choices(root.policy, noise, count).categories, None)
        first = tf.concat([proposed[:, None], others], axis=1)
        return first, head.allows(root.policy, first)


def _fixed(like: Luck, deviations: float) -> Luck:
    """The luck that puts every entry so many standard deviations from its mean."""
    zeros = tf.zeros_like(like.normal)
    return Luck(zeros + statistics.NormalDist().cdf(deviations), zeros + deviations)
