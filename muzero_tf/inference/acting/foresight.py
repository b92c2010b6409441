"""What a lookahead agent expects of one state, beyond its move. All here takes a batch of one."""

import functools
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from muzero_tf.agents.lookahead.networks import State, imaginable
from muzero_tf.agents.lookahead.planner import Lines
from muzero_tf.agents.lookahead.policy import LookaheadPolicy
from muzero_tf.agents.lookahead.shield import Shield, Ways
from muzero_tf.compat.tracing import Compiled
from muzero_tf.core.acting.history import Tensors, recall
from muzero_tf.core.learning.next_values import Luck, stratified_luck
from muzero_tf.envs import entries
from muzero_tf.envs.limits import Limits
from muzero_tf.envs.spaces import Observation
from muzero_tf.inference.acting.planning import LONGEST_LINE
from muzero_tf.networks.value_heads import expanded

_DRAWS, _RISK_DRAWS = 16, 64  # Futures that each member imagines, for a mean and for a risk.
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


class Foreseen(NamedTuple):
    """One step of a line, with the `[entries]` mean of where it leads."""

    action: np.ndarray
    reward: float
    observation: np.ndarray


class Way(NamedTuple):
    """How to go on within limits: by holding an action, or if that is None by the policy."""

    held: np.ndarray | None
    steps: int
    risk: float


class Future:
    """Imagined futures of one state, `draws` for each member, which all take the same actions."""

    def __init__(
        self, foresight: "Foresight", observation: Observation, memory: tuple, draws: int = _DRAWS
    ) -> None:
        self._foresight, self._steps = foresight, 0
        self._copies = max(foresight.policy.config.members * draws, 1)
        root = foresight.root(observation, memory)
        self._state = tf.nest.map_structure(lambda x: np.repeat(x, self._copies, axis=0), root)

    @property
    def rows(self) -> np.ndarray:
        """`[futures, entries]` where they have got to."""
        return entries.flat(self._foresight.policy.spec.leaves, self._state.observation)

    @property
    def mean(self) -> np.ndarray:
        """`[entries]` their mean, or for a category the commonest."""
        rows, leaves = self.rows, self._foresight.policy.spec.leaves
        mean = rows.mean(axis=0, dtype=float)
        for leaf, span in zip(leaves, entries.spans(leaves), strict=True):
            if leaf.sizes:
                mean[span] = [np.bincount(x).argmax() for x in rows[:, span].T.astype(int)]
        return mean

    def step(self, action: np.ndarray) -> Expected:
        """Takes one action, without a batch axis."""
        policy, model = self._foresight.policy, self._foresight.policy.networks.world_model
        luck = _luck(self._steps, self._copies, model.entries if model else 0)
        actions = np.repeat(
            np.asarray(action, policy.spec.action_dtype)[None], self._copies, axis=0
        )
        self._state, found = self._foresight.advance(self._state, actions, luck)
        self._steps += 1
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
        self.root, self.advance = Compiled(self._root), Compiled(self._advance)
        self._compiled_ways = Compiled(self._ways)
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
        actions = np.arange(self.policy.spec.num_actions, dtype=np.int32)
        return (
            self._compiled_q(observation, memory, actions).astype(float) + self.policy.value_offset
        )

    def q_of(self, observation: Observation, memory: tuple, action: np.ndarray) -> float:
        """The critic's, for one action."""
        return (
            float(self._compiled_q(observation, memory, action[None])[0]) + self.policy.value_offset
        )

    def line(
        self, observation: Observation, memory: tuple, action: np.ndarray, way: Way | None = None
    ) -> list[Foreseen]:
        """That action and then the policy's, or those of a way to keep limits.

        It stops where the episode has probably ended, or where a move may be illegal.
        """
        future, goes_on, is_legal, line = (
            Future(self, observation, memory),
            1.0,
            1.0,
            list[Foreseen](),
        )
        longest = way.steps if way else LONGEST_LINE
        while goes_on >= 0.5 and is_legal >= _SURELY_LEGAL and len(line) < longest:
            expected = future.step(action)
            line.append(Foreseen(action, expected.reward, future.mean))
            goes_on, is_legal = goes_on * expected.goes_on, is_legal * expected.is_legal
            action = expected.action
            if way and way.held is not None:
                # The model vouches only for the policy's own move's being legal.
                action, is_legal = way.held, is_legal * (not self.policy.spec.masked)
        return line

    def safest_way(
        self, observation: Observation, memory: tuple, action: np.ndarray, limits: Limits
    ) -> Way:
        """Of the ways to go on from that action, the least risky. Among equals, the policy's."""
        ways = Ways(*(x[0, 0] for x in self._compiled_ways(observation, memory, action, limits)))
        best = np.lexsort((ways.shortfall, ways.risk))[0]
        held = self._shield.escapes[best - 1] if best else None
        return Way(held, self._shield.horizon, float(ways.risk[best]))

    @functools.cached_property
    def _shield(self) -> Shield:
        return Shield(self._networks, self.policy.config, self.policy.spec, _RISK_DRAWS)

    def _ways(
        self, observation: Tensors, memory: Tensors, action: tf.Tensor, limits: Limits
    ) -> Ways:
        root = self._networks.root(observation, None, memory)
        return self._shield.play(root, action[None, None], limits)

    def _lines(self, observation: Tensors, legal: tf.Tensor, memory: Tensors) -> Lines:
        policy, root = self.policy, self._networks.root(observation, legal, memory)
        lines = policy.planner.plan(root, policy.horizon * policy.plans)
        if policy.plans:
            return lines
        return lines._replace(action=lines.first_actions[:, 0], value=lines.values[:, 0])

    def _q_values(self, observation: Tensors, memory: Tensors, actions: tf.Tensor) -> tf.Tensor:
        root = self._networks.root(observation, None, memory)
        return self._networks.q_values(root.features, actions[None])[0]

    def _root(self, observation: Tensors, memory: Tensors) -> State:
        return imaginable(self._networks.root(observation, None, memory), 1)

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


@functools.lru_cache(maxsize=64)
def _luck(step: int, futures: int, size: int) -> Luck:
    return Luck(*(x[0] for x in stratified_luck(np.random.default_rng(step), 1, futures, size)))
