"""Acting: by a plan, by the policy alone, or with the noise that explores."""

import copy
import functools
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
import tensorflow as tf

from muzero_tf import ops
from muzero_tf.agents.lookahead.config import LookaheadConfig
from muzero_tf.agents.lookahead.networks import HORIZON, PLANS, UNPROVEN, Networks, State
from muzero_tf.agents.lookahead.planner import Planner
from muzero_tf.agents.lookahead.shield import Shield
from muzero_tf.agents.lookahead.simulated import SimulatedPlanner
from muzero_tf.compat.tracing import Compiled
from muzero_tf.core.acting.history import Tensors
from muzero_tf.core.acting.network_policy import NetworkPolicy, StepInputs
from muzero_tf.core.acting.true_model import Seen
from muzero_tf.core.contract import Decision, Player, Policy, Served
from muzero_tf.envs import entries
from muzero_tf.envs.environment import Environment
from muzero_tf.envs.limits import Limits
from muzero_tf.envs.spaces import Observation
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.networks.weights import Weights
from muzero_tf.ops import hashing

_BOLDNESS = (1.0, 0.125, 0.5, 4.0)  # Multiples of the temperature, for the rows in turn.
_HELD_STEPS = 24
_UPDATES_TO_TELL = 200  # After these, the model is asked whether exploring keeps the limits.
_LAST_RANDOM_SHARE = 0.25  # Of `--random_move_share`.


