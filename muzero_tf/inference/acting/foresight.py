"""What a lookahead agent expects of one state, beyond its move. All here takes a batch of one."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from muzero_tf.agents.lookahead.networks import State, imaginable
from muzero_tf.agents.lookahead.planner import Lines
from muzero_tf.agents.lookahead.policy import LookaheadPolicy
from muzero_tf.compat.tracing import Compiled
from muzero_tf.core.acting.history import Tensors, recall
from muzero_tf.core.learning.next_values import Luck, stratified_luck
from muzero_tf.envs.spaces import Observation
from muzero_tf.inference.acting.planning import LONGEST_LINE
from muzero_tf.networks.value_heads import expanded

_DRAWS = 16  # Futures that each member imagines.
_SURELY_LEGAL = 0.97  # The least chance that all of a line's moves are.


class Expected(NamedTuple):
    """One step ahead, as a mean over the imagined futures, in the environment's reward units.

    Attributes:
        reward: what the step pays.
        goes_on: the chance that the episode does.
        value: that of where it leads. Without a world model, this and what follows are NaN.
        action: the policy's choice there.
        is_legal: the chance that this choice is.
    """

    reward: float
    goes_on: float
    value: float
    action: np.ndarray
    is_legal: float


class Future:
    """Several imagined futures of one state, which all take the same actions."""

    def __init__(self, foresight: "Foresight", observation: Observation, memory: tuple) -> None:
        self._foresight, self._state = foresight, foresight.spread(observation, memory)
        self._rng = np.random.default_rng(0)

    def step(self, action: np.ndarray) -> Expected:
        """Takes one action, without a batch axis."""
        policy = self._foresight.policy
        model, copies = policy.networks.world_model, len(self._state.features)
        luck = stratified_luck(self._rng, 1, copies, model.entries if model else 0)
        actions = np.repeat(np.asarray(action, policy.spec.action_dtype)[None], copies, axis=0)
        self._state, found = self._foresight.advance(
            self._state, actions, Luck(*(x[0] for x in luck))
        )
        return Expected(
            float(found.reward) + policy.config.reward_offset,
            float(found.goes_on),
            float(found.value) + policy.value_offset,
            found.action,
            float(found.is_legal),
        )


class Foresight:
    """Compiled calls of a policy's networks. Values include the policy's `value_offset`."""

    def __init__(self, policy: LookaheadPolicy) -> None:
        self.policy, self._networks = policy, policy.networks
        self.spread, self.advance = Compiled(self._spread), Compiled(self._advance)
        self._compiled_lines, self._compiled_q = Compiled(self._lines), Compiled(self._q_values)

    def lines(self, observation: Observation, legal: np.ndarray, memory: tuple) -> Lines:
        """Those of a plan, without the batch axis. For the policy alone, the critic values them."""
        lines = Lines(*(x[0] for x in self._compiled_lines(observation, legal, memory)))
        offset = self.policy.value_offset
        return lines._replace(
            value=float(lines.value) + offset, values=lines.values.astype(float) + offset
        )

    def q_values(self, observation: Observation, memory: tuple) -> np.ndarray:
        """`[A]` the critic's, for every Discrete action."""
        return self._compiled_q(observation, memory)[0].astype(float) + self.policy.value_offset

    def line(
        self, observation: Observation, memory: tuple, action: np.ndarray
    ) -> list[tuple[np.ndarray, float]]:
        """That action and then the policy's, with their rewards.

        It stops where the episode has probably ended, or where a move may be illegal.
        """

        def steps(action: np.ndarray) -> Iterator[tuple[np.ndarray, float]]:
            future, goes_on, is_legal = Future(self, observation, memory), 1.0, 1.0
            while goes_on >= 0.5 and is_legal >= _SURELY_LEGAL:
                expected = future.step(action)
                yield action, expected.reward
                goes_on, is_legal = goes_on * expected.goes_on, is_legal * expected.is_legal
                action = expected.action

        return list(itertools.islice(steps(action), LONGEST_LINE))

    def _lines(self, observation: Tensors, legal: tf.Tensor, memory: Tensors) -> Lines:
        policy, root = self.policy, self._networks.root(observation, legal, memory)
        lines = policy.planner.plan(root, policy.horizon * policy.plans)
        if policy.plans:
            return lines
        return lines._replace(action=lines.first_actions[:, 0], value=lines.values[:, 0])

    def _q_values(self, observation: Tensors, memory: Tensors) -> tf.Tensor:
        root = self._networks.root(observation, None, memory)
        return self._networks.q_values(root.features, tf.range(self.policy.spec.num_actions)[None])

    def _spread(self, observation: Tensors, memory: Tensors) -> State:
        copies = max(self.policy.config.members * _DRAWS, 1)
        return imaginable(self._networks.root(observation, None, memory), copies)

    def _advance(self, state: State, action: tf.Tensor, luck: Luck) -> tuple[State, Expected]:
        networks, head = self._networks, self._networks.head
        if networks.world_model is None:
            hidden = networks.critic(state.features, networks.critic_actions(action[:, None]))[1]
            _, reward, ends = networks.self_prediction(state.features, hidden)
            reward, unknown = networks.reward_unit() * expanded(reward[0]), tf.constant(np.nan)
            return state, Expected(reward, tf.sigmoid(-ends[0]), unknown, action[0], unknown)

        state, reward, goes_on = networks.step(state, action, luck)
        outputs = tf.reduce_mean(networks.actor(state.features), axis=0, keepdims=True)
        inputs, is_legal = networks.flattened(recall(state.observation, state.memory)), tf.ones(())
        if (logits := networks.world_model.legal_logits(inputs)) is not None:
            odds = tf.reduce_mean(tf.sigmoid(logits), axis=0, keepdims=True)
            outputs = head.masked(outputs, head.likely_mask(odds - 0.5))
            chosen = np.cumsum([0, *head.sizes[:-1]], dtype=np.int32) + head.modes(outputs)[0][0]
            is_legal = tf.reduce_prod(tf.gather(odds[0], chosen))
        reward, goes_on, value = map(tf.reduce_mean, (reward, goes_on, networks.value(state)))
        return state, Expected(reward, goes_on, value, head.mode(outputs)[0], is_legal)
