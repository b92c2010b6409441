"""Finds and checks what a run's flags name: its environments and its logs."""

import contextlib
import dataclasses
import json
import logging
import re
from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np

from muzero_tf.config.options import Sourced
from muzero_tf.envs import arguments
from muzero_tf.envs import source as env_source
from muzero_tf.envs.discovery import discover_spec
from muzero_tf.envs.environment import Environment, adapted
from muzero_tf.envs.hangs import watchdog
from muzero_tf.envs.logs import declared_spaces, minari_files
from muzero_tf.envs.logs import episodes as logs
from muzero_tf.envs.logs.episodes import LoggedEpisode
from muzero_tf.envs.normalizers import without_normalizers
from muzero_tf.envs.probes import sharing, units
from muzero_tf.envs.source import EnvSource
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.errors import EnvironmentCrash, UserError
from muzero_tf.training.config import RunConfig

Passed = Mapping[str, Any]  # What `fit` got in place of names: `env`, `eval_env` and `dataset`.

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Inputs:
    """What a run learns from, and what scores it.

    Attributes:
        spec: the spaces that the agent is made for.
        source: the environment that it plays. A run on logs alone may have none.
        scorer: the environment of its evaluations, if any, with the spec for playing that.
        logs: the dataset, for a new run.
    """

    spec: EnvSpec
    source: EnvSource | None
    scorer: tuple[EnvSource, EnvSpec] | None = None
    logs: Sequence[LoggedEpisode] = ()


def pace_of_logs(given: Mapping[str, Any], passed: Passed) -> dict[str, Sourced]:
    """A step of a recorded dataset may span several of the environment's, and so must the run's."""
    name = given.get("dataset", "")
    if "dataset" in passed:
        logged = passed["dataset"].action_repeat
    else:
        logged = minari_files.action_repeat(name) if name and not name.startswith("<") else None
    if logged and given.get("action_repeat", logged) != logged:
        raise UserError(f"--dataset={name} was recorded with --action_repeat={logged}. Give that.")
    return {"action_repeat": Sourced(logged, "the dataset")} if (logged or 1) > 1 else {}


def for_new_run(given: Mapping[str, Any], passed: Passed, trusted: bool = True) -> Inputs:
    """Without `trusted`, the environment was named by a stored run and not by the user."""
    run, budget = RunConfig.from_values(given), given.get("max_env_steps")
    plays = budget != 0
    if not (run.env or (given.get("dataset") and not plays)):
        raise UserError(
            "Playing needs an --env. Give one, or learn from the --dataset alone with "
            "--max_env_steps=0."
            if given.get("dataset")
            else "Say what to train on: --env=CartPole-v1, or --config=cartpole."
        )
    _refuse_secrets(run)
    if not given.get("dataset"):
        found = _find(run, passed, trusted)
        return Inputs(units.found_by_play(found, discover_spec(found), budget), found)
    # The logs come first, since an environment may change the working folder.
    episodes, own_spaces, _ = _read(given["dataset"], passed)
    source = _find(run, passed, trusted) if run.env else None
    playable = source if source and (plays or _works(source, run)) else None
    spec = discover_spec(playable) if playable else None
    if not (spaces := _spaces_of(source) if source else own_spaces):
        raise UserError(
            "Episodes from Python need env= too: a class with an observation_space and an "
            "action_space. It need not be able to step."
        )
    if source and own_spaces:
        declared_spaces.require_same_units(own_spaces, spaces, run.env)
    try:
        spec = spec or EnvSpec.of(spaces[0], spaces[1], **logs.conventions(episodes))
    except UserError as error:
        raise UserError(f"{run.env or 'The dataset'}: {error}.") from None
    try:
        logged = logs.encoded(episodes, spec, spaces[0])
    except UserError as error:
        if not own_spaces or own_spaces == spaces:
            raise
        both = f"\n  The dataset's spaces: {own_spaces}\n  Those of {run.env}: {spaces}"
        raise UserError(f"{error}{both}") from None
    if playable and plays:
        spec = units.found_by_play(playable, spec, budget)
    else:
        spec = units.found_in_logs(episodes, spec)
    if any(x.origins is not None for x in spec.leaves) or (
        spec.action_vector and spec.action_vector.scales
    ):
        logged = logs.encoded(episodes, spec, spaces[0])
    steps, mean = sum(len(x.reward) for x in logged), np.mean([x.reward.sum() for x in logged])
    earned = "" if spec.two_player else f", whose mean return is {mean:.4g}"
    _log.info(
        "The dataset has %s steps in %s episodes%s.", f"{steps:,}", f"{len(logged):,}", earned
    )
    spec = dataclasses.replace(spec, logs_digest=logs.digest(episodes, spec))
    return Inputs(spec, playable, logs=logged)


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


def _read(name: str, passed: Passed) -> logs.Dataset:
    if "dataset" in passed:
        return passed["dataset"]
    if name.startswith("<"):
        raise UserError(f"--dataset={name} stands for episodes given to `fit`. Pass them again.")
    return minari_files.read(name)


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
