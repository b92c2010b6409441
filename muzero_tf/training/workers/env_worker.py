"""The worker of an agent that plays an environment."""

import contextlib
import dataclasses
from collections.abc import Iterator

import numpy as np

from muzero_tf import seeding
from muzero_tf.core.acting import evaluator
from muzero_tf.core.acting.collector import Collector
from muzero_tf.core.config import EnvAgentConfig
from muzero_tf.core.contract import ActorOutput, EnvAgent, Scoring, State
from muzero_tf.envs.opponents import players
from muzero_tf.envs.source import EnvSource
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.envs.vector.batch import EnvBatch
from muzero_tf.envs.vector.batching import make_batch
from muzero_tf.errors import EnvironmentCrash, EnvironmentHang, UserError
from muzero_tf.networks.weights import Weights
from muzero_tf.training.baseline import Baseline
from muzero_tf.training.workers.worker import Candidate, Worker, WorkerSpec


@dataclasses.dataclass(frozen=True)
class EnvWorkerSpec(WorkerSpec):
    """A run on an environment. `config` is the settings' `agent`, and the rest is of `Inputs`."""

    agent: EnvAgent
    config: EnvAgentConfig
    spec: EnvSpec
    source: EnvSource | None
    scorer: tuple[EnvSource, EnvSpec] | None
    baseline: Baseline | None = None

    @property
    def can_score(self) -> bool:
        return self.scorer is not None

    @property
    def shares_environments(self) -> bool:
        """Whether it is known that evaluations need the very copies that collect."""
        if not (self.source and self.scorer and self.source.is_one_object):
            return self.spec.one_copy
        return self.source.name == self.scorer[0].name

    def make_worker(self, index: int) -> "EnvWorker":
        return EnvWorker(self, index)

    def description(self) -> State:
        return super().description() | {"spec": self.spec.to_json()}


