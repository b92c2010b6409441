"""Runs trials with Ray Tune, which stops the poorer ones by asynchronous successive halving."""

import contextlib
import io
import logging
import math
import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import psutil

from muzero_tf import tensorflow_setup
from muzero_tf.config.serialization import Serialized
from muzero_tf.errors import UserError, needing_extra
from muzero_tf.training import launch
from muzero_tf.training.ray import session
from muzero_tf.training.setup.settings import Settings

_FIRST_CUT = 4  # The first trials are stopped at a quarter of the budget, and more at a half.
_TUNE_SETTINGS = {
    "RAY_CHDIR_TO_TRIAL_DIR": "0",  # Paths and modules are found from the user's folder.
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",  # Each trial is a run, with logs of its own.
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_FUNCTION_THREAD_TIMEOUT_S": "60",  # A stopped trial has time to save.
}

_log = logging.getLogger(__name__)


def run_trials(
    base: Mapping[str, Any],
    points: Sequence[Mapping[str, Any]],
    settings: Settings,
    folder: Path,
    parallel: int | None,
) -> list[dict[str, Any]]:
    """Trains `base` with each point's flags, in `folder`. Returns the trials, the best first."""
    with needing_extra("tune", "`tune`"):
        import ray
        from ray import tune
    if settings.run.num_actors:
        raise UserError("Each trial is one process, so --num_actors must be 0. See --parallel.")
    parallel = min(parallel or _usable_cpus(), len(points))
    base = {name: value for name, value in base.items() if name != "ray_address"}
    run_dirs = [folder.resolve() / f"trial_{number}" for number in range(len(points))]
    flags = [
        {**base, **point, "run_dir": str(run_dir), "quiet": True}
        for point, run_dir in zip(points, run_dirs, strict=True)
    ]
    budget = settings.agent.max_env_steps
    halving = tune.schedulers.ASHAScheduler(
        "env_steps", "score", "max", 10**15, max(budget // _FIRST_CUT, 1), reduction_factor=2
    )

    if settings.agent.eval_every_steps > budget // _FIRST_CUT:
        _log.info("Trials are stopped only at evaluations. Lower --eval_every_steps for that.")

    class Announcer(tune.Callback):
        def on_trial_complete(self, iteration: int, trials: Any, trial: Any, **_: Any) -> None:
            _log.info("Trial %d of %d has ended.", trial.config["number"] + 1, len(points))

    if settings.run.cluster:
        _log.info("RAY_ADDRESS is not used: trials write to this machine's folders, and run on it.")
    _log.info("%d trials, %d at a time, in %s", len(points), parallel, folder)
    with (
        mock.patch.dict(os.environ, _TUNE_SETTINGS),
        contextlib.redirect_stdout(io.StringIO()),  # Tune points to the folder that is removed.
        session.connected("", parallel),  # A cluster's nodes would write to disks of their own.
        tempfile.TemporaryDirectory() as scratch,  # Tune's own records are pickles, and not kept.
    ):
        trial = tune.with_parameters(_trial, serialized=Serialized.of(flags), budget=budget)
        share = gpu_share(ray.cluster_resources().get("GPU", 0), parallel)
        results: Any = tune.Tuner(
            tune.with_resources(trial, {"cpu": 1, "gpu": share}),
            param_space={"number": tune.grid_search(list(range(len(points))))},
            tune_config=tune.TuneConfig(scheduler=halving, max_concurrent_trials=parallel),
            run_config=tune.RunConfig(storage_path=scratch, verbose=0, callbacks=[Announcer()]),
        ).fit()
        trials: list[dict[str, Any]] = [
            {"flags": dict(points[number]), "run_dir": str(folder / run_dirs[number].name)}
            | _outcome(result)
            for result in results
            if (number := (result.config or {}).get("number")) is not None
        ]
    # A finished trial is scored on fresh episodes. Of equals, the quicker one wins.
    trials.sort(
        key=lambda x: (
            x["status"] != "finished",
            x["score"] is None,
            -(x["score"] or 0),
            x["env_steps"],
        )
    )
    if not trials or trials[0]["score"] is None:
        raise UserError(f"Every trial failed. {trials[0]['error'] if trials else ''}")
    return trials


def gpu_share(gpus: float, parallel: int) -> float:
    """What a trial asks for. Ray then spreads the trials, and shows each only its own GPU."""
    # Rounded down, so that the shares of one GPU never sum to more than 1.
    return 1000 // math.ceil(parallel / gpus) / 1000 if gpus else 0


def _trial(config: Mapping[str, Any], serialized: Serialized, budget: int) -> None:
    from ray import tune

    tensorflow_setup.start(one_thread=True)
    flags, scores = serialized.load()[config["number"]], []

    def report(row: Mapping[str, float]) -> None:
        # At its budget a trial has nothing left to save, and may as well finish.
        if "eval_return" in row and row["env_steps"] < flags.get("max_env_steps", budget):
            scores.append(row["eval_return"])
            tune.report({"env_steps": row["env_steps"], "score": max(scores), "status": "stopped"})

    try:
        run = launch.train(flags, callback=report)
    except UserError as error:  # Such as a rate so high that the loss is NaN.
        tune.report(
            {"env_steps": 0, "score": float("nan"), "status": "failed", "error": str(error)}
        )
    else:
        tune.report({"env_steps": run.env_steps, "score": run.final_return, "status": "finished"})


def _outcome(result: Any) -> dict[str, Any]:
    last = result.metrics or {}
    if result.error or last.get("status") not in ("stopped", "finished"):
        error = last.get("error") or str(result.error)
        return {"status": "failed", "score": None, "env_steps": 0, "error": error}
    return {key: last[key] for key in ("status", "score", "env_steps")}


def _usable_cpus() -> int:
    affinity = getattr(psutil.Process(), "cpu_affinity", None)  # macOS has none.
    return len(affinity()) if affinity else os.cpu_count() or 1
