"""What `muzero_tf.load` returns."""

import dataclasses
import functools
import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

import numpy as np

from muzero_tf import seeding
from muzero_tf.envs.limits import Limits
from muzero_tf.envs.limits import read as read_limits
from muzero_tf.envs.logs import datasets
from muzero_tf.envs.spaces import stacked
from muzero_tf.errors import UserError
from muzero_tf.inference.acting import arguments
from muzero_tf.inference.acting.novelty import Novelty
from muzero_tf.inference.config import EvaluateConfig, ExportConfig
from muzero_tf.inference.snapshot import EnvSnapshot, Snapshot, TaskSnapshot

if TYPE_CHECKING:  # They import TensorFlow.
    from muzero_tf.core.contract import Player
    from muzero_tf.inference.acting.forecast import Forecast
    from muzero_tf.inference.acting.planning import Plan

_PASS_SIMULATOR = (
    "This agent searches the environment itself, so pass that to act or plan as simulator=env. For "
    "its weaker policy alone, which act_batch takes too, use load(run, num_simulations=0)."
)
_LONGEST_FORECAST = 1000
_LIMITS_KEPT = 8  # Sets of limits that stay ready for use.
_BATCH_SIZES = (1, 8, 32, 128)  # Each is compiled once. Others are padded, or cut into pieces.


@functools.cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count())


class _Saved:
    """The binaries `evaluate` and `export`, as methods."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot

    def evaluate(self, env: Any = None, episodes: int = 100, seed: int = 0, **flags: Any) -> dict:
        """Scores the agent on fresh episodes, and returns what `evaluate --json` prints.

        Args:
            env: a name, a function that makes an environment, or an environment, which is left
                open. By default, the one that scored the run.
            episodes: how many to play.
            seed: selects them.
            **flags: the other flags of `muzero_tf.evaluate`. `baseline` may be a rule itself, and
                `dataset` a DataFrame or a list of episodes.
        """
        from muzero_tf.inference.scoring import scoring

        env = flags.pop("eval_env", None) if env is None else env
        named, made = ({"env": env}, None) if isinstance(env, str) else ({}, env)
        logs = None
        if not isinstance(dataset := flags.pop("dataset", None), str | os.PathLike | None):
            logs, dataset = datasets.taken(dataset)
        named |= {"dataset": dataset} if dataset else {}
        config = EvaluateConfig.beside(
            self._snapshot.config, episodes=episodes, seed=seed, **named, **flags
        )
        return scoring.score(config, self._snapshot, made, logs)

    def export(self, path: str | os.PathLike, format: str = "saved_model", **flags: Any) -> dict:
        """Writes a "saved_model", "litert" or "onnx" model. Returns what `export --json` prints."""
        from muzero_tf.inference.exporting import exporting

        loaded = self._snapshot.config
        if milliseconds := flags.pop("milliseconds", None):
            loaded = dataclasses.replace(loaded, num_simulations=None, milliseconds=milliseconds)
        config = ExportConfig.beside(loaded, output=path, format=format, **flags)
        return exporting.export(config, self._snapshot)


class SavedSolver(_Saved):
    """An agent with tasks of its own. Its other methods, such as `answer`, are its solver's."""

    def __init__(self, snapshot: TaskSnapshot) -> None:
        super().__init__(snapshot)
        self._solver = snapshot.solver

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_solver"), name)


