"""Decides whether a request starts, resumes or finds finished a run, and checks it."""

import contextlib
import dataclasses
import errno
import logging
import time
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from muzero_tf import tensorflow_setup
from muzero_tf.envs import source as env_source
from muzero_tf.envs.discovery import discover_spec
from muzero_tf.envs.opponents import matches
from muzero_tf.envs.simulators.audit import audit
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.envs.symmetries.verification import verified
from muzero_tf.errors import UserError
from muzero_tf.reporting import console
from muzero_tf.storage.run_directory import RunDirectory
from muzero_tf.training import recipes
from muzero_tf.training.config import RunConfig
from muzero_tf.training.progress import Callback, Run
from muzero_tf.training.settings import Settings, changes

_Launch = tuple[Settings, tuple[env_source.EnvSource, EnvSpec] | None]
_DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

_log = logging.getLogger(__name__)


def train(
    given: Mapping[str, Any],
    factory: env_source.EnvFactory | None = None,
    callback: Callback | None = None,
) -> Run:
    """Trains until a budget ends.

    Args:
        given: the flags that the user set, with their types.
        factory: makes the environment, in place of what `given["env"]` names.
        callback: sees each report, and may stop the run.
    """
    began = time.monotonic()
    asked = RunConfig.from_values(given)
    label = asked.env or asked.agent
    directory = RunDirectory(asked.run_dir) if asked.run_dir else RunDirectory.unique(label)
    with contextlib.ExitStack() as stack:
        stack.enter_context(console.showing_logs(asked.quiet))
        stack.enter_context(_explaining_a_full_disk(directory))
        if directory.can_resume():
            settings, env = resumed_run(given, factory)
            changed = changes(directory.stored_flags(), given)
            if _is_finished(directory.read_summary(), settings, changed):
                run = _result(directory)
                budget = "its budget" if run.stop_reason == "callback" else f"--{run.stop_reason}"
                _log.info("This run has finished. Raise %s to train on.", budget)
                return run
            stack.enter_context(directory.locked())  # A live run is refused before anything slow.
            if changed:
                _log.info("Continuing with %s.", ", ".join(changed.values()))
        else:
            settings, env = new_run(given, factory)
            reason = settings.origins.get("recipe")
            if reason == recipes.COMPLETE:
                _log.info("This run takes its flags as they are: %s.", reason)
            elif reason:
                taken = settings.run.recipe
                _log.info("Taking --recipe=%s, since %s. --print_config shows it.", taken, reason)

        _warn_of_flags(settings, given)
        # The checks above answer without TensorFlow.
        tensorflow_setup.start(
            one_device=settings.run.strategy == "auto",
            searches="num_simulations" in settings.agent.options(),
        )
        from muzero_tf.training import assembly

        assembly.run(settings, env, directory, began, callback)
        return _result(directory)


def resolved(given: Mapping[str, Any], factory: env_source.EnvFactory | None = None) -> Settings:
    """The settings that `train` would run with. Nothing is written."""
    resumes = given.get("run_dir") and RunDirectory(given["run_dir"]).can_resume()
    settings = (resumed_run if resumes else new_run)(given, factory)[0]
    with console.showing_logs():
        _warn_of_flags(settings, given)
    return settings


def _warn_of_flags(settings: Settings, given: Mapping[str, Any]) -> None:
    """These are not errors, since a preset may have set the flag."""
    for sentence in settings.idle_flags(given) + settings.stale_companions(given):
        _log.warning(sentence)


def resumed_run(given: Mapping[str, Any], factory: env_source.EnvFactory | None) -> _Launch:
    """Checks a request to continue the run in `--run_dir`."""
    checkpoints = RunDirectory(given["run_dir"]).checkpoints
    stored = checkpoints.read_latest(("format_version", "flags", "spec"), warn=False)
    settings = Settings.for_resume(given, stored["flags"])
    settings.run.check_request(given)
    if stored["spec"] is None:
        return settings, None
    source = env_source.find(factory or settings.run.env, settings.run.env_kwargs)
    if settings.run.env_kwargs and not ("env" in given or settings.run.allow_imports):
        env_source.require_environment_code(source)
    spec = EnvSpec.from_json(stored["spec"])
    discover_spec(source).require(spec, source.name)
    return settings, (source, spec)


def new_run(given: Mapping[str, Any], factory: env_source.EnvFactory | None = None) -> _Launch:
    """Checks a request for a new run."""
    asked = RunConfig.from_values(given)
    asked.check_request(given)
    if asked.has_own_tasks:
        return Settings.from_values(given), None
    if not asked.env:
        raise UserError("Say what to train on: --env=CartPole-v1, or --config=cartpole.")
    source = env_source.find(factory or asked.env, asked.env_kwargs)
    spec = discover_spec(source)
    opponent = matches.training_opponent(asked.eval_opponent, source, spec)
    settings = Settings.for_new_run({**given, "eval_opponent": opponent}, spec, source)
    spec = _tried(settings.agent, source, spec)
    origins = {"eval_opponent": "worked out from the environment"} if opponent else {}
    return dataclasses.replace(settings, origins={**settings.origins, **origins}), (source, spec)


def _tried(agent: Any, source: env_source.EnvSource, spec: EnvSpec) -> EnvSpec:
    """Tests the copies and the symmetries that the run will rely on, and adds the latter."""
    if agent.plans_with_simulator and (warning := audit(source, spec).warning):
        _log.warning(warning)
    if not getattr(agent, "symmetries", False):
        return spec
    symmetries, doubts = verified(source, spec)
    for doubt in doubts:
        _log.warning("%s --symmetries=false leaves them all out.", doubt)
    return dataclasses.replace(spec, symmetries=symmetries)


def _is_finished(summary: Mapping[str, Any], settings: Settings, changed: Collection[str]) -> bool:
    """Whether the budget that ended the run is unchanged, or some budget is used up."""
    return summary.get("status") == "finished" and bool(
        summary["stop_reason"] not in ("callback", *changed)
        or settings.stop_reason(
            summary["env_steps"], summary["wall_seconds"], summary["best_return"]
        )
    )


def _result(directory: RunDirectory) -> Run:
    summary: dict[str, Any] = directory.read_summary() | {"run_dir": directory.path}
    return Run(**{field.name: summary[field.name] for field in dataclasses.fields(Run)})


@contextlib.contextmanager
def _explaining_a_full_disk(directory: RunDirectory) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in _DISK_FULL:
            raise
        raise UserError(
            f"Cannot write to {directory.path}: {error.strerror}. The last checkpoint is intact. "
            f"Free some space, then resume with --run_dir={directory.path}."
        ) from None
