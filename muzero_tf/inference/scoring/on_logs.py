"""`evaluate --dataset`: what a saved agent would score, by logs alone."""

import dataclasses
from typing import Any

import numpy as np

from muzero_tf.envs.logs import datasets
from muzero_tf.envs.logs.tables.config import Columns
from muzero_tf.errors import UserError
from muzero_tf.inference.config import EvaluateConfig
from muzero_tf.inference.snapshot import EnvSnapshot
from muzero_tf.training.estimation import steps
from muzero_tf.training.estimation.estimator import Estimator, cannot_tell


def estimate(config: EvaluateConfig, snapshot: EnvSnapshot, passed: Any = None) -> dict[str, Any]:
    """Of the run's own logs, it judges by those that were held out. `passed` is from Python."""
    run, spec = snapshot.settings.run, snapshot.spec
    if snapshot.policy.needs_simulator:
        raise UserError("This agent needs its simulator. Estimate its policy: --num_simulations=0.")
    own = {name: getattr(config, name) for name in Columns.options() if getattr(config, name)}
    columns = dataclasses.replace(Columns.from_values(vars(run)), **own)
    logs = datasets.read(config.dataset, columns) if passed is None else passed
    if (datasets.action_repeat(config.dataset, passed) or run.action_repeat) != run.action_repeat:
        raise UserError(f"These logs were not recorded with --action_repeat={run.action_repeat}.")
    dataset = datasets.arranged(logs, columns, spec)
    episodes, is_own = dataset.encoded(spec), dataset.digest(spec) == spec.logs_digest
    parts, stored = steps.stretches(episodes), snapshot.directory.checkpoints.read_logs()
    notes = {"report": list(dataset.report), "learned_from": is_own and not stored}
    if reason := steps.why_no_estimate(parts, spec):
        return cannot_tell([x.total for x in episodes], reason) | notes
    chosen = [parts[i] for i in steps.sample(parts)]
    judged = steps.Steps.of(chosen, np.ones(len(chosen), bool))
    judged = steps.Steps.from_state(stored) if is_own and stored else judged
    return Estimator(judged, spec, config.seed).of(snapshot.policy) | notes
