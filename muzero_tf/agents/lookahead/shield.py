"""Keeps moves within `--limits`: a predictive safety filter (Wabersich and Zeilinger, 2021).

A move stands if the model sees some way to go on from it within the limits: by the policy, or by
holding one action. Otherwise the critic's best move that has such a way takes its place, or else
the one that breaks them least. Every step keeps a margin for its spread, in every member's view.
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
from muzero_tf.ops import portable

_MOST_MOVES = 24  # That may take a move's place.
_AS_LITTLE = 1.1  # A breach within this factor of the least counts as no worse.


class Ways(NamedTuple):
    """`[B, F, C]` each, for F first moves and C ways to go on, of which the policy's is first."""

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
            shortfall = tf.reduce_min(self.play(root, first, limits).shortfall, axis=2)
            shortfall = tf.where(usable, shortfall, UNBOUNDED)
            is_safe = shortfall <= _AS_LITTLE * tf.reduce_min(shortfall, axis=1, keepdims=True)
            values = tf.where(is_safe, self._networks.levels(root.features, first), -UNBOUNDED)
            best = tf.where(values[:, 0] > -UNBOUNDED, 0, tf.argmax(values, 1, tf.int32))
            return picked(first, tf.one_hot(best, first.shape[1]))

        shortfalls = tf.reduce_min(self.play(root, proposed[:, None], limits).shortfall, (1, 2))
        return portable.if_needed(tf.reduce_max(shortfalls) > 0, instead, proposed)

    def play(self, root: State, first: tf.Tensor, limits: Limits) -> Ways:
        """Takes `[B, F, ...]` first moves. Apart, the held ways need no actor unless masks do."""
        both = (self._imagine(root, first, limits, held) for held in (None, self.escapes))
        return Ways(*(tf.concat(x, axis=2) for x in zip(*both, strict=True)))

    def _imagine(
        self, root: State, first: tf.Tensor, limits: Limits, held: np.ndarray | None
    ) -> Ways:
        """Goes on by each of the `held` actions, or else by the policy."""
        networks, head, members = self._networks, self._networks.head, self._config.members
        model, moves, ways = networks.world_model, first.shape[1], 1 if held is None else len(held)

        def rows(x: tf.Tensor, copies: int) -> tf.Tensor:
            """To `[M * B * F * C * draws, ...]`."""
            return tf.concat([repeated(x, copies * self._draws)] * members, axis=0)

        def next_action(state: State) -> tf.Tensor:
            if held is None:
                return head.mode(state.policy)
            count = members * moves * tf.shape(first)[0]
            action = tf.tile(np.repeat(held, self._draws, 0), [count, *[1] * (held.ndim - 1)])
            if not self._spec.masked:
                return action
            is_legal = head.allows(state.policy, action[:, None])
            is_legal = is_legal if self._spec.action_vector else is_legal[:, 0]
            return tf.where(is_legal, action, head.mode(state.policy))

        # The environment itself keeps to its space, where a margin would only be in the way.
        blank = tf.zeros_like(root.features[:, :1])
        low = tf.where(limits.low > self._declared[0], limits.low, -UNBOUNDED)
        high = tf.where(limits.high < self._declared[1], limits.high, UNBOUNDED)
        low, high = (rows(blank + x, moves * ways) for x in (low, high))
        bottom, top, _ = model.seen_ranges()

        def step(t: tf.Tensor, state: State, action: tf.Tensor, *sums: tf.Tensor) -> tuple:
            alive, shortfall, risk = sums
            luck = luck_at(self._luck, t, alive, members)
            inputs = networks.model_inputs(recall(state.observation, state.memory), action)
            lowest, drawn, highest = model.reach(
                *inputs, state.observation, [_fixed(luck, -MARGIN), luck, _fixed(luck, MARGIN)]
            )
            beyond = tf.nn.relu(low - lowest) + tf.nn.relu(highest - high)
            shortfall += alive * tf.reduce_sum(beyond / tf.maximum(top - bottom, 1e-6), axis=1)
            breaks = tf.reduce_max(tf.cast((drawn < low) | (drawn > high), tf.float32), axis=1)
            risk = tf.maximum(risk, alive * breaks)
            state, _, goes_on = networks.step(state, action, luck)
            return t + 1, state, next_action(state), alive * goes_on, shortfall, risk

        state = imaginable(root, moves * ways * self._draws)
        state = tf.nest.map_structure(lambda x: tf.concat([x] * members, axis=0), state)
        action = rows(tf.reshape(first, [-1, *first.shape[2:]]), ways)
        zeros = tf.zeros_like(state.features[:, 0])
        start = tf.constant(0), state, action, zeros + 1, zeros, zeros
        *_, shortfall, risk = tf.while_loop(lambda t, *_: t < self.horizon, step, start)
        shape = [members, -1, moves, ways, self._draws]
        return Ways(*(tf.reduce_mean(tf.reshape(x, shape), (0, 4)) for x in (shortfall, risk)))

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
