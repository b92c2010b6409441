"""Learning: a warm-up of the reasoner alone, and then all three networks together."""

import copy
import functools
import logging
from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from muzero_tf import ops, seeding
from muzero_tf.agents.prima import tasks
from muzero_tf.agents.prima.config import PrimaConfig
from muzero_tf.agents.prima.loss import Batch, prima_loss
from muzero_tf.agents.prima.networks import PrimaNetworks
from muzero_tf.agents.prima.replay import Experience, TaskReplay
from muzero_tf.agents.prima.warmup import Warmup
from muzero_tf.core.contract import Learner, Metrics, State
from muzero_tf.core.learning.train_step import (
    Optimized,
    TrainStep,
    require_even_split,
    require_finite,
    require_finite_weights,
)
from muzero_tf.networks.weights import VariableSet, Weights
from muzero_tf.replay.table import Table

_log = logging.getLogger(__name__)


class PrimaLearner(Learner):
    """The networks, an AdamW for each, and a replay for each task."""

    def __init__(self, config: PrimaConfig, seed: int, strategy: tf.distribute.Strategy) -> None:
        require_even_split(config.batch_size, "--batch_size", strategy)
        self._config, self._seed, self._tasks = config, seed, config.chosen_tasks
        self._rng = seeding.stream(seed, "replay")
        self._replays = {
            task.name: TaskReplay(config.objects(task), config) for task in self._tasks
        }
        self._probabilities = tasks.probabilities(config.task_probabilities, self._tasks)
        self._warmup = Warmup(len(self._tasks), config.solved_share, config.warmup_patience)
        self._task_updates = np.zeros(len(self._tasks), np.int64)
        self._planning_updates: int | None = None  # None during the warm-up.
        with strategy.scope():
            self.networks = self._new_networks()
            value_rate = config.value_learning_rate or config.learning_rate
            parts = [
                self._part(self.networks.reasoner, config.learning_rate),
                self._part(self.networks.planner, config.planner_learning_rate),
                self._part(self.networks.critic, value_rate),
                self._part(self.networks.flip_losses, value_rate),
            ]
            self.train_step = TrainStep(
                strategy,
                lambda batch, _: prima_loss(self.networks, config, batch),
                parts,
                max_norm=config.max_grad_norm,
            )
        self._online = VariableSet(self.networks.weights)
        self._optimizers = VariableSet(self.train_step.optimizer_variables)
        self._new_optimizers = self._optimizers.read()

    @property
    def tables(self) -> Mapping[str, Table]:
        """Each task's instances and searched episodes."""
        instances = {name: replay.instances for name, replay in self._replays.items()}
        return instances | {f"{name}_searched": r.episodes for name, r in self._replays.items()}

    @property
    def can_update(self) -> bool:
        """Whether every task has an instance."""
        return all(len(replay.instances) for replay in self._replays.values())

    @property
    def warming_up(self) -> bool:
        """Whether planning has yet to begin."""
        return self._planning_updates is None

    @property
    def updates_left(self) -> dict[str, int]:
        """Planning has a budget of its own, as nobody knows how long the warm-up will take."""
        return {"planning_updates": self._config.planning_updates - (self._planning_updates or 0)}

    def observe(self, segment: Mapping[str, Experience]) -> None:
        """Adds each task's experience to its replay."""
        for name, experience in segment.items():
            self._replays[name].add(experience)

    def update(self, env_steps: int) -> Metrics:
        """Takes one gradient step, on one task."""
        probabilities = self._probabilities * (self._warmup.attention if self.warming_up else 1)
        place = int(self._rng.choice(len(self._tasks), p=probabilities / probabilities.sum()))
        task, size = self._tasks[place], self._config.batch_size
        sample = self._replays[task.name].sample(size, self._rng)
        instances, searched, is_episode, weights, _ = sample
        heads = np.tile(self._heads(task), (size, 1))
        batch = Batch(instances, searched, is_episode, weights, tasks.labels(instances), heads)
        step = np.array(self._planning_updates or 0, np.int64)
        *results, rate = self.train_step.compiled(batch, step)
        details, norms = tf.nest.map_structure(lambda x: x.numpy(), results)
        require_finite(details | {"gradient": norms})
        self._replays[task.name].update_priorities(
            sample, details["answer_loss"], details["value_error"]
        )
        self._task_updates[place] += 1
        if self._planning_updates is None:
            self._follow_warmup(place, details["wholly_right"].mean())
        else:
            self._planning_updates += 1
        optimizer = self.train_step.metrics(norms, rate)
        del optimizer["optimizer/dead_share"]  # An operator that no plan uses is meant to be idle.
        return {
            **{f"loss/{name}": details.pop(name)[is_episode] for name in ("policy", "value")},
            "loss/total": details.pop("total"),
            "learner/value_error": details.pop("value_error")[is_episode],
            **{f"{task.name}/{name}": samples for name, samples in details.items()},
            f"{task.name}/updates": self._task_updates[place],
            "warmup/attempt": self._warmup.attempt + 1,
            "warmup/finished": float(self._planning_updates is not None),
            **optimizer,
        }

    def get_weights(self) -> Weights:
        """The networks' weights, and whether the warm-up has ended."""
        planning = np.array(self._planning_updates is not None, np.float32)
        return {
            **require_finite_weights(self._online.read()),
            self.networks.planning.path: planning,
        }

    def start_from(self, weights: Weights, flags: Mapping[str, Any]) -> None:
        """The warm-up is left out if that run had finished its own, on all of these tasks."""
        self._online.write(weights)
        known = PrimaConfig.from_values(flags).chosen_tasks
        if weights[self.networks.planning.path] and all(task in known for task in self._tasks):
            self._planning_updates = 0

    def histograms(self) -> dict[str, np.ndarray]:
        """The norm of each parameter."""
        return {
            "norms/parameters": np.array([np.linalg.norm(w) for w in self.get_weights().values()])
        }

    def get_state(self) -> State:
        """Weights, optimisers, the warm-up's progress and the random stream."""
        return {
            "online": dict(self._online.read()),
            "optimizer": dict(self._optimizers.read()),
            "warmup": self._warmup.get_state(),
            "task_updates": self._task_updates.copy(),
            "planning_updates": self._planning_updates,
            "rng": self._rng.bit_generator.state,
            "priorities": {k: copy.deepcopy(x.priorities) for k, x in self._replays.items()},
        }

    def set_state(self, state: State) -> None:
        self._online.write(state["online"])
        self._optimizers.write({**self._new_optimizers, **state["optimizer"]})
        self._warmup.set_state(state["warmup"])
        self._task_updates = state["task_updates"].copy()
        self._planning_updates = state["planning_updates"]
        self._rng.bit_generator.state = state["rng"]
        for name, priorities in state["priorities"].items():
            self._replays[name].priorities = copy.deepcopy(priorities)

    def _new_networks(self) -> PrimaNetworks:
        rng = seeding.stream(self._seed, "init", self._warmup.attempt)
        return PrimaNetworks(self._config.channels, rng)

    def _part(self, network: keras.Layer, rate: float) -> Optimized:
        config = self._config
        optimizer = keras.optimizers.AdamW(
            rate, config.weight_decay, beta_2=0.99, name=f"{network.name}_adamw"
        )
        schedule = functools.partial(
            ops.linear_decay,
            initial=rate,
            final=rate * config.learning_rate_floor,
            horizon=config.planning_updates,
        )
        return Optimized(network.trainable_variables, optimizer, schedule)

    def _heads(self, task: tasks.Task) -> np.ndarray:
        """The warm-up trains every head that can be answered, as easy tasks lead to hard ones."""
        trained = [task]
        if self.warming_up:  # Only its own instances show `adjacent` the colours.
            trained += [
                t for t in self._tasks if t.on_graphs == task.on_graphs and t.name != "adjacent"
            ]
        return np.array([each in trained for each in tasks.TASKS], np.float32)

    def _follow_warmup(self, place: int, share: float) -> None:
        warmup = self._warmup
        warmup.record(place, share)
        if warmup.solved:
            _log.info(
                "The reasoner knows every task after %d updates. Planning begins.", warmup.updates
            )
            self._planning_updates = 0
        elif warmup.stuck:
            worst = self._tasks[int(warmup.shares.argmin())].name
            _log.info("The warm-up is stuck on %s, and starts again with new weights.", worst)
            warmup.restart()
            self._online.write(VariableSet(self._new_networks().weights).read())
            self._optimizers.write(self._new_optimizers)