class LookaheadPolicy(NetworkPolicy):
    """Plans as its weights say, unless the flags say otherwise.

    Attributes:
        horizon: the steps that a plan imagines.
        plans: whether a greedy move is a plan's, and not the policy's own.
    """

    def __init__(self, config: LookaheadConfig, spec: EnvSpec) -> None:
        self.config = config
        self.networks = Networks(config, spec, np.random.default_rng(0))
        super().__init__(self.networks, spec, config)
        self.horizon, self.plans = 0, False
        # By `explore`, and for a plan by whether it imagines. One program serves every horizon.
        self._compiled_steps = {True: Compiled(self._explore), False: Compiled(self._step)}
        self._compiled_plans = {
            False: Compiled(functools.partial(self._plan, horizon=0)),
            True: Compiled(self._plan),
        }
        self._compiled_guard = Compiled(self._guard)
        self.limits = Limits.of(spec, config.limits)

    @functools.cached_property
    def planner(self) -> Planner:
        """Its tables are made on first use."""
        return Planner(self.networks, self.config)

    @functools.cached_property
    def shield(self) -> Shield:
        """Likewise."""
        return Shield(self.networks, self.config, self.spec)

    @functools.cached_property
    def simulated_planner(self) -> SimulatedPlanner:
        """Likewise."""
        return SimulatedPlanner(
            self.networks, self.planner, self.memory_after, self.config, self.spec
        )

    @property
    def simulated_horizon(self) -> int:
        """A run that proved no plan through copies takes one step in them."""
        return max(self.horizon * self.config.plans_with_simulator, 1)

    @property
    def needs_simulator(self) -> bool:  # type: ignore[override]
        return self.plans and self.config.plans_with_simulator

    def set_weights(self, weights: Weights) -> None:
        super().set_weights(weights)
        config, proven = self.config, int(weights[HORIZON])
        self.horizon = proven if proven in config.horizons else max(config.horizons)
        self.plans = bool(config.eval_simulations or (config.num_simulations and weights[PLANS]))
        if proven == UNPROVEN and not (config.max_env_steps or self.networks.head.quantities):
            # On logs alone the policy stays near the logs' own, so the critic picks among its
            # likely choices.
            self.horizon, self.plans = 0, config.planned_lines > 0

    def without_search(self) -> "LookaheadPolicy":
        if not self.plans:
            return self
        alone = copy.copy(self)
        alone.plans = False
        return alone

    def within(self, limits: Limits | None) -> Policy:
        if limits and (self.config.cell_values or not self.config.members):
            return super().within(limits)  # It refuses.
        other = copy.copy(self)
        other.limits, other._sampler = limits, None
        return other

    def step(
        self,
        observation: Observation,
        legal_actions: np.ndarray,
        memory: tuple[np.ndarray, ...],
        seed: np.ndarray,
        *,
        explore: bool,
        env_steps: int = 0,
        rows: np.ndarray | None = None,
    ) -> Decision:
        """Only these `rows` get a move that costs much, if any are named."""
        seen, config = (observation, legal_actions, memory), self.config
        rows = np.arange(len(legal_actions)) if rows is None else rows
        if explore or not self.plans:
            decision = super().step(*seen, seed, explore=explore, env_steps=env_steps)
        elif self.horizon:
            plan, horizon = self._compiled_plans[True], np.int32(self.horizon)
            decision = self._by_row(rows, seen, lambda row, *own: plan(*own, horizon))
        else:
            decision = self._compiled_plans[False](*seen)
        if not self.limits:
            return decision
        proposed, told = decision.action, env_steps - config.warmup_steps
        if not explore or config.dataset or told >= _UPDATES_TO_TELL * config.steps_per_update:
            guard = functools.partial(self._compiled_guard, self.limits)
            decision = self._by_row(rows, seen, lambda row, *own: guard(proposed[row], *own))
        breached = self.limits.breached(entries.flat(self.spec.leaves, observation))
        replaced = (decision.action != proposed).reshape(len(proposed), -1).any(axis=1)
        logged = {"actor/breach_share": breached, "actor/replaced_share": replaced}
        return decision._replace(recorded={"proposed": proposed}, metrics=logged)

    def with_simulators(
        self, environments: Sequence[Environment | None], sample: bool = False
    ) -> Player:
        """A plan is costly, so none is made for an idle row."""
        if self.needs_simulator and not sample:
            return self.through_copies(environments, self.limits)
        if sample or None not in environments:
            return super().with_simulators(environments, sample)
        live = np.flatnonzero([each is not None for each in environments])
        return SimpleNamespace(step=functools.partial(self.step, rows=live), forget=self.forget)

    def through_copies(
        self, environments: Sequence[Environment | None], limits: Limits | None
    ) -> Player:
        """What plans in copies of these, whose rows are idle where there is none."""
        rows = np.flatnonzero([each is not None for each in environments])
        live = [each for each in environments if each is not None]

        def step(
            observation: Observation, legal: np.ndarray, memory: tuple, *_: Any, **__: Any
        ) -> Decision:
            seen = Seen(observation, legal, memory)
            found = self.simulated_planner.plan(
                live, seen.take(rows), self.simulated_horizon, limits
            )
            action = np.zeros((len(legal), *self.spec.action_shape), self.spec.action_dtype)
            action[rows] = [each.lines.action for each in found]
            return Decision(action, self.memory_after(observation, memory, action), {}, {})

        return SimpleNamespace(step=step, forget=self.forget)

    def _by_row(self, rows: np.ndarray, seen: tuple, decide: Callable[..., Decision]) -> Decision:
        """One row's lines are a batch that keeps a core busy. Other rows get no move of meaning."""
        action = np.zeros((len(seen[1]), *self.spec.action_shape), self.spec.action_dtype)
        after = tuple(x.copy() for x in seen[2])
        for row in rows[:, None]:
            observation, memory = (tuple(x[row] for x in part) for part in seen[::2])
            decision = decide(row, observation, seen[1][row], memory)
            for whole, new in zip(
                (action, *after), (decision.action, *decision.memory), strict=True
            ):
                whole[row] = new
        return Decision(action, after, {}, {})

    def serve(
        self, observation: Tensors, legal_actions: tf.Tensor, memory: Tensors, seed: tf.Tensor
    ) -> Served:
        root = self.networks.root(observation, legal_actions, memory)
        if self.plans:
            return self._served(root, self.planner.plan(root, self.horizon).action)
        return self._served(root, self.networks.head.mode(root.policy))

    def sample(
        self, observation: Tensors, legal_actions: tf.Tensor, memory: Tensors, noise: tf.Tensor
    ) -> Served:
        """A draw from the policy, with no plan."""
        head, root = self.networks.head, self.networks.root(observation, legal_actions, memory)
        first = noise.shape[1] - head.quantities
        action = head.joined(
            head.categorical(root.policy).sample_flat(noise[:, :first]) if head.sizes else None,
            head.gaussian(root.policy).sample_flat(noise[:, first:]) if head.quantities else None,
        )
        return self._served(root, action)

    def _served(self, root: State, action: tf.Tensor) -> Served:
        if self.limits:
            action = self.shield.guard(root, action, self.limits)
        odds = None if self.spec.action_vector else tf.nn.softmax(root.policy)
        value = self._value(root.observation, None, root.memory)
        return Served(action, value, odds, self.networks.memory_after(root, action))

    def _plan(
        self, observation: Tensors, legal: tf.Tensor, memory: Tensors, horizon: tf.Tensor | int
    ) -> Decision:
        root = self.networks.root(observation, legal, memory)
        action = self.planner.plan(root, horizon).action
        return Decision(action, self.networks.memory_after(root, action), {}, {})

    def _guard(self, limits: Limits, proposed: tf.Tensor, *seen: Any) -> Decision:
        root = self.networks.root(*seen)
        action = self.shield.guard(root, proposed, limits)
        return Decision(action, self.networks.memory_after(root, action), {}, {})

    def _step(self, inputs: StepInputs) -> Decision:
        root = self.networks.root(*inputs[:3])
        action = self.networks.head.mode(root.policy)
        return Decision(action, self.networks.memory_after(root, action), {}, {})

    def _value(self, observation: Tensors, legal_actions: tf.Tensor, memory: Tensors) -> tf.Tensor:
        """That of the observation, whatever its mask. The policy learns to avoid illegal moves."""
        return self.networks.value(self.networks.root(observation, None, memory))

    def _explore(self, inputs: StepInputs) -> Decision:
        """Draws quantities from the policy, and categories from softmax(Q / temperature)."""
        head, root = self.networks.head, self.networks.root(*inputs[:3])
        categories = amounts = None
        if head.quantities:
            policy = head.gaussian(root.policy)
            amounts = policy.sample(policy.training_noise(inputs.seed))
        if head.sizes:
            categories = self._explore_categories(root.features, root.policy, amounts, inputs)
        action = head.joined(categories, amounts)
        return Decision(action, self.networks.memory_after(root, action), {}, {})

    def _explore_categories(
        self, state: tf.Tensor, outputs: tf.Tensor, amounts: tf.Tensor | None, inputs: StepInputs
    ) -> tf.Tensor:
        """The noise has a scale that differs by row, so that replay has errors and clean play.

        Every fourth row keeps its noise for a while. Dithering seldom gets far from the start, and
        repeating an action does (Dabney et al., 2021).
        """
        networks, head, config = self.networks, self.networks.head, self.config
        size, count = state.shape[0], head.choice_count(config.num_sampled_actions)
        kind = np.arange(size) % len(_BOLDNESS)
        gumbel = hashing.gumbel([size, *head.choice_noise_shape(count)], inputs.seed + 1)
        categories, usable = head.choices(outputs, gumbel, count)
        amounts = None if amounts is None else tf.tile(amounts[:, None], [1, count, 1])
        levels = networks.levels(state, head.joined(categories, amounts))

        period = tf.cast(inputs.env_steps // (_HELD_STEPS * config.num_envs), tf.int32)
        seeds = tf.stack([networks.noise_seed.value, period]), inputs.seed + 2
        held, fresh = (hashing.gumbel([size, len(head.sizes), max(head.sizes)], x) for x in seeds)
        noise = tf.where((kind == len(_BOLDNESS) - 1)[:, None, None], held, fresh)
        noise = tf.reduce_sum(
            tf.gather(noise, tf.transpose(categories, [0, 2, 1]), batch_dims=2), 1
        )
        temperature = config.temperature * networks.actor.choice_temperature.read()
        boldness = np.array(_BOLDNESS, "f")[kind, None] * temperature
        best = tf.argmax(tf.where(usable, levels + boldness * noise, -np.inf), 1, tf.int32)

        share = config.random_move_share
        share = ops.linear_decay(
            inputs.env_steps, share, share * _LAST_RANDOM_SHARE, config.schedule_steps
        )
        anything = head.categorical(head.masked(tf.zeros_like(outputs), inputs.legal_actions))
        return tf.where(
            hashing.uniform([size, 1], inputs.seed + 3) < share,
            anything.sample(anything.training_noise(inputs.seed + 4)),
            tf.gather(categories, best, batch_dims=1),
        )
