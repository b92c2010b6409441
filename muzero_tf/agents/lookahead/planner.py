"""Rolls the policy forward through the world model, with variations, and picks the best line.

A line is a first choice of categories, and offsets to the policy's own quantities at each step. The
critic values where it ends, as in LOOP (Sikchi et al., 2021). For categories alone this is rollout
(Bertsekas, 2020), and for quantities it is the cross-entropy method with a fixed spread.

Every variation and every stroke of luck comes from a table that is made once. So a plan is a
function of the weights and the history alone, and an exported graph needs no random numbers.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from muzero_tf.agents.lookahead.config import LookaheadConfig
from muzero_tf.agents.lookahead.networks import Networks, State, imaginable, repeated
from muzero_tf.core.acting.action_head import Choices
from muzero_tf.core.learning.next_values import Luck, stratified_luck
from muzero_tf.errors import UserError

_ROUNDS = 2  # The second varies the best of the first.
_SPREADS = 0.03, 0.3  # The least and the most that a line's quantities stray, of a range of 1.
_PERSISTENCE = 0.5  # The correlation of an offset with the one a step before.
# On logs alone, against the likeliest choice (Fujimoto et al., 2019). The critic is right only of
# what was done often, and a model of single steps also of what was done now and then.
_LEAST_ODDS, _LEAST_IMAGINED_ODDS = 0.3, 0.001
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


class Rollouts:
    """What a planner is given. Each of M members plays each line `draws` times, with other luck."""

    def __init__(self, networks: Networks, config: LookaheadConfig, luck: Luck) -> None:
        self._networks, self._discount, self._luck = networks, config.discount, luck
        self._members = max(config.members, 1)
        self.draws = luck.uniform.shape[1] // self._members

    def policy(self, root: State) -> tf.Tensor:
        """`[B, ...]` the policy's own action."""
        return self._networks.head.mode(root.policy)

    def returns(
        self,
        root: State,
        actions: tf.Tensor,
        horizon: tf.Tensor | int,
        offsets: tf.Tensor | None = None,
    ) -> tf.Tensor:
        """`[M, B, L]` discounted returns of lines that begin with `[B, L, T, ...]` actions.

        The policy plays on from there, with any `[B, L, steps, quantities]` offsets. After
        `horizon` imagined steps, the critic judges the next action.
        """
        networks, head, (lines, given) = self._networks, self._networks.head, actions.shape[1:3]
        if networks.world_model is None or (isinstance(horizon, int) and not horizon):
            return networks.q_values(root.features, actions[:, :, 0])[None]

        def rows(by_step: tf.Tensor, t: tf.Tensor | int) -> tf.Tensor:
            """Step t of `[B, L, steps, ...]`, as `[M * B * L * draws, ...]`."""
            x = tf.reshape(tf.gather(by_step, t, axis=2), [-1, *by_step.shape[3:]])
            return tf.concat([repeated(x, self.draws)] * self._members, axis=0)

        def step(
            t: tf.Tensor, state: State, action: tf.Tensor, total: tf.Tensor, weight: tf.Tensor
        ) -> tuple:
            """`weight` is the discount so far, times the chance of going on."""
            state, reward, goes_on = networks.step(
                state, action, luck_at(self._luck, t, total, self._members)
            )
            choice, amounts = head.modes(state.policy)
            if offsets is not None:  # The last action is the policy's own, which the critic knows.
                amounts += rows(offsets, t + 1) * tf.cast(t + 1 < horizon, tf.float32)
                amounts = tf.clip_by_value(amounts, 0.0, 1.0)
            action = head.joined(choice, amounts)
            if given > 1:
                action = tf.where(
                    t + 1 < given, rows(actions, tf.minimum(t + 1, given - 1)), action
                )
            return t + 1, state, action, total + weight * reward, weight * self._discount * goes_on

        state = imaginable(root, lines * self.draws)
        state = tf.nest.map_structure(lambda x: tf.concat([x] * self._members, axis=0), state)
        total = tf.zeros_like(state.features[:, 0])
        start = tf.constant(0), state, rows(actions, 0), total, total + 1
        _, state, action, total, weight = tf.while_loop(lambda t, *_: t < horizon, step, start)
        total += weight * networks.q_values(state.features, action[:, None])[:, 0]
        return tf.reduce_mean(tf.reshape(total, [self._members, -1, lines, self.draws]), 3)


