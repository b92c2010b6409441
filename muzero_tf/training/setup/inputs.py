"""Finds and checks what a run's flags name: its environments and its logs."""

import contextlib
import dataclasses
import json
import logging
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np

from muzero_tf.config.options import Sourced
from muzero_tf.envs import arguments, rules
from muzero_tf.envs import source as env_source
from muzero_tf.envs.discovery import discover_spec
from muzero_tf.envs.environment import Environment, adapted
from muzero_tf.envs.hangs import watchdog
from muzero_tf.envs.logs import datasets, declared_spaces
from muzero_tf.envs.logs.episodes import LoggedEpisode
from muzero_tf.envs.logs.tables.config import Columns
from muzero_tf.envs.logs.tables.reading import Table
from muzero_tf.envs.normalizers import without_normalizers
from muzero_tf.envs.probes import sharing, units
from muzero_tf.envs.source import EnvSource
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.errors import EnvironmentCrash, UserError
from muzero_tf.training.config import RunConfig
from muzero_tf.training.estimation import steps

Passed = Mapping[str, Any]  # What `fit` got in place of names: `env`, `eval_env` and `dataset`.

_DEMONSTRATION = "<the play of --init_from>"
_FEWEST_SHOWN, _MOST_SHOWN = 2000, 30_000  # Its steps, which are a quarter of the budget.

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Inputs:
    """What a run learns from, and what scores it.

    Attributes:
        spec: the spaces that the agent is made for.
        source: the environment that it plays. A run on logs alone may have none.
        scorer: the environment of its evaluations, if any, with the spec for playing that.
        logs: the dataset, for a new run.
        report: what was made of that.
        held_out: what judges a new run that has no scorer.
    """

    spec: EnvSpec
    source: EnvSource | None
    scorer: tuple[EnvSource, EnvSpec] | None = None
    logs: Sequence[LoggedEpisode] = ()
    report: Sequence[str] = ()
    held_out: steps.Steps | None = None


def implied_by_logs(given: Mapping[str, Any], passed: Passed) -> dict[str, Sourced]:
    """A rule's play is the dataset, logs set the action repeat, and no `--env` means no play."""
    name, implied = given.get("dataset", ""), {}
    if rules.is_named(rule := given.get("init_from", "")):
        if name and name != _DEMONSTRATION:
            raise UserError(f"--init_from={rule} makes the run's logs. Leave out it or --dataset.")
        return {"dataset": Sourced(_DEMONSTRATION, "--init_from")}
    logged = datasets.action_repeat(name, passed.get("dataset"))
    if logged and given.get("action_repeat", logged) != logged:
        raise UserError(f"--dataset={name} was recorded with --action_repeat={logged}. Give that.")
    if (logged or 1) > 1:
        implied["action_repeat"] = Sourced(logged, "the dataset")
    if name and not given.get("env") and "max_env_steps" not in given:
        implied["max_env_steps"] = Sourced(0, "there is no --env to play")
    return implied


