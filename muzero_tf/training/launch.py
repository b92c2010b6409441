"""Decides whether a request starts, resumes or finds finished a run, and checks it."""

import contextlib
import dataclasses
import logging
import time
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

from muzero_tf import files, tensorflow_setup
from muzero_tf.agents import registry
from muzero_tf.config.options import values_of
from muzero_tf.envs import arguments, rules
from muzero_tf.envs import source as env_source
from muzero_tf.envs.hangs import watchdog
from muzero_tf.envs.opponents import matches
from muzero_tf.envs.probes import observations, trial
from muzero_tf.envs.probes.findings import findings
from muzero_tf.envs.simulators.audit import audit
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.envs.symmetries.verification import verified
from muzero_tf.errors import UserError
from muzero_tf.reporting import console
from muzero_tf.reporting.warning_log import keeping_warnings
from muzero_tf.storage.run_directory import RunDirectory, is_complete
from muzero_tf.training.config import RunConfig
from muzero_tf.training.loop.progress import Callback, Run
from muzero_tf.training.setup import edits, inputs, memory, recipes, sizes, stored_logs
from muzero_tf.training.setup.inputs import Inputs, Passed
from muzero_tf.training.setup.settings import Settings, changes, refuse_unused
from muzero_tf.training.setup.warm_start import WarmStart

_TRIAL_STEPS, _TRIAL_SECONDS = 400, 3.0
_GAME_TRIAL_STEPS = 6000  # Most games pay only at their end, and each seat must be paid often.

_log = logging.getLogger(__name__)


class Launch(NamedTuple):
    """A request that has been checked. An agent with tasks of its own has no `inputs`."""

    settings: Settings
    inputs: Inputs | None = None
    start: WarmStart | None = None


@files.keeping_the_working_folder()
def train(
    given: Mapping[str, Any],
    passed: Passed | None = None,
    callback: Callback | None = None,
) -> Run:
    """Trains until a budget ends.

    Args:
        given: the flags that the user set, with their types.
        passed: by flag, the objects that stand in place of what it names.
        callback: sees each report, and may stop the run.
    """
    began = time.monotonic()
    asked = RunConfig.from_values(given)
    label = asked.env or given.get("agent", "run")
    directory = RunDirectory(asked.run_dir) if asked.run_dir else RunDirectory.unique(label)
    given = {**given, "run_dir": directory.name}
    with contextlib.ExitStack() as stack:
        stack.enter_context(console.showing_logs(asked.quiet))
        stack.enter_context(_explaining_file_errors(directory))
        stack.enter_context(watchdog.watching(asked.call_limits()))
        warnings = stack.enter_context(
            keeping_warnings(directory.read_summary().get("warnings", ()))
        )
        if directory.can_resume():
            given = edits.edited_flags(directory, given) | given
            settings, found, start = resumed_run(given, passed or {})
            taken = settings.stored_values()
            changed = changes(directory.stored_flags(), {k: taken[k] for k in given if k in taken})
            if _is_finished(directory.read_summary(), settings, changed):
                run = _result(directory)
                budget = "its budget" if run.stop_reason == "callback" else f"--{run.stop_reason}"
                _log.info(
                    "This run has finished, and its scores are from then. Raise %s to train on, "
                    "or give another --run_dir to start again.",
                    budget,
                )
                if changed:
                    _log.info("Until then, this changes nothing: %s.", ", ".join(changed.values()))
                return run
            stack.enter_context(directory.locked())  # A live run is refused before anything slow.
            if changed:
                _log.info("Continuing with %s.", ", ".join(changed.values()))
        else:
            settings, found, start = new_run(given, passed)
            if "agent" not in given and not start:
                _log.info(
                    "Taking --agent=%s, since %s.", settings.run.agent, settings.origins["agent"]
                )
            reason = settings.origins.get("recipe")
            if reason == recipes.COMPLETE:
                _log.info("This run takes its flags as they are: %s.", reason)
            elif reason and given.get("recipe", "auto") == "auto":
                recipe = settings.run.recipe
                _log.info("Taking --recipe=%s, since %s. --print_config shows it.", recipe, reason)
            if getattr(settings.agent, "memory", False) and "predict" in (
                reason := settings.origins.get("memory", "")
            ):
                _log.info("Taking --memory, since %s. Call reset() before each episode.", reason)

        _warn_of_flags(settings, given)
        if settings.run.check_memory:
            memory.check_fits(sizes.needs(settings.agent, found.spec if found else None))
        # The checks above answer without TensorFlow.
        tensorflow_setup.start(searches="num_simulations" in settings.agent.options())
        from muzero_tf.training import assembly

        assembly.run(settings, found, start, directory, began, warnings, callback)
        return _result(directory)


