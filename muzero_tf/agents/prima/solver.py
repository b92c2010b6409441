"""Test time: no search, and only the operators with a positive logit are run."""

import collections
import logging
from typing import Any, NamedTuple, NoReturn

import numpy as np
import psutil
import tensorflow as tf

from muzero_tf.agents.prima import questions, serving, tasks
from muzero_tf.agents.prima.config import PrimaConfig
from muzero_tf.agents.prima.grading import grade
from muzero_tf.agents.prima.networks import PrimaNetworks
from muzero_tf.agents.prima.operators import DIRECT_TERNARY, OPERATORS, in_words
from muzero_tf.agents.prima.reasoner import initial_predicates
from muzero_tf.core.contract import Signature, Solver
from muzero_tf.errors import UserError
from muzero_tf.networks.weights import VariableSet

_TUPLES_AT_ONCE = 200_000  # Of arity 3, over a batch.
# How many arrays of one arity's size are alive at once, at most.
_COPIES = {"binary": 12, "ternary": 5, "direct ternary": 20}

_log = logging.getLogger(__name__)


class Result(NamedTuple):
    """`answer`: booleans in the task's shape. `plan`: `[steps, operators]` booleans."""

    answer: np.ndarray
    plan: np.ndarray


class Trial(NamedTuple):
    """The outcome on each of N instances. `plans` is `[N, steps, operators]`."""

    accuracy: np.ndarray
    wholly_right: np.ndarray
    returns: np.ndarray
    plans: np.ndarray


class PrimaSolver(Solver):
    """Runs eagerly, so that any size needs no compilation and unchosen operators cost nothing."""

    def __init__(self, config: PrimaConfig) -> None:
        self._config = config
        self.networks = PrimaNetworks(config.channels, np.random.default_rng(0))
        self.set_weights = VariableSet(self.networks.weights).write
        self.variables = [variable.value for variable in self.networks.variables]

    def answer(self, task: str, relations: Any, colours: Any = None) -> Result:
        """Answers one question about one graph or family.

        Args:
            task: its name.
            relations: `[n, n]` undirected edges; or `[n, n, 4]`, whether y is x's father, mother,
                son and daughter.
            colours: for `adjacent`, `[n]` integers from 0 to 3.
        """
        asked, *others = self._known(task)
        if others:
            raise UserError(f"Ask about one task at a time, not {task!r}.")
        given = questions.shaped(asked, relations)
        self._require_room(len(given), len(given) ** 2 * _COPIES["binary"])
        logits, plans = self.solve(questions.read(asked, given, colours))
        answer = tasks.answer_of(asked, tasks.Answers(*(x.numpy() > 0 for x in logits)))[0]
        if asked.name == "connectivity":  # The diagonal is not learned.
            np.fill_diagonal(answer, True)
        return Result(answer, plans[0])

    def act(self, *_: Any, **__: Any) -> NoReturn:
        """Refuses, for those who come from another agent."""
        raise UserError("PRIMA plays no environment. Call answer(task, relations).")

    value = act

    def signatures(self) -> dict[str, Signature]:
        """One for each task that was learned."""
        return serving.task_signatures(self.networks, self._config.chosen_tasks)

    def solve(
        self, instances: tasks.Instances, every_operator: bool | np.ndarray = False
    ) -> tuple[tasks.Answers[tf.Tensor], np.ndarray]:
        """The answers' logits, and the `[B, steps, operators]` plans that gave them.

        `every_operator` forces all operators on or, as a `[10]` mask, some of them.
        """
        size, asked = instances.colours.shape[:2]
        crowded = (instances.relations.any(axis=3).sum(axis=2) >= asked - tasks.STRANGERS).any()
        missing = max(tasks.FEWEST_OBJECTS - asked, tasks.STRANGERS * int(crowded))
        instances = tasks.with_strangers(instances, missing)
        n = instances.colours.shape[1]
        state, plan = initial_predicates(instances, self._config.channels), []
        for step, layer in enumerate(self.networks.reasoner.steps):
            chosen = every_operator | (
                self.networks.plan_logits(state, instances.task, step).numpy() > 0
            )
            if any(3 in OPERATORS[i] for i in np.flatnonzero(chosen.any(axis=0))):
                kind = "direct ternary" if chosen[:, DIRECT_TERNARY].any() else "ternary"
                self._require_room(n, size * n**3 * _COPIES[kind])
            state = layer(state, tf.constant(chosen))
            plan.append(chosen)
        unary, binary = self.networks.reasoner.answers(state)
        return tasks.Answers(unary[:, :asked], binary[:, :asked, :asked]), np.stack(plan, axis=1)

    def trial(
        self,
        task: tasks.Task,
        count: int,
        n: int,
        rng: np.random.Generator,
        positive: bool,
        excerpts: float = 0.0,
    ) -> Trial:
        """Solves fresh instances; if `positive`, only ones whose answer has a true entry."""
        self._require_room(n, n**2 * _COPIES["binary"])
        parts, size = [], max(_TUPLES_AT_ONCE // n**3, 1)
        for start in range(0, count, size):
            draw = tasks.draw_positive if positive else tasks.draw
            instances = draw(task, rng, min(size, count - start), n, excerpts)
            logits, plans = self.solve(instances)
            graded = grade(logits, tasks.labels(instances), instances.task)
            returns = graded.reward(self._config.reward).numpy() - plans.sum(axis=(1, 2))
            parts.append((graded.accuracy, graded.wholly_right, returns, plans))
        return Trial(*map(np.concatenate, zip(*parts, strict=True)))

    def report(
        self, names: str, count: int, nodes: int, people: int, rng: np.random.Generator
    ) -> tuple[list[float], dict[str, dict[str, Any]]]:
        if not self.networks.planning.numpy():
            _log.warning("These weights are from the warm-up, before any planning.")
        returns, rows = [], {}
        for task in self._known(names) if names else self._config.chosen_tasks:
            n = nodes if task.on_graphs else people
            trial = self.trial(task, count, n, rng, positive=False)
            returns += trial.returns.tolist()
            work = [operator.multiply_adds(n, self._config.channels) for operator in OPERATORS]
            plans = collections.Counter(map(in_words, trial.plans))
            rows[task.name] = {
                "objects": n,
                "accuracy": float(trial.accuracy.mean()),
                "wholly_right": float(trial.wholly_right.mean()),
                "operators": float(trial.plans.sum() / count),
                "multiply_adds": float((trial.plans @ work).sum() / count),
                "plan": plans.most_common(1)[0][0],
                "plan_share": plans.most_common(1)[0][1] / count,
            }
            if task.rare and n >= tasks.FEWEST_PEOPLE:
                right = self.trial(task, count, n, rng, positive=True).wholly_right
                rows[task.name]["wholly_right_with_a_positive"] = float(right.mean())
        return returns, rows

    def _known(self, names: str) -> tuple[tasks.Task, ...]:
        asked = tasks.tasks_named(names)
        if untrained := [task.name for task in asked if task not in self._config.chosen_tasks]:
            raise UserError(
                f"This run learned {self._config.tasks}, and not {', '.join(untrained)}."
            )
        return asked

    def _require_room(self, n: int, tuples: int) -> None:
        needed, available = 4 * tuples * self._config.channels, psutil.virtual_memory().available
        if needed > available:
            raise UserError(
                f"Reasoning over {n:,} objects needs about {needed / 1e9:,.1f} GB of memory, but "
                f"{available / 1e9:,.1f} GB is available. Ask about fewer objects."
            )