def for_new_run(given: Mapping[str, Any], passed: Passed, trusted: bool = True) -> Inputs:
    """Without `trusted`, the environment was named by a stored run and not by the user."""
    run, budget, name = (
        RunConfig.from_values(given),
        given.get("max_env_steps"),
        given.get("dataset", ""),
    )
    plays, columns = budget != 0, Columns.from_values(given)
    has_logs = name not in ("", _DEMONSTRATION)
    if not (run.env or (has_logs and not plays)):
        raise UserError(
            "Playing needs an --env. Give one, or learn from the --dataset alone with "
            "--max_env_steps=0."
            if has_logs
            else "Say what to train on: --env=CartPole-v1, or --config=cartpole."
        )
    _refuse_secrets(run)
    # The logs come first, since an environment may change the working folder.
    logs = passed.get("dataset") or (datasets.read(name, columns) if has_logs else None)
    if (flags := [k for k, x in vars(columns).items() if x]) and not isinstance(logs, Table):
        raise UserError(f"--{flags[0]} needs a --dataset that is a table.")
    if logs is None:
        found = _find(run, passed, trusted)
        spec = units.found_by_play(found, discover_spec(found), budget)
        return _demonstrated(run, found, spec, budget) if name else Inputs(spec, found)
    source = _find(run, passed, trusted) if run.env else None
    playable = source if source and (plays or _works(source, run)) else None
    spaces, own_spaces = _spaces_of(source) if source else (), getattr(logs, "spaces", ())
    if source and own_spaces:
        declared_spaces.require_same_units(own_spaces, spaces, run.env)
    spec = discover_spec(playable) if playable else datasets.spec_of(logs, columns, spaces, run.env)
    datasets.require_learnable("dataset", spec)
    dataset = datasets.arranged(logs, columns, spec)
    try:
        logged = dataset.encoded(spec, (spaces or own_spaces or [None])[0])
    except UserError as error:
        if not (source and own_spaces) or own_spaces == spaces:
            raise
        both = f"\n  The dataset's spaces: {own_spaces}\n  Those of {run.env}: {spaces}"
        raise UserError(f"{error}{both}") from None
    if playable and plays:
        spec = units.found_by_play(playable, spec, budget)
    else:
        spec = units.found_in_logs(dataset.episodes, spec)
    if any(x.origins is not None for x in spec.leaves) or (
        spec.action_vector and spec.action_vector.scales
    ):
        logged = dataset.encoded(spec)
    spec = dataclasses.replace(spec, logs_digest=dataset.digest(spec))
    return Inputs(spec, playable, logs=logged, report=dataset.report)


def _demonstrated(run: RunConfig, source: EnvSource, spec: EnvSpec, budget: int | None) -> Inputs:
    if spec.multiplayer:
        raise UserError(
            f"--init_from={run.init_from} is a rule, which needs a task for one player."
        )
    rule = rules.Rule("init_from", run.init_from)
    count = min(max((budget or math.inf) / 4, _FEWEST_SHOWN), _MOST_SHOWN)
    with Environment(source, spec) as environment:
        dataset = rules.demonstration(rule, environment, int(count), run.seed)
    report = [f"{run.init_from} has played, with a tenth of its moves random."]
    return Inputs(spec, source, logs=dataset.encoded(spec), report=report)


def with_logs_held_out(inputs: Inputs) -> Inputs:
    """Says what the logs hold. With nothing to score on, some are kept back to judge by."""
    if not (logs := inputs.logs):
        return inputs
    for line in (*inputs.report, *[f"Its spaces are: {inputs.spec}."] * inputs.spec.from_columns):
        _log.info("%s", line)
    count, mean = sum(len(x.reward) for x in logs), np.mean([x.total for x in logs])
    earned = "" if inputs.spec.multiplayer else f", whose mean return is {mean:.4g}"
    _log.info("The dataset has %s steps in %s episodes%s.", f"{count:,}", f"{len(logs):,}", earned)
    if inputs.scorer:
        return inputs
    learned, held_out = steps.hold_out(logs, inputs.spec)
    return dataclasses.replace(inputs, logs=learned, held_out=held_out)


def for_resume(run: RunConfig, plays: bool, spec: EnvSpec, passed: Passed, trusted: bool) -> Inputs:
    """The logs are in the run's checkpoint, so it has none."""
    source = _find(run, passed, trusted) if run.env or plays else None
    source = source and dataclasses.replace(source, keeps_normalizers=spec.keeps_normalizers)
    if source and (plays or _works(source, run)):
        found = discover_spec(source)
        found.require(spec, source.name)
        return Inputs(
            dataclasses.replace(spec, vector_size=found.vector_size, time_limit=found.time_limit),
            source,
        )
    return Inputs(spec, None)


def with_spec(inputs: Inputs, spec: EnvSpec) -> Inputs:
    """For a spec of the same spaces, whose actions may be spread otherwise over their bounds."""
    old, new, logged = inputs.spec.action_vector, spec.action_vector, inputs.logs
    if old and new and (old.centres, old.scales) != (new.centres, new.scales):
        logged = [
            x._replace(action=new.encode(old.decode(x.action), len(x.action))) for x in logged
        ]
    return dataclasses.replace(inputs, spec=spec, logs=logged)