class Planner:
    """Tries L lines. Where there are fewer actions than that, each gets several draws of luck."""

    def __init__(self, networks: Networks, config: LookaheadConfig) -> None:
        self._head = head = networks.head
        self._config = config
        lines, rng = max(config.planned_lines, 1), np.random.default_rng(0)
        self._choices, steps = head.choice_count(lines), max(config.horizons) + 1
        self._lines = lines if head.quantities else self._choices
        self._offsets = _offsets(rng, steps, self._lines, head.quantities)
        self._gumbel = np.zeros((), np.float32)  # One entry's choices are simply its likeliest.
        if len(head.sizes) > 1:
            self._gumbel = rng.gumbel(size=head.choice_noise_shape(self._choices)).astype("f")
            self._gumbel[0] = 0
        entries = networks.world_model.entries if networks.world_model else 0
        luck = stratified_luck(rng, steps, max(config.members, 1) * (lines // self._lines), entries)
        self.rollouts, make_own = Rollouts(networks, config, luck), config.own_part("planner")
        self._own = make_own(self.rollouts) if make_own else None

    def plan(self, root: State, horizon: tf.Tensor | int) -> Lines:
        """Looks `horizon` steps ahead. At 0, the critic judges the first actions as they are."""
        if self._own is not None:
            return self._own_plan(self._own, root, horizon)
        head, count = self._head, self._lines
        imagines = not isinstance(horizon, int) or horizon > 0
        categories, usable = self._first_choices(root.policy, imagines)
        if not head.quantities:
            first = head.joined(categories, None)
            values, gains = self._judged(self.rollouts.returns(root, first[:, :, None], horizon))
            return _best_line(first, values, gains, usable)

        own = head.modes(root.policy)[1]
        centre = tf.zeros_like(own[:, :1, None, None])  # [B, 1, steps, quantities]
        for noise in self._offsets:
            offsets = (centre + noise) * (np.arange(count) > 0).astype("f")[:, None, None]
            first = head.joined(categories, tf.clip_by_value(own[:, None] + offsets[:, :, 0], 0, 1))
            returns = self.rollouts.returns(root, first[:, :, None], horizon, offsets)
            values, gains = self._judged(returns)
            gains = tf.where(usable, gains, _RULED_OUT)
            chosen = None
            if categories is not None:  # Offsets that suit other categories are not averaged in.
                chosen = picked(categories, tf.one_hot(tf.argmax(gains, 1), count))
                differences = tf.reduce_sum(tf.abs(categories - chosen[:, None]), axis=2)
                gains = tf.where(differences > 0, _RULED_OUT, gains)
            weights = _elite_weights(gains)
            centre = tf.reduce_sum(weights[:, :, None, None] * offsets, axis=1, keepdims=True)
        action = head.joined(chosen, tf.clip_by_value(own + centre[:, 0, 0], 0.0, 1.0))
        return Lines(action, picked(values, weights), first, values, usable)

    def _first_choices(self, outputs: tf.Tensor, imagines: bool) -> Choices:
        """Those of the L lines, which take the choices in turn."""
        if not self._head.sizes:
            return Choices(None, tf.tile(tf.ones_like(outputs[:, :1]), [1, self._lines]) > 0)
        categories, usable = self._head.choices(outputs, self._gumbel, self._choices)
        if not self._config.max_env_steps:  # Nothing is known of what the logs never tried.
            log_p = self._head.log_probs_of_choices(outputs, categories)
            usable &= log_p >= log_p[:, :1] + math.log(
                _LEAST_IMAGINED_ODDS if imagines else _LEAST_ODDS
            )
        turns = np.arange(self._lines) % self._choices
        usable = tf.gather(tf.cast(usable, tf.int32), turns, axis=1) > 0
        return Choices(tf.gather(categories, turns, axis=1), usable)

    def _judged(self, returns: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Each line's mean return, and its gain.

        A gain is the mean lead over line 0, less `--doubt` times the members' spread about it.
        """
        leads = returns - returns[:, :, :1]
        lead = tf.reduce_mean(leads, axis=0)
        spread = tf.sqrt(tf.reduce_mean(tf.square(leads - lead), axis=0))
        return tf.reduce_mean(returns, axis=0), lead - self._config.doubt * spread

    def _own_plan(self, plan: Callable, root: State, horizon: tf.Tensor | int) -> Lines:
        """The best of a subclass's lines that is legal. The policy's own is played if none is."""
        head, own, (first, values) = self._head, self.rollouts.policy(root), plan(root, horizon)
        if values.shape.rank != 2 or first.shape[1:] != values.shape[1:] + own.shape[1:]:
            raise UserError(
                f"A planner must return first actions [B, L, *{own.shape[1:]}] and values [B, L], "
                f"not {first.shape} and {values.shape}."
            )
        first = tf.concat([own[:, None], tf.cast(first, own.dtype)], axis=1)
        gains = tf.pad(values, [[0, 0], [1, 0]], constant_values=_RULED_OUT / 2)
        values = tf.concat([self.rollouts.returns(root, first[:, :1, None], 0)[0], values], axis=1)
        return _best_line(first, values, gains, head.allows(root.policy, first))


def luck_at(table: Luck, step: tf.Tensor, like: tf.Tensor, members: int) -> Luck:
    """From `[steps, M * draws, entries]`, that of each of `like`'s rows. All lines share it."""
    copies = tf.shape(like)[0] // table.uniform.shape[1]

    def tiled(draws: np.ndarray) -> tf.Tensor:
        own = tf.reshape(tf.gather(draws, step), [members, 1, -1])
        return tf.reshape(tf.tile(own, [1, copies, 1]), [-1, draws.shape[-1]])

    return Luck(*map(tiled, table))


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


def _best_line(first: tf.Tensor, values: tf.Tensor, gains: tf.Tensor, usable: tf.Tensor) -> Lines:
    best = tf.one_hot(tf.argmax(tf.where(usable, gains, _RULED_OUT), 1), gains.shape[1])
    return Lines(picked(first, best), picked(values, best), first, values, usable)


def picked(by_line: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    """The sum over the lines of `[B, L, ...]`, with `[B, L]` weights."""
    weights = tf.cast(weights, by_line.dtype)
    return tf.reduce_sum(by_line * (weights[..., None] if by_line.shape.rank > 2 else weights), 1)