class SavedAgent(_Saved):
    """An agent that plays an environment.

    For an OpenSpiel run, the observation is the `pyspiel.State`, which also holds the mask. For
    one with `--model=simulator` it is the simulator too. Where several players move at once in it,
    `player` says whose move is wanted.
    """

    _snapshot: EnvSnapshot

    def __init__(self, snapshot: EnvSnapshot) -> None:
        super().__init__(snapshot)
        self._policy, self._spec = snapshot.policy, snapshot.spec
        self._read = arguments.Reader(snapshot)
        self._seed, self._rng = seeding.greedy_seed(), np.random.default_rng()
        self._within = functools.lru_cache(_LIMITS_KEPT)(snapshot.within)
        self.reset()

    @property
    def num_simulations(self) -> int | None:
        """The size of plan that `load` was given or chose. None is the run's own."""
        return self._snapshot.config.num_simulations

    @property
    def action_repeat(self) -> int:
        """For how many steps of the environment to hold each action, as in training."""
        return self._snapshot.settings.run.action_repeat

    @property
    def memory(self) -> tuple[np.ndarray, ...]:
        """What `act` remembers of its episode. Set it to an earlier one to go on from there."""
        return self._memory

    @memory.setter
    def memory(self, given: Any) -> None:
        self._memory = arguments.read_memory(given, self._policy.initial_memory(1))

    def reset(self, rows: Any = None, *, seed: int | None = None) -> None:
        """Forgets past observations. Call it at the start of each episode.

        Args:
            rows: only in these rows of `act_batch`, as indices or as booleans.
            seed: makes the draws of `sample=True` from here on repeatable.
        """
        if seed is not None:
            self._rng = seeding.stream(seed, "sample")
        if rows is None:
            self._memory = self._policy.initial_memory(1)
            self._batch_memory: tuple[np.ndarray, ...] = ()
        elif self._batch_memory:
            try:
                chosen = np.arange(len(self._batch_memory[0]))[rows].ravel()
            except IndexError as error:
                raise UserError(f"rows must be rows of the last batch: {error}.") from None
            self._batch_memory = self._policy.forget(self._batch_memory, chosen)

    def act(
        self,
        observation: Any,
        legal_actions: Any = None,
        sample: bool | None = None,
        *,
        simulator: Any = None,
        limits: Any = None,
        player: int | None = None,
    ) -> Any:
        """Returns a member of the action space.

        Args:
            observation: as the environment gives it.
            legal_actions: a 0/1 mask indexed by `action - start`. An agent that was trained with
                masks needs it, unless the observation holds it.
            sample: whether to draw the action from the agent's policy, and not take its best.
                By default only a mixed strategy does, which is PPO's in a game for several.
            simulator: the environment, in the state that gave the observation. The agent then
                searches copies of it, in place of any model that it has learned. An agent
                that was trained with `--model=simulator` needs it.
            limits: by key or index, the `(low, high)` that the observation should stay within.
                They are laid over the run's own.
            player: as the class says.
        """
        sample = self._policy.mixes if sample is None else sample
        encoded, legal = self._read.to_act(observation, legal_actions, player)
        if (simulator := self._simulator(observation, simulator)) is not None:
            mover: Player = self._simulator_planner.player(
                simulator, encoded, legal, sample, self._limits(limits, simulated=True)
            )
        else:
            mover = self._compiled_player(sample, limits)
        decision = mover.step(encoded, legal, self._memory, self._next_seed(sample), explore=False)
        self._memory = decision.memory
        return self._spec.decode_action(decision.action[0])

    def act_batch(
        self,
        observations: Any,
        legal_actions: Any = None,
        sample: bool | None = None,
        *,
        limits: Any = None,
        player: int | None = None,
    ) -> Any:
        """The actions of `act` for many observations, with a leading axis on every array.

        `observations` is a list of them, or has a leading axis as a `VectorEnv`'s do. An agent that
        remembers keeps an episode for each row, apart from that of `act`.
        """
        sample = self._policy.mixes if sample is None else sample
        observation, legal = self._read.batch(observations, legal_actions, player)
        count = len(legal)
        if self._spec.game and self._policy.needs_simulator:  # Each state is its own simulator.
            return np.array(
                [self.act(x, legal[i], sample, limits=limits) for i, x in enumerate(observations)],
                int,
            )
        memory = self._batch_memory or self._policy.initial_memory(count)
        if any(len(x) != count for x in memory):
            raise UserError(
                f"This agent remembers an episode for each of {len(memory[0])} rows, and now got "
                f"{count}. Call reset() to start others."
            )
        mover, spec = self._compiled_player(sample, limits), self._spec
        actions = np.zeros((count, *spec.action_shape), spec.action_dtype)
        starts = range(0, count, _BATCH_SIZES[-1])

        def act_on(start: int, seed: np.ndarray) -> None:
            rows = np.arange(start, min(start + _BATCH_SIZES[-1], count))
            padded = np.resize(rows, next(size for size in _BATCH_SIZES if size >= len(rows)))
            seen, past = (tuple(x[padded] for x in part) for part in (observation, memory))
            decision = mover.step(seen, legal[padded], past, seed, explore=False)
            for whole, new in zip(
                (actions, *memory), (decision.action, *decision.memory), strict=True
            ):
                whole[rows] = new[: len(rows)]

        # A search is mostly small operations that keep one core busy, so pieces run side by side.
        each = _threads().map if len(starts) > 1 else map
        list(each(act_on, starts, [self._next_seed(sample) for _ in starts]))
        self._batch_memory = memory if any(x.size for x in memory) else ()
        return spec.decode_actions(actions)

    def policy(
        self, observation: Any, legal_actions: Any = None, *, player: int | None = None
    ) -> np.ndarray:
        """By `action - start`, the probabilities with which `act(sample=True)` draws.

        With `--model=simulator` they are the network's, with no search. It changes no memory.
        """
        if self._spec.action_vector:
            raise UserError("policy needs a Discrete action space. act(sample=True) draws any.")
        seen = self._read.to_act(observation, legal_actions, player)
        odds = self._policy.sampler().probabilities(*seen, self._memory)[0].astype(float)
        return odds / odds.sum()

    def plan(
        self,
        observation: Any,
        legal_actions: Any = None,
        *,
        simulator: Any = None,
        limits: Any = None,
    ) -> "Plan":
        """The action of `act`, what each action is worth, and the line ahead.

        For an agent that remembers, call it before `act` on the same observation.
        """
        self._require_search("plan")
        seen = *self._read.to_act(observation, legal_actions), self._memory
        if (simulator := self._simulator(observation, simulator)) is not None:
            return self._simulator_planner.plan(
                simulator, *seen, self._limits(limits, simulated=True)
            )
        if self._policy.needs_simulator:
            raise UserError(_PASS_SIMULATOR)
        return self._planner.plan(*seen, self._limits(limits))

    def predict(self, observation: Any, actions: Any) -> "Forecast":
        """What follows if these actions are taken, one after another. It changes no memory."""
        self._require_forecasts("predict")
        try:
            actions = list(actions) if not isinstance(actions, Mapping | str) else None
        except TypeError:
            actions = None
        if not actions or len(actions) > _LONGEST_FORECAST:
            raise UserError(f"predict needs a list of 1 to {_LONGEST_FORECAST:,} actions.")
        try:
            encoded = self._spec.encode_actions(stacked(actions), len(actions))
        except UserError as error:
            raise type(error)(
                f"In a list of {len(actions)} actions, one for each step, {error}. A single action "
                "also goes in a list."
            ) from None
        seen, _ = self._read.one(observation)
        return self._forecaster.predict(seen, self._memory, encoded)

    def novelty(self, observation: Any) -> float:
        """From 0 to 1, the share of training states that are more familiar than this one."""
        self._require_forecasts("novelty")
        return float(self._novelty.of(self._read.one(observation)[0])[0])

    def value(
        self, observation: Any, legal_actions: Any = None, *, player: int | None = None
    ) -> float:
        """The expected discounted return of the player about to move, in reward units.

        For an agent that remembers, call it before `act` on the same observation. DQN, whose
        value is that of its best action, reads `legal_actions` if it is given.
        """
        encoded, mask = self._read.one(observation, legal_actions, player)
        # The mask that comes with an episode's last observation may allow nothing.
        legal = self._read.legal(mask if np.any(mask) else None)[None]
        return float(self._policy.value(encoded, legal, self._memory)[0])

    @functools.cached_property
    def _planner(self) -> Any:
        # They import TensorFlow.
        from muzero_tf.inference.acting import lookahead_planning, planning

        if isinstance(self._policy, lookahead_planning.LookaheadPolicy):
            return lookahead_planning.LookaheadPlanner(self._policy)
        return planning.Planner(self._policy)

    @functools.cached_property
    def _simulator_planner(self) -> Any:
        from muzero_tf.inference.acting import lookahead_planning, simulator_planning

        self._require_search("simulator=")
        if isinstance(self._policy, lookahead_planning.LookaheadPolicy):
            return lookahead_planning.LookaheadSimulatorPlanner(self._policy, self.action_repeat)
        return simulator_planning.SimulatorPlanner(self._policy, self.action_repeat)

    @functools.cached_property
    def _forecaster(self) -> Any:
        from muzero_tf.inference.acting.forecast import Forecaster

        return Forecaster(self._planner.foresight, self._read.experience.needed_for("predict"))

    @functools.cached_property
    def _novelty(self) -> Novelty:
        return Novelty(self._spec, self._read.experience.needed_for("novelty"))

    def _limits(self, given: Any, simulated: bool = False) -> Limits | None:
        """Copies of a simulator can keep them for any agent that is given those."""
        if simulated and not self._spec.multiplayer:
            return self._snapshot.limits(read_limits(given))
        return self._within(read_limits(given)).policy.limits

    def _require_forecasts(self, use: str) -> None:
        if not self._snapshot.has_forecasts:
            raise UserError(
                f"{use} needs a model of the observations. --agent=lookahead has one, unless "
                "--members is 0, as it is for pictures."
            )

    def _require_search(self, use: str) -> None:
        if self._snapshot.config.num_simulations == 0:
            raise UserError(f"{use} needs a search. Load the agent without num_simulations=0.")

    def _simulator(self, observation: Any, given: Any) -> Any:
        is_own = self._spec.game and self._policy.needs_simulator
        return observation if given is None and is_own else given

    def _compiled_player(self, sample: bool, limits: Any) -> "Player":
        if self._policy.needs_simulator:
            raise UserError(_PASS_SIMULATOR)
        policy = self._within(read_limits(limits)).policy
        return policy.sampler() if sample else policy

    def _next_seed(self, sample: bool) -> np.ndarray:
        return seeding.draw_stateless_seed(self._rng) if sample else self._seed
