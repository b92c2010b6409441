"""Scores a saved agent on fresh episodes."""

import contextlib
import dataclasses
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from muzero_tf import files, seeding
from muzero_tf.core.acting import evaluator
from muzero_tf.core.contract import standard_error
from muzero_tf.envs import info_metrics
from muzero_tf.envs.environment import Environment
from muzero_tf.envs.hangs import watchdog
from muzero_tf.envs.hangs.limits import Limits
from muzero_tf.envs.logs import datasets, minari_files
from muzero_tf.envs.logs.tables import writing
from muzero_tf.envs.opponents import matches, players
from muzero_tf.envs.probes import sharing
from muzero_tf.envs.simulators.audit import audit
from muzero_tf.envs.vector.batching import make_batch
from muzero_tf.envs.vector.recording import RecordingBatch
from muzero_tf.errors import UserError
from muzero_tf.inference.budget import within_budget
from muzero_tf.inference.config import EvaluateConfig, LoadConfig
from muzero_tf.inference.scoring import inspection, on_logs
from muzero_tf.inference.scoring.states_met import StatesMet
from muzero_tf.inference.snapshot import EnvSnapshot, Snapshot, TaskSnapshot, open_snapshot
from muzero_tf.training import baseline
from muzero_tf.training.setup import memory, sizes

_LARGEST_BATCH = 50
_NODES, _PEOPLE = 10, 20  # The sizes at which logic machines are usually compared.
_OPENING_AGAINST_A_RUN = 2  # Two greedy agents would otherwise play the same two games for ever.

_log = logging.getLogger(__name__)


@files.keeping_the_working_folder()
def score(
    config: EvaluateConfig, snapshot: Snapshot, env: Any = None, logs: Any = None
) -> dict[str, Any]:
    """Plays `config.episodes` episodes, and returns what `evaluate --json` prints.

    `env` is a factory or an environment, in place of any that the flags or the run name.
    `logs` are those that `config.dataset` stands for, if they came from Python.
    """
    source = {"checkpoint": snapshot.config.checkpoint, "env_steps": snapshot.env_steps}
    if config.dataset and isinstance(snapshot, EnvSnapshot):
        if env is not None:
            raise UserError("dataset plays no episodes, so it cannot take an env.")
        return (
            on_logs.estimate(config, within_budget(snapshot.within(config.limits)), logs) | source
        )
    rng = seeding.stream(config.seed, "evaluate command")
    if isinstance(snapshot, EnvSnapshot):
        config = config.sampling_if(snapshot.policy.mixes)
        seconds = config.env_timeout_seconds or snapshot.settings.run.env_timeout_seconds
        with watchdog.watching(Limits(seconds)):
            returns, details = _play(
                within_budget(snapshot.within(config.limits)), config, rng, env
            )
    elif env is None:
        returns, details = _solve(snapshot, config, rng)
    else:
        raise UserError(f"env does not apply to a run of {snapshot.settings.run.agent}.")
    return {
        "mean_return": float(np.mean(returns)),
        "standard_error": standard_error(returns),
        "returns": returns,
        **source,
        **details,
    }


def _refuse(config: EvaluateConfig, snapshot: Snapshot, *flags: str) -> None:
    for flag in flags:
        if (value := getattr(config, flag)) not in (None, "") and value is not False:
            raise UserError(f"--{flag} does not apply to a run of {snapshot.settings.run.agent}.")


def _solve(
    snapshot: TaskSnapshot, config: EvaluateConfig, rng: np.random.Generator
) -> tuple[list[float], dict[str, Any]]:
    _refuse(config, snapshot, "env", "env_kwargs", "opponent", "opening_moves", "video", "explain")
    _refuse(config, snapshot, "eval_env_kwargs", "sample", "info_metrics", "record", "render")
    _refuse(config, snapshot, "max_episode_steps", "limits", "baseline", "dataset")
    objects = config.nodes or _NODES, config.people or _PEOPLE
    returns, tasks = snapshot.solver.report(config.tasks, config.episodes, *objects, rng)
    return returns, {"cut_short": 0, "env": snapshot.settings.run.agent, "tasks": tasks}