def with_scorer(inputs: Inputs, run: RunConfig, passed: Passed, trusted: bool = True) -> Inputs:
    """Adds the environment that scores the run."""
    if not (run.eval_env or run.eval_env_kwargs):
        return dataclasses.replace(
            inputs, scorer=(inputs.source, inputs.spec) if inputs.source else None
        )
    flag = "eval_env" if run.eval_env else "env"
    try:
        source = env_source.find(passed.get(flag, getattr(run, flag)), run.scoring_kwargs)
        if run.scoring_kwargs and not (trusted or run.allow_imports):
            env_source.require_environment_code(source)
        source = dataclasses.replace(
            run.paced(source), keeps_normalizers=inputs.spec.keeps_normalizers
        )
        spec = discover_spec(source).as_played_by(inputs.spec, source.name)
    except UserError as error:
        raise type(error)(str(error).replace("--env", "--eval_env")) from None
    return dataclasses.replace(inputs, scorer=(source, spec))


def with_copies_tried(inputs: Inputs, given: Mapping[str, Any]) -> Inputs:
    """Notes if only one copy can be in use at a time, and refuses a request for more."""
    reason = inputs.source and sharing.why_only_one_copy(inputs.source, inputs.spec)
    if not reason:
        return inputs
    if (count := given.get("num_envs")) is None:
        _log.warning("%s So this run plays one. %s", reason, sharing.REMEDY)
    elif 1 < count <= given.get("env_processes", 0):  # Each copy has a process of its own.
        return inputs
    elif count > 1:
        asked = f"This run asks for --num_envs={count}, perhaps through its --config."
        raise UserError(f"{reason} {asked} {sharing.REMEDY}")
    return dataclasses.replace(inputs, spec=dataclasses.replace(inputs.spec, one_copy=True))


def _find(run: RunConfig, passed: Passed, trusted: bool) -> EnvSource:
    if not run.env:
        raise UserError("This run has no --env to play. Start another, with --init_from and --env.")
    source = env_source.find(passed.get("env", run.env), run.env_kwargs)
    if run.env_kwargs and not (trusted or run.allow_imports):
        env_source.require_environment_code(source)
    return dataclasses.replace(run.paced(source), info_metrics=run.info_metrics)


def _refuse_secrets(run: RunConfig) -> None:
    for flag in ("env", "eval_env"):
        arguments.refuse_secrets(
            f"{flag}_kwargs", json.loads(getattr(run, f"{flag}_kwargs") or "{}")
        )
        # The name of a `functools.partial` spells out its plain arguments.
        arguments.refuse_secrets(flag, dict(re.findall(r" (\w+)='([^']*)'", getattr(run, flag))))


def _spaces_of(source: EnvSource) -> tuple[Any, ...]:
    """Those of an environment, or of an object that has nothing else."""
    made = watchdog.current().call(source.name, "make", source.make)
    env = adapted(without_normalizers(made)[0])
    spaces = tuple(getattr(env, f"{name}_space", None) for name in ("observation", "action"))
    getattr(env, "close", lambda: None)()
    return spaces


def _works(source: EnvSource, run: RunConfig) -> bool:
    """Whether the environment can be played, and so can score a run on logs alone."""
    try:
        with contextlib.closing(Environment(source)) as environment:
            environment.reset(0)
            environment.step(environment.random_action(np.random.default_rng(0)))
    except (UserError, EnvironmentCrash) as error:
        kind = getattr(source.make, "func", source.make)
        if (
            isinstance(kind, type)
            and getattr(kind, "step", gymnasium.Env.step) is gymnasium.Env.step
        ):
            _log.info("%s cannot step, so only its spaces are used.", source.name)
        elif not run.eval_env:
            _log.warning("%s\nSo only its spaces are used, and the run will have no score.", error)
        return False
    return True