@files.keeping_the_working_folder()
def resolved(given: Mapping[str, Any], passed: Passed | None = None) -> Settings:
    """The settings that `train` would run with. Nothing is written."""
    resumes = given.get("run_dir") and RunDirectory(given["run_dir"]).can_resume()
    if resumes:
        given = edits.edited_flags(RunDirectory(given["run_dir"]), given) | dict(given)
    with console.showing_logs(), watchdog.watching(RunConfig.from_values(given).call_limits()):
        settings = (resumed_run if resumes else new_run)(given, passed or {}).settings
        _warn_of_flags(settings, given)
    return settings


def _warn_of_flags(settings: Settings, given: Mapping[str, Any]) -> None:
    """These are not errors, since a preset may have set the flag."""
    for sentence in settings.idle_flags(given) + settings.stale_companions(given):
        _log.warning(sentence)


def resumed_run(given: Mapping[str, Any], passed: Passed) -> Launch:
    """Checks a request to continue the run in `--run_dir`."""
    directory = RunDirectory(given["run_dir"])
    stored = directory.checkpoints.read_latest((), warn=False)
    source = stored["flags"].get("init_from")
    if source and not rules.is_named(source) and "env_kwargs" in given and "env" not in given:
        # The same command again: its arguments were laid over those of `--init_from`.
        laid = arguments.overlaid(stored["flags"]["env_kwargs"], given["env_kwargs"])
        given = {**given, "env_kwargs": laid}
    settings = Settings.for_resume(given, stored["flags"])
    run, plays = settings.run, settings.agent.max_env_steps > 0
    run.check_request(given)
    watchdog.current().limits = run.call_limits()
    if stored["spec"] is None:
        return Launch(settings)
    spec = EnvSpec.from_json(stored["spec"])
    if spec.one_copy and given.get("num_envs", 1) != 1:
        raise UserError("This run's environment allows one copy at a time, so --num_envs is 1.")
    stored_logs.require_unchanged(directory, settings, spec, passed.get("dataset"))
    found = inputs.for_resume(run, plays, spec, passed, "env" in given)
    trusted = ("eval_env" if run.eval_env else "env") in given
    found = _checked(inputs.with_scorer(found, run, passed, trusted), settings)
    if found.scorer and run.eval_opponent:
        name = matches.able_opponent(
            given.get("eval_opponent", ""), run.eval_opponent, *found.scorer
        )
        settings = dataclasses.replace(settings, run=dataclasses.replace(run, eval_opponent=name))
    return Launch(settings, found)


def new_run(given: Mapping[str, Any], passed: Passed | None = None) -> Launch:
    """Checks a request for a new run."""
    is_warm = given.get("init_from") and not rules.is_named(given["init_from"])
    start = WarmStart.read(given) if is_warm else None
    subject, passed = start.subject(given) if start else {}, passed or {}
    subject |= inputs.implied_by_logs(values_of(subject) | dict(given), passed)
    given = {**values_of(subject), **given, **(start.env_kwargs(given) if start else {})}
    inherited = start.inherited(given) if start else {}
    asked = RunConfig.from_values(given)
    asked.check_request(given)
    origins = {name: flag.origin for name, flag in subject.items()}
    if (
        rules.is_named(asked.init_from)
        and "agent" in given
        and "dataset" not in registry.config_type(asked.agent).options()
    ):
        raise UserError(
            f"--agent={asked.agent} cannot learn from a rule. Use lookahead, muzero or dqn."
        )
    if asked.has_own_tasks:
        if start:
            start.spec_for(None, "")
        defaults = recipes.for_own_tasks(registry.config_type(asked.agent), given, inherited)
        origins |= {name: flag.origin for name, flag in defaults.items() if name != "recipe"}
        return Launch(Settings.from_values(values_of(defaults) | given, origins), None, start)
    if "agent" in given and (given.get("dataset") or given.get("max_env_steps") == 0):
        refuse_unused(given)  # An agent that takes no logs says so before they are read.
    found = inputs.for_new_run(given, passed, trusted="env" not in subject)
    found = inputs.with_copies_tried(found, given)
    spec = (start and start.spec_for(found.spec, asked.env or given["dataset"])) or found.spec
    found = inputs.with_scorer(inputs.with_spec(found, spec), asked, passed)
    found = inputs.with_logs_held_out(found)
    if "agent" not in given:
        given["agent"], origins["agent"] = registry.choose(spec, given)
    settings = Settings.for_new_run(given, spec, found.source, found.logs, inherited)
    settings = dataclasses.replace(settings, origins={**settings.origins, **origins})
    found = _checked(found, settings)
    if found.scorer and (opponent := matches.training_opponent(asked.eval_opponent, *found.scorer)):
        run = dataclasses.replace(settings.run, eval_opponent=opponent)
        origins = {**settings.origins, "eval_opponent": "worked out from the environment"}
        settings = dataclasses.replace(settings, run=run, origins=origins)
    if found.source:
        _heed_findings(found.source, found, settings.agent)
        found = dataclasses.replace(found, spec=_tried(settings.agent, found.source, spec))
    return Launch(settings, found, start)


