"""Builds the parts of a run, restores them from its checkpoint, and takes them down again."""

import contextlib
import logging
from typing import Any

from muzero_tf.agents import registry
from muzero_tf.core.acting import logged
from muzero_tf.core.config import EnvAgentConfig
from muzero_tf.core.contract import Learner, State
from muzero_tf.reporting.console import ProgressBar
from muzero_tf.reporting.episode_log import EpisodeLog
from muzero_tf.reporting.metrics_log import MetricsLog
from muzero_tf.reporting.reporter import Reporter
from muzero_tf.reporting.summaries import Summaries
from muzero_tf.storage.run_directory import RunDirectory
from muzero_tf.training import baseline, carry_over, devices
from muzero_tf.training.interrupts import Interrupts
from muzero_tf.training.loop.progress import Callback, Progress
from muzero_tf.training.loop.runner import Runner
from muzero_tf.training.setup import memory, sizes
from muzero_tf.training.setup.inputs import Inputs
from muzero_tf.training.setup.settings import Settings
from muzero_tf.training.setup.warm_start import WarmStart
from muzero_tf.training.workers.env_worker import EnvWorkerSpec
from muzero_tf.training.workers.task_worker import TaskWorkerSpec
from muzero_tf.training.workers.transport import InProcess, Transport
from muzero_tf.training.workers.worker import WorkerSpec

_log = logging.getLogger(__name__)


def run(
    settings: Settings,
    inputs: Inputs | None,
    start: WarmStart | None,
    directory: RunDirectory,
    began: float,
    warnings: list[str],
    callback: Callback | None = None,
) -> None:
    """Trains in `directory`. What can refuse the request is built before the folder is touched."""
    worker_spec = _make_worker_spec(settings, inputs)
    if settings.run.check_memory:
        private_ray = settings.run.num_actors and not settings.run.cluster
        local_actors = settings.run.num_actors + 1 if private_ray else 0
        memory.check_replay_fits(worker_spec.agent.replay_bytes(), local_actors)
    strategy, weights = devices.make_strategy(settings.run), None
    if start and inputs:
        assert isinstance(worker_spec, EnvWorkerSpec)
        if (weights := carry_over.starting_weights(start, worker_spec, inputs)) is None:
            settings, start = start.cold(settings), None
            worker_spec = _make_worker_spec(settings, inputs)
    learner = worker_spec.agent.make_learner(settings.run.seed, strategy)
    if start:
        learner.start_from(weights or start.fitted(learner.get_weights(), settings), start.flags)
    if inputs and inputs.logs:
        assert isinstance(worker_spec, EnvWorkerSpec)
        recorded = worker_spec.agent.logged_columns
        for segment in logged.segments(inputs.logs, worker_spec.config, recorded):
            learner.observe(segment)
    with contextlib.ExitStack() as stack:
        if settings.run.num_actors:
            _connect_to_ray(settings, inputs, learner, stack)
        stack.enter_context(directory.locked())
        state = _restore_or_begin(directory, learner, settings.run.resume_without_replay)
        if inputs and inputs.held_out:
            directory.checkpoints.save_logs(inputs.held_out.to_state())
        first = {"began_anew": bool(settings.run.init_from) and not start}
        progress = Progress(**state["progress"] or first)
        directory.write_config(settings.stored_values())
        verb = f"Resuming at step {progress.step:,}:" if progress.step else "Training"
        names = (
            settings.run.env * bool(settings.agent.max_env_steps),
            getattr(settings.agent, "dataset", ""),
        )
        subject = f" on {' and '.join(filter(None, names))}" if inputs else ""
        _log.info("%s %s%s, in %s", verb, settings.run.agent, subject, directory.name)

        interrupts = stack.enter_context(Interrupts())  # After Ray, which takes over SIGTERM.
        transport = _make_transport(worker_spec, state["workers"], progress, interrupts)
        stack.callback(transport.close)
        reporter = _make_reporter(settings, directory, progress, state["event_files"])
        stack.callback(reporter.close)
        parts = (worker_spec, directory, learner, transport, reporter, interrupts)
        runner = Runner(*parts, progress, state["published"], began, warnings, callback)
        del state  # It holds a copy of replay's newest rows.
        runner.run()


def _make_worker_spec(settings: Settings, inputs: Inputs | None) -> WorkerSpec:
    if inputs is None:
        return TaskWorkerSpec(settings, registry.make_agent(settings.agent))
    assert isinstance(settings.agent, EnvAgentConfig)
    agent = registry.make_agent(settings.agent, inputs.spec)
    played = inputs.spec, inputs.source, inputs.scorer
    rival = baseline.of_run(settings.run, inputs.scorer)
    return EnvWorkerSpec(settings, agent, settings.agent, *played, rival)


def _connect_to_ray(
    settings: Settings, inputs: Inputs | None, learner: Learner, stack: contextlib.ExitStack
) -> None:
    from muzero_tf.training.ray import session, transport  # One process needs no Ray.

    run, weight_bytes = settings.run, sum(x.nbytes for x in learner.get_weights().values())
    spec = inputs.spec if inputs else None
    in_flight = sizes.bytes_in_flight(settings.agent, spec, run.num_actors, weight_bytes)
    if stack.enter_context(session.connected(run.cluster, run.num_actors, in_flight)):
        transport.check_gpus(run)


def _make_transport(
    worker_spec: WorkerSpec, episodes: State | None, progress: Progress, interrupts: Interrupts
) -> Transport:
    lost = episodes is None or worker_spec.settings.run.num_actors
    if progress.env_steps and lost and isinstance(worker_spec, EnvWorkerSpec):
        _log.info("The episodes that were under way are not continued. New ones begin.")
    if not worker_spec.settings.run.num_actors:
        return InProcess(worker_spec, episodes, interrupts)
    from muzero_tf.training.ray.transport import OnRay

    return OnRay(worker_spec, interrupts)


def _restore_or_begin(directory: RunDirectory, learner: Learner, without_replay: bool) -> State:
    if directory.can_resume():
        state = directory.checkpoints.restore(learner.tables, without_replay)
        learner.set_state(state["learner"])
        return state
    # The summary marks the folder as a run's, so it is written first.
    directory.write_summary({"status": "running", "env_steps": 0})
    return {"progress": {}, "published": learner.get_weights(), "workers": None, "event_files": {}}


def _make_reporter(
    settings: Settings, directory: RunDirectory, progress: Progress, event_files: dict[str, int]
) -> Reporter:
    minutes = settings.run.max_minutes
    spent = progress.wall_seconds - progress.closing_seconds
    seconds_left = None if minutes is None else 60 * minutes - spent
    agent: Any = settings.agent
    if (before_play := agent.pacing.dataset_updates) is None:
        total, unit = agent.max_updates or agent.dataset_updates, "updates"
    else:
        total, unit = before_play + agent.max_env_steps, "steps"
    return Reporter(
        MetricsLog(directory.metrics, progress.step, directory.require_lease),
        EpisodeLog(directory.episodes, progress.env_steps, settings.run.log_episodes),
        Summaries(directory.tensorboard, event_files),
        ProgressBar(progress.step, total, seconds_left, settings.run.quiet, unit),
        progress.counts,
    )
