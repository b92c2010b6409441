"""AlphaZero (Silver et al., 2018): the environment is the model, so only h and f are learned."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from muzero_tf.agents.muzero import mcts
from muzero_tf.agents.muzero.model import LearnedModel
from muzero_tf.agents.muzero.policy import MuZeroPolicy
from muzero_tf.agents.muzero.targets import Batch
from muzero_tf.agents.muzero.variants.config import MuZeroConfig
from muzero_tf.agents.muzero.variants.sampled import SampledPlanner
from muzero_tf.compat.tracing import Compiled
from muzero_tf.core.acting.history import Tensors, recall
from muzero_tf.core.acting.simulated_shield import Tried, guard
from muzero_tf.core.acting.true_model import Arrays, Seen, SimulatedModel
from muzero_tf.core.contract import Decision, Player, Policy
from muzero_tf.envs.environment import Environment
from muzero_tf.envs.limits import Limits
from muzero_tf.envs.simulators.choice import make_simulator
from muzero_tf.envs.spaces import Observation
from muzero_tf.errors import UserError
from muzero_tf.search.simulator import rules
from muzero_tf.search.simulator.records import Evaluated
from muzero_tf.search.simulator.simulation import Search

_LARGEST_BATCH = 128


def with_search_values(share: float, target: LearnedModel, batch: Batch) -> Batch:
    """The return holds the actors' exploring moves and luck. The search's value is old."""
    return batch._replace(values=batch.values + share * (batch.search_values - batch.values))


class SimulatorPolicy(MuZeroPolicy):
    """A graph cannot step a simulator, so the policy alone is what is compiled and exported."""

    searches, needs_simulator = False, True

    def __init__(self, *parts: Any) -> None:
        super().__init__(*parts)
        self._network = Network(self)
        self.limits = Limits.of(self.spec, vars(self.config)["limits"])

    def within(self, limits: Limits | None) -> Policy:
        if limits and (self.spec.multiplayer or not self.needs_simulator):
            raise UserError("limits need one player, and the search of the simulator.")
        other = copy.copy(self)
        other.limits = limits
        return other

    def without_search(self) -> Policy:
        if self.limits:
            raise UserError("This agent keeps its limits only by searching the simulator.")
        return super().without_search()

    def with_simulators(
        self, environments: Sequence[Environment | None], sample: bool = False
    ) -> Player:
        if self.needs_simulator:
            return SimulatorPlayer(self._network, environments, sample, self.limits)
        return super().with_simulators(environments, sample)


class Network:
    """h and f of any MuZero agent, as the search of a simulator calls them."""

    def __init__(self, policy: MuZeroPolicy) -> None:
        self.policy, self.simulator = policy, make_simulator(policy.spec)
        self._compiled = Compiled(self._infer)

    def __call__(self, seen: Seen, rng: np.random.Generator | None) -> Evaluated:
        """Batches are padded to a few sizes, since each size is compiled once."""
        count, seed = len(seen.legal_actions), np.zeros(2, np.int32)
        if count > _LARGEST_BATCH:
            starts = range(0, count, _LARGEST_BATCH)
            parts = [self(seen.take(slice(i, i + _LARGEST_BATCH)), rng) for i in starts]
            return Evaluated(*map(np.concatenate, zip(*parts, strict=True)))
        if rng and self.policy.spec.action_vector:
            seed = rng.integers(2**31 - 1, size=2, dtype=np.int32)
        size = next((x for x in (1, 8, 32) if count <= x), -(-count // 64) * 64)
        padded = seen if size == count else seen.take(np.arange(size) % count)
        found = self._compiled(*padded, seed, np.float32(bool(rng)))
        outputs, value, *samples = (x[:count] for x in found)
        value = value.astype(float) + self.policy.value_offset
        if samples:  # They were drawn from the policy, so their prior is even.
            return Evaluated(np.zeros(samples[0].shape[:2], np.float32), value, samples[0])
        indices = np.broadcast_to(np.arange(outputs.shape[1], dtype=np.int32), outputs.shape)
        return Evaluated(np.where(seen.legal_actions, outputs, -np.inf), value, indices)

    def _infer(
        self, seen: Tensors, legal: tf.Tensor, memory: Tensors, seed: tf.Tensor, explore: tf.Tensor
    ) -> Tensors:
        _, outputs, value, _ = self.policy.model.initial_inference(recall(seen, memory))
        if not isinstance(planner := self.policy.planner, SampledPlanner):
            return outputs, value
        noise = planner.noise(outputs, seed, explore)
        return outputs, value, planner.root_candidates(outputs, legal, noise, explore)


class SimulatorPlayer:
    """Plays in these environments, with the weights that the policy has now.

    An actor keeps the subtree of each move that it plays. A greedy move starts afresh, so that it
    depends on its position alone. Rows without an environment get an action of no meaning. With
    `sample`, a move is drawn from the search's policy.

    Attributes:
        search: holds the trees of the last step.
        guarded: with limits, how the last move fared in copies.
    """

    def __init__(
        self,
        network: Network,
        environments: Sequence[Environment | None],
        sample: bool,
        limits: Limits | None,
    ) -> None:
        config = network.policy.config
        assert isinstance(config, MuZeroConfig)
        self._policy, self._simulator = network.policy, network.simulator
        self._config, self._sample, self._limits = config, sample, limits
        self.guarded: Tried | None = None
        self._rows = np.flatnonzero([each is not None for each in environments])
        self._environments = [each for each in environments if each is not None]
        if not self._environments:
            raise UserError("--model=simulator needs environments that Python steps one by one.")
        self._memory_after = network.policy.memory_after
        self._model = SimulatedModel(network.simulator, config, network, self._memory_after)
        self.search = Search(self._model, config.chance_outcomes, config.max_depth)
        self._played: np.ndarray | None = None

    def forget(self, memory: Arrays, rows: np.ndarray) -> Arrays:
        """Drops these rows' trees too."""
        if self._played is not None:
            self._played[rows] = -1
        return self._policy.forget(memory, rows)

    def step(
        self,
        observation: Observation,
        legal_actions: np.ndarray,
        memory: Arrays,
        seed: np.ndarray,
        *,
        explore: bool,
        env_steps: int = 0,
        simulations: int = 0,
    ) -> Decision:
        """As `Policy.step`. Only the action and the memory have a row for an idle environment."""
        config, spec = self._config, self._policy.spec
        every, rng = (
            Seen(observation, legal_actions, memory),
            np.random.default_rng(seed.astype(np.uint32)),
        )
        self._model.rng = rng if explore else None
        boldness = explore and float(mcts.visit_softmax_temperature(config, env_steps))
        simulations = simulations or (config.greedy_simulations, config.num_simulations)[explore]
        if self._played is not None:
            self.search.play(self._played)
        with self._simulator.planning(self._environments) as states:
            to_play = np.array([each.latest.to_play for each in self._environments])
            roots = self._model.roots(states, every.take(self._rows), to_play)
            roots = roots._replace(evaluated=self._with_uniform_prior(roots.evaluated))
            rule = self._rule(rng, explore, boldness)
            result = self.search.run(roots, rule, simulations, in_waves=not explore)
            (logits, _, candidates), weights = roots.evaluated, result.action_weights
            chosen = self._chosen(result.action, logits, weights, boldness, rng)
            moves = candidates[np.arange(len(chosen)), chosen]
            for row, state in enumerate(states):
                if not self._limits:
                    break
                best_first = np.argsort(-weights[row], kind="stable")
                others = candidates[row, best_first[logits[row, best_first] > -np.inf]]
                ranked = [moves[row], *others]
                legal = legal_actions[self._rows[row]]
                self.guarded = guard(
                    self._simulator, spec, state, legal, ranked, self._limits, roots.seeds[row]
                )
                moves[row] = self.guarded.action
        # A kept node has sampled actions of its own, which replay would not know of.
        self._played = moves.copy() if explore and not spec.action_vector else None

        actions = np.zeros((len(legal_actions), *spec.action_shape), spec.action_dtype)
        actions[self._rows] = moves
        value = (result.value - self._policy.value_offset).astype(np.float32)
        recorded = {"policy": weights, "search_value": value}
        if spec.action_vector:
            recorded["candidates"] = candidates
        visits = result.visit_counts.sum(1)
        shares = result.visit_counts / visits[:, None]
        logged = {
            "actor/visit_entropy": -(shares * np.log(shares + (shares == 0))).sum(1),
            "actor/temperature": config.temperature * boldness,
            "actor/root_visits": visits,
        }
        memory = self._memory_after(every.observation, every.memory, actions)
        return Decision(actions, memory, recorded, logged, result)

    def _chosen(
        self,
        best: np.ndarray,
        logits: np.ndarray,
        weights: np.ndarray,
        boldness: float,
        rng: np.random.Generator,
    ) -> np.ndarray:
        if not self._policy.spec.action_vector:
            drawn = rules.best(rng.random(logits.shape), logits > -np.inf)
            is_random = rng.random(len(best)) < boldness * self._config.random_move_share
            best = np.where(is_random, drawn, best)
        return np.argmax(weights / rng.exponential(size=weights.shape), 1) if self._sample else best

    def _with_uniform_prior(self, evaluated: Evaluated) -> Evaluated:
        if not (share := self._config.uniform_prior_share):
            return evaluated
        legal = evaluated.logits > -np.inf
        prior = (1 - share) * rules.softmax(evaluated.logits) + share / legal.sum(1)[:, None]
        return evaluated._replace(logits=np.where(legal, np.log(prior), -np.inf))

    def _rule(self, rng: np.random.Generator, explore: bool, boldness: float) -> rules.Rule:
        config, temperature = self._config, self._config.temperature * boldness
        is_same = explore or config.eval_search == "same"
        if (config.search if is_same else config.eval_search) == "gumbel":
            return rules.Gumbel(rng, temperature, config.gumbel_actions, config.gumbel_value_scale)
        noise = (explore and not self._policy.spec.action_vector) * config.dirichlet_fraction
        return rules.Puct(
            rng, dirichlet_fraction=noise, temperature=temperature, **config.puct_constants
        )