class EnvWorker(Worker):
    """One policy, with environments for collecting and for evaluating, each made on first use.

    After an exception the environments are dropped, and the next call makes new ones. Where both
    sets cannot be open at once, they take turns, and the collector's episodes are played again.
    """

    def __init__(self, worker_spec: EnvWorkerSpec, index: int) -> None:
        self._worker_spec, self._index = worker_spec, index
        self._policy = worker_spec.agent.make_policy()
        self._opponent = players.built_in(worker_spec.settings.run.eval_opponent)
        self._collector: Collector | None = None
        self._evaluation_envs: EnvBatch | None = None
        self._collectors_made = 0
        scorer = worker_spec.scorer
        self._step_limit = scorer and worker_spec.settings.run.known_step_limit(*scorer)
        self._takes_turns = worker_spec.shares_environments
        self._set_aside: State | None = None  # The collector's state, during such a turn.
        self._can_replay = not worker_spec.spec.vector_size

    def compile(self) -> None:
        """Calls the policy once, on zeros."""
        spec, size = self._worker_spec.spec, self._worker_spec.config.num_envs
        observation = tuple(np.zeros((size, *leaf.shape), leaf.dtype) for leaf in spec.leaves)
        legal, seed = np.ones((size, spec.num_actions), bool), np.zeros(2, np.int32)
        self._policy.step(observation, legal, self._policy.initial_memory(size), seed, explore=True)

    def collect(self, weights: Weights, env_steps: int) -> ActorOutput:
        with self._using_collector(env_steps) as collector:
            output = collector.collect(weights, env_steps)
        if self._takes_turns and not self._can_replay:
            return output._replace(holds_evaluation=collector.is_in_first_episodes)
        return output

    def scoring(self, candidate: Candidate) -> Scoring:
        run = self._worker_spec.settings.run
        if candidate.baseline_on and (baseline := self._worker_spec.baseline):
            _close_quietly(self._evaluation_envs)  # It opens a copy of its own.
            self._evaluation_envs = None
            self._give_up_turn()
            return baseline.play(candidate.baseline_on, run.info_metrics)
        # A warm start gains little at a time, so its weights are all compared on the same episodes.
        same = run.eval_same_episodes or run.init_from
        rng = seeding.stream(run.seed, candidate.stream, 0 if same else candidate.counts.step)
        self._policy.set_weights(candidate.weights)
        envs = self._evaluation_envs = self._evaluation_envs or self._make_evaluation_envs()
        try:
            self._step_limit = self._step_limit or (
                yield from evaluator.step_limit(self._policy, envs, run.max_eval_episode_steps)
            )
            match = (
                run.eval_episodes,
                self._step_limit,
                rng,
                self._opponent,
                run.eval_min_steps,
                candidate.acting,
            )
            return (yield from evaluator.play_episodes(self._policy, envs, *match))
        except (Exception, EnvironmentHang):
            self._evaluation_envs = None
            _close_quietly(envs)
            raise

    def get_state(self) -> State | None:
        """The collector's state, if there is a collector."""
        return self._collector.get_state() if self._collector else self._set_aside

    def set_state(self, state: State, env_steps: int) -> None:
        """Returns to the episodes that were being played."""
        with self._using_collector(env_steps) as collector:
            collector.set_state(state)

    def close(self) -> None:
        _close_quietly(self._collector)
        _close_quietly(self._evaluation_envs)

    def _give_up_turn(self) -> None:
        if self._takes_turns and self._collector:
            self._set_aside = self._collector.get_state() if self._can_replay else None
            _close_quietly(self._collector)
            self._collector = None

    def _make_evaluation_envs(self) -> EnvBatch:
        worker_spec, run = self._worker_spec, self._worker_spec.settings.run
        assert worker_spec.scorer is not None
        self._give_up_turn()
        source = dataclasses.replace(worker_spec.scorer[0], info_metrics=run.info_metrics)
        spec = dataclasses.replace(worker_spec.scorer[1], one_copy=worker_spec.spec.one_copy)
        processes = 0 if self._opponent else run.env_processes  # An opponent needs them here.
        try:
            return make_batch(source, spec, worker_spec.config.num_envs, processes, or_fewer=True)
        except EnvironmentCrash:
            if not self._collector:
                raise
        self._takes_turns = True  # The collector may hold every copy that there can be.
        return self._make_evaluation_envs()

    @contextlib.contextmanager
    def _using_collector(self, env_steps: int) -> Iterator[Collector]:
        if self._collector is None:
            if self._takes_turns:
                _close_quietly(self._evaluation_envs)
                self._evaluation_envs = None
            settings = self._worker_spec.settings
            # The counts keep a replacement from playing its forerunner's episodes again.
            path = ("actor", self._index, env_steps, self._collectors_made)
            self._collectors_made += 1
            rng = seeding.stream(settings.run.seed, *path)
            openings = range(self._worker_spec.config.random_opening_moves + 1)
            assert self._worker_spec.source is not None
            source = dataclasses.replace(self._worker_spec.source, opening_moves=openings)
            config, spec = self._worker_spec.config, self._worker_spec.spec
            try:
                envs = make_batch(source, spec, config.num_envs, settings.run.env_processes)
            except (UserError, EnvironmentCrash):
                if not self._evaluation_envs:
                    raise
                _close_quietly(self._evaluation_envs)  # They may be all that there can be.
                self._evaluation_envs, self._takes_turns = None, True
                envs = make_batch(source, spec, config.num_envs, settings.run.env_processes)
            try:
                self._collector = Collector(
                    self._policy, envs, config, self._index, rng, source.info_metrics
                )
            except (Exception, EnvironmentHang):
                _close_quietly(envs)
                raise
        try:
            if state := self._set_aside:
                self._set_aside, self._can_replay = None, self._collector.set_state(state)
            yield self._collector
        except (Exception, EnvironmentHang):
            self._collector, broken = None, self._collector
            _close_quietly(broken)
            raise


def _close_quietly(environments: Collector | EnvBatch | None) -> None:
    # A broken environment may fail again here, which must not hide the first failure.
    if environments is not None:
        with contextlib.suppress(Exception):
            environments.close()