def _checked(found: Inputs, settings: Settings) -> Inputs:
    """Refuses flags that these environments cannot serve."""
    agent: Any = settings.agent
    if settings.run.stop_at_return is not None and not found.scorer:
        _log.warning("--stop_at_return has no effect without an environment to score on.")
    if found.spec.vector_size and found.source:
        if settings.run.env_processes or agent.plans_with_simulator:
            flag = "--env_processes" if settings.run.env_processes else "--model=simulator"
            raise UserError(f"{flag} needs an --env that makes one environment, not a VectorEnv.")
        if agent.num_envs != found.spec.vector_size:
            raise UserError(f"--num_envs must be {found.spec.vector_size}, as the VectorEnv has.")
    if agent.plans_with_simulator:
        if found.source:
            audit(found.source, found.spec)
        if found.scorer and found.scorer[0] is not found.source:
            audit(*found.scorer)
    return found


def _heed_findings(source: env_source.EnvSource, found: Inputs, agent: Any) -> None:
    """Those that `check` prints, from a shorter trial, and one on the logs."""
    spec = found.spec
    steps = _GAME_TRIAL_STEPS if spec.multiplayer and not spec.game else _TRIAL_STEPS
    played = trial.play(source, steps, _TRIAL_SECONDS, spec=spec)
    of_logs = observations.far_from_logs(played, spec, found.logs, plays=agent.max_env_steps > 0)
    for level, topic, message in (*findings(played), *of_logs):
        if level == "error" and topic != "failure":  # The run itself handles a failure.
            raise UserError(f"{source.name}: {message}")
        if level == "warning":
            _log.warning("%s", message)
        elif topic == "actions":
            _log.info("%s", message)


def _tried(agent: Any, source: env_source.EnvSource, spec: EnvSpec) -> EnvSpec:
    """Tests the symmetries that the run will rely on, and adds them."""
    if not getattr(agent, "symmetries", False):
        return spec
    symmetries, doubts = verified(source, spec)
    for doubt in doubts:
        _log.warning("%s", doubt)
    return dataclasses.replace(spec, symmetries=symmetries)


def _is_finished(summary: Mapping[str, Any], settings: Settings, changed: Collection[str]) -> bool:
    """Whether the budget that ended the run is unchanged, or some budget is used up."""
    return is_complete(summary) and bool(
        summary["stop_reason"] not in ("callback", "dataset_updates", *changed)
        or settings.stop_reason(
            summary["env_steps"],
            summary["updates"],
            summary["wall_seconds"] - summary.get("closing_seconds", 0),
            summary["best_return"],
        )
    )


def _result(directory: RunDirectory) -> Run:
    summary: dict[str, Any] = directory.read_summary() | {"run_dir": directory.as_given}
    names = summary.keys() & {field.name for field in dataclasses.fields(Run)}
    return Run(**{name: summary[name] for name in names})


@contextlib.contextmanager
def _explaining_file_errors(directory: RunDirectory) -> Iterator[None]:
    """Any other `OSError` than of the run's files or a full disk may be from the user's code."""
    try:
        yield
    except OSError as error:
        if isinstance(error, files.FileError):
            cause = str(error)
        elif error.errno in files.DISK_FULL:
            cause = f"A file cannot be written: {error.strerror}. Free some space."
        else:
            raise
        raise UserError(
            f"{cause} Any last checkpoint is intact, and --run_dir={directory.name} resumes it."
        ) from None
