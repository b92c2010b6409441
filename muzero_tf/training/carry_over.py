"""Finds out what of another run's agent still holds in the new task, before a warm start."""

import contextlib
import logging

import tensorflow as tf

from muzero_tf.core.acting import evaluator, logged
from muzero_tf.core.contract import Acting, Paired
from muzero_tf.core.learning import units
from muzero_tf.networks.weights import Weights
from muzero_tf.reporting.counts import Counts
from muzero_tf.training.setup.inputs import Inputs
from muzero_tf.training.setup.warm_start import WarmStart
from muzero_tf.training.workers.env_worker import EnvWorker, EnvWorkerSpec
from muzero_tf.training.workers.worker import Candidate

_MEASURED_STEPS = 1000

_log = logging.getLogger(__name__)


def starting_weights(
    start: WarmStart, worker_spec: EnvWorkerSpec, inputs: Inputs
) -> Weights | None:
    """The old weights in the new task's units, or None if they would only be in the way."""
    with contextlib.closing(worker_spec.make_worker(0)) as worker:

        def returns(
            weights: Weights, acting: Acting = worker_spec.settings.run.eval_acting
        ) -> list:
            candidate = Candidate(weights, Counts(0), "warm start", acting)
            return evaluator.finish(worker.scoring(candidate)).returns

        old, measured = _old_and_measured(start, worker_spec, inputs, worker)
        old = units.with_new_rewards(old, measured)
        rescaled = units.with_new_observations(old, measured)
        if not worker_spec.can_score:
            return rescaled
        weights, scores = old, returns(old)
        # An untrained agent sees other states than a skilled one does, so play has the last word.
        for each in (units.with_new_observations(old, measured, only="origin"), rescaled):
            if each is not old and Paired.of(others := returns(each), scores).is_ahead:
                weights, scores = each, others
        if weights is not old:
            _log.info("The observations are in other units, so their scales are measured again.")
        if Paired.of(scores, returns(weights, "random")).is_ahead or not start.beat_random:
            return weights
    # Habits that no longer pay take longer to unlearn than new ones take to learn.
    _log.warning(
        "The agent of %s plays this task no better than a random policy does, so the run starts "
        "from new weights.",
        start.folder,
    )
    return None


def _old_and_measured(
    start: WarmStart, worker_spec: EnvWorkerSpec, inputs: Inputs, worker: EnvWorker
) -> tuple[Weights, Weights]:
    """The latter have the statistics that a new run would begin with."""
    settings, agent = worker_spec.settings, worker_spec.agent
    learner = agent.make_learner(settings.run.seed, tf.distribute.get_strategy())
    fresh, steps = learner.get_weights(), 0
    old = start.fitted(fresh, settings)
    if inputs.logs:
        for segment in logged.segments(inputs.logs, worker_spec.config, agent.logged_columns):
            learner.observe(segment)
    while not inputs.logs and steps < min(_MEASURED_STEPS, settings.agent.max_env_steps):
        output = worker.collect(fresh, 0)
        learner.observe(output.segment)
        steps += output.env_steps
    return old, learner.get_weights()