def _play(
    snapshot: EnvSnapshot, config: EvaluateConfig, rng: np.random.Generator, env: Any
) -> tuple[list[float], dict[str, Any]]:
    _refuse(config, snapshot, "tasks", "nodes", "people")
    home = Path.cwd()  # The flags' paths are relative to it, and an environment may leave it.
    recording, as_table = None, writing.is_table(config.record)
    if config.record:
        datasets.require_learnable("record", snapshot.spec)
        recording = (
            writing.new_file(config.record, snapshot.spec)
            if as_table
            else minari_files.new_folder(config.record)
        )
    other_run = home / files.local_path("opponent", config.opponent)
    run, (source, spec) = snapshot.settings.run, snapshot.find_environment(config, env)
    spec = dataclasses.replace(spec, one_copy=bool(sharing.why_only_one_copy(source, spec)))
    if snapshot.policy.needs_simulator:
        audit(source, spec)
    size = min(config.episodes, _LARGEST_BATCH)
    if config.num_simulations:
        memory.check_fits(sizes.search_needs(snapshot.settings.agent, spec, size), remedy="")
    name, opponent, opening = config.opponent or run.eval_opponent, None, 0
    if spec.multiplayer:
        name = matches.able_opponent(config.opponent, run.eval_opponent, source, spec)
        opponent = players.built_in(name)
        if name and opponent is None:
            opponent = _other_run(name, other_run, snapshot, size, config.allow_imports)
            opening = _OPENING_AGAINST_A_RUN * (not snapshot.policy.mixes)
    elif name:
        raise UserError(f"--opponent needs a game for several, and {source.name} is not one.")
    opening = opening if config.opening_moves is None else config.opening_moves
    metrics = run.info_metrics if config.info_metrics is None else config.info_metrics
    openings = range(opening, opening + 1)
    source = dataclasses.replace(source, opening_moves=openings, info_metrics=metrics)
    if config.max_episode_steps:
        source = dataclasses.replace(source, max_episode_steps=config.max_episode_steps)

    rival = config.baseline and baseline.Baseline.tried(
        config.baseline, source, config.allow_imports
    )
    # These come first, so that a mistake shows before the long part.
    shown = config.video or config.render or config.explain
    written = inspection.show(config, home, snapshot, source, spec, opponent) if shown else []
    with contextlib.closing(make_batch(source, spec, size, or_fewer=True)) as batch:
        limit = (
            config.max_episode_steps
            or run.known_step_limit(source, spec)
            or evaluator.finish(
                evaluator.step_limit(snapshot.policy, batch, run.max_eval_episode_steps)
            )
        )
        envs = RecordingBatch(batch) if config.record else batch
        met = StatesMet(snapshot)
        match = (config.episodes, limit, rng, opponent, 0, config.acting, met.watch)
        evaluation = evaluator.finish(evaluator.play_episodes(snapshot.policy, envs, *match))
    written += [str(recording)] if recording else []
    if recording and isinstance(envs, RecordingBatch) and as_table:
        writing.write(home / recording, envs.episodes, spec)
    elif recording and isinstance(envs, RecordingBatch):
        with contextlib.closing(Environment(source, spec)) as one:
            minari_files.write(
                config.record,
                home / recording,
                envs.episodes,
                spec,
                one.env,
                run.agent,
                run.action_repeat,
                source.max_episode_steps,
            )

    details: dict[str, Any] = {"cut_short": evaluation.cut_short, "env": source.name}
    details |= {"seeds": list(evaluation.seeds), **met.shares()}
    if rival:
        other = rival.play(evaluation, metrics)
        details["baseline"] = baseline.compared(rival.name, evaluation, other, metrics)
    details |= {"files": written} if written else {}
    details |= {"info": _summed_up(metrics, evaluation.figures)} if metrics else {}
    if opponent is not None:
        details |= {"opponent": name, "opening_moves": opening}
        if spec.competitive:
            details |= matches.tally(evaluation.returns, spec.players, spec.even_share)
    if (gain := evaluation.exploitability) is not None:
        details |= {"exploitability": gain, "nash_conv": gain * spec.players}
    return evaluation.returns, details


def _summed_up(metrics: str, figures: Sequence[Any]) -> dict[str, dict[str, Any]]:
    summaries = {}
    for name, values in info_metrics.by_name(metrics, figures).items():
        if not len(values):
            _log.warning("%s", info_metrics.never_seen(name))
        mean = float(values.mean()) if len(values) else None
        summaries[name] = {
            "mean": mean,
            "standard_error": standard_error(values),
            "values": values.tolist(),
        }
    return summaries


def _other_run(
    run_dir: str, folder: Path, snapshot: EnvSnapshot, batch_size: int, allow_imports: bool
) -> players.Opponent:
    if not folder.is_dir():
        raise UserError(f"--opponent={run_dir} must be a run's folder, or {players.BUILT_IN}.")
    other = open_snapshot(LoadConfig(str(folder), allow_imports=allow_imports))
    if other.spec != snapshot.spec:
        raise UserError(
            f"--opponent={run_dir} plays another game.\n"
            f"  This run: {snapshot.spec}\n  The opponent: {other.spec}"
        )
    return evaluator.as_opponent(other.policy, batch_size)
