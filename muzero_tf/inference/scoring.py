"""Scores a saved agent on fresh episodes."""

import contextlib
import dataclasses
import math
from pathlib import Path
from typing import Any

import numpy as np

from muzero_tf import seeding
from muzero_tf.core.acting import evaluator
from muzero_tf.envs.opponents import matches, players
from muzero_tf.envs.vector.batching import make_batch
from muzero_tf.errors import UserError
from muzero_tf.inference import inspection
from muzero_tf.inference.config import EvaluateConfig, LoadConfig
from muzero_tf.inference.snapshot import EnvSnapshot, Snapshot, TaskSnapshot, open_snapshot

_LARGEST_BATCH = 50
_NODES, _PEOPLE = 10, 20  # The sizes at which logic machines are usually compared.
_OPENING_AGAINST_A_RUN = 2  # Two greedy agents would otherwise play the same two games for ever.


def score(config: EvaluateConfig, snapshot: Snapshot) -> dict[str, Any]:
    """Plays `config.episodes` episodes, and returns what `evaluate --json` prints."""
    run: Any = {EnvSnapshot: _play, TaskSnapshot: _solve}[type(snapshot)]
    returns, details = run(snapshot, config, seeding.stream(config.seed, "evaluate command"))
    spread = float(np.std(returns, ddof=1)) if len(returns) > 1 else None
    return {
        "mean_return": float(np.mean(returns)),
        "standard_error": spread and spread / math.sqrt(len(returns)),
        "returns": returns,
        "checkpoint": config.checkpoint,
        "env_steps": snapshot.env_steps,
        **details,
    }


def _refuse(config: EvaluateConfig, snapshot: Snapshot, *flags: str) -> None:
    for flag in flags:
        if getattr(config, flag) not in (None, ""):
            raise UserError(f"--{flag} does not apply to a run of {snapshot.settings.run.agent}.")


def _solve(
    snapshot: TaskSnapshot, config: EvaluateConfig, rng: np.random.Generator
) -> tuple[list[float], dict[str, Any]]:
    _refuse(config, snapshot, "env", "env_kwargs", "opponent", "opening_moves", "video", "explain")
    sizes = config.nodes or _NODES, config.people or _PEOPLE
    returns, tasks = snapshot.solver.report(config.tasks, config.episodes, *sizes, rng)
    return returns, {"cut_short": 0, "env": snapshot.settings.run.agent, "tasks": tasks}


def _play(
    snapshot: EnvSnapshot, config: EvaluateConfig, rng: np.random.Generator
) -> tuple[list[float], dict[str, Any]]:
    _refuse(config, snapshot, "tasks", "nodes", "people")
    run, spec, source = snapshot.settings.run, snapshot.spec, snapshot.find_environment(config)
    size = min(config.episodes, _LARGEST_BATCH)
    name, opponent, opening = config.opponent or run.eval_opponent, None, 0
    if spec.two_player:
        opponent = players.built_in(name)
        if opponent is None:
            opponent, opening = (
                _other_run(name, snapshot, size, config.allow_imports),
                _OPENING_AGAINST_A_RUN,
            )
    elif name:
        raise UserError(f"--opponent needs a game for two, and {source.name} is not one.")
    opening = opening if config.opening_moves is None else config.opening_moves
    source = dataclasses.replace(source, opening_moves=range(opening, opening + 1))

    shown = {}
    if config.video or config.explain:  # First, so that a mistake shows before the long part.
        shown["files"] = inspection.show(config, snapshot, source, opponent)
    with contextlib.closing(make_batch(source, spec, size)) as envs:
        match = (config.episodes, run.max_eval_episode_steps, rng, opponent)
        evaluation = evaluator.finish(evaluator.play_episodes(snapshot.policy, envs, *match))
    details = {"cut_short": evaluation.cut_short, "env": source.name, **shown}
    if opponent is not None:
        details |= {"opponent": name, "opening_moves": opening, **matches.tally(evaluation.returns)}
    return evaluation.returns, details


def _other_run(
    run_dir: str, snapshot: EnvSnapshot, batch_size: int, allow_imports: bool
) -> players.Opponent:
    if not Path(run_dir).expanduser().is_dir():
        raise UserError(f"--opponent={run_dir} must be a run's folder, or {players.BUILT_IN}.")
    other = open_snapshot(LoadConfig(run_dir, allow_imports=allow_imports))
    if other.spec != snapshot.spec:
        raise UserError(
            f"--opponent={run_dir} plays another game.\n"
            f"  This run: {snapshot.spec}\n  The opponent: {other.spec}"
        )
    return evaluator.as_opponent(other.policy, batch_size)
