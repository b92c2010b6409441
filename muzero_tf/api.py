"""`muzero_tf.fit`, `muzero_tf.load` and `muzero_tf.make_env`."""

import os
from pathlib import Path
from typing import Any

import gymnasium

from muzero_tf import files, garbage, streams, tensorflow_setup
from muzero_tf.cli import messages
from muzero_tf.config import references
from muzero_tf.config.options import values_of
from muzero_tf.envs import arguments, source
from muzero_tf.envs.environment import adapted
from muzero_tf.envs.logs import datasets
from muzero_tf.envs.normalizers import without_normalizers
from muzero_tf.errors import UserError
from muzero_tf.inference.budget import within_budget
from muzero_tf.inference.config import LoadConfig
from muzero_tf.inference.saved_agent import SavedAgent, SavedSolver
from muzero_tf.inference.snapshot import TaskSnapshot, open_agent
from muzero_tf.storage.run_directory import RunDirectory
from muzero_tf.training import launch
from muzero_tf.training.loop.progress import Callback, Run
from muzero_tf.training.setup import memory, request

# By run, the environments that `fit` was given, which no name may lead back to.
_environments: dict[Path | str, dict[str, Any]] = {}


@streams.outlasting_readers()
@memory.explaining_a_shortage()
def fit(
    config: str | os.PathLike | None = None, *, callback: Callback | None = None, **flags: Any
) -> Run:
    """Trains an agent, or resumes the run in `run_dir`, until a budget ends.

    Args:
        config: a preset's name, or the path of a flagfile.
        callback: is called with each new line of `metrics.jsonl`, as a dict. If it returns true,
            the run is scored, saved and ended.
        **flags: the flags of `muzero_tf.train`, which win over `config`. `env` and `eval_env`
            may also be a function that makes a new environment, or a `VectorEnv`; `dataset` a
            DataFrame or a list of episodes; `baseline` and `init_from` a rule; `torso` a function
            that makes a Keras layer; and `agent` a subclass of a config in `muzero_tf.extend`.

    Raises:
        UserError: if a flag, a file or the environment is not as it must be.
    """
    if not isinstance(config, str | os.PathLike | None):
        raise UserError(
            "The first argument is a preset or a flagfile. Pass an environment as env=."
        )
    tensorflow_setup.prepare_import()
    passed = _set_objects_aside(flags)
    if callback is not None and not callable(callback):
        raise UserError(f"callback must be a function that takes a report, not {callback!r}.")
    if not isinstance(torso := flags.get("torso", ""), str):
        if torso is not None and not callable(torso):
            raise UserError(f"torso must be a class or a function, not {torso!r}.")
        flags["torso"] = references.Reference.to(torso) if torso else ""
    if isinstance(flags.get("agent"), type):
        flags["agent"] = references.Reference.to(flags["agent"])
    if flags.get("run_dir", "") is None:
        del flags["run_dir"]
    asked = request.RequestConfig(print_config=flags.pop("print_config", False))
    sourced = request.parse(flags | {"config": config})
    given = values_of(sourced)
    if asked.print_config:
        print(launch.resolved(given, passed).as_flagfile(sourced))
        return None  # type: ignore[return-value]  # There is no run.
    run = launch.train(given, passed, callback)
    _environments[_identity(run.run_dir)] = {k: x for k, x in passed.items() if k != "dataset"}
    if not given.get("quiet"):
        print(messages.closing_lines(run, RunDirectory(run.run_dir).stored_flags()))
    return run


def _identity(run_dir: str | os.PathLike) -> Path | str:
    text = os.fspath(run_dir)
    return text.rstrip("/") if files.is_url(text) else Path(text).expanduser().resolve()


def _set_objects_aside(flags: dict[str, Any]) -> dict[str, Any]:
    """Returns the objects that were given for flags, and leaves names in their place."""
    passed = {}
    for name in ("eval_env", "dataset", "init_from"):
        if flags.get(name, "") is None:
            del flags[name]
    for name in ("env", "eval_env"):
        if not isinstance(flags.get(name, ""), str):
            passed[name], flags[name] = flags[name], source.name_of(flags[name])
    if not isinstance(dataset := flags.get("dataset", ""), str | os.PathLike):
        passed["dataset"], flags["dataset"] = datasets.taken(dataset)
    return passed


@garbage.uncollected()
def load(
    run_dir: str | os.PathLike,
    checkpoint: str = "best",
    *,
    num_simulations: int | None = None,
    milliseconds: float | None = None,
    allow_imports: bool = False,
) -> Any:
    """Loads the agent of a finished or a live run: a `SavedAgent`, or for PRIMA a `SavedSolver`.

    Args:
        run_dir: the run's folder, or what `fit` returned.
        checkpoint: "best" or "latest".
        num_simulations: how far to search, if not as in training.
        milliseconds: in its place, the time that a move may take on this machine.
        allow_imports: whether to import a torso or an agent that the run names. Without it, no
            code but this package's is run.
    """
    config = LoadConfig(
        os.fspath(run_dir), checkpoint, num_simulations, allow_imports, milliseconds
    )
    snapshot = open_agent(config)
    if isinstance(snapshot, TaskSnapshot):
        return SavedSolver(snapshot)
    snapshot.passed = _environments.get(_identity(run_dir), {})
    return SavedAgent(within_budget(snapshot))


def make_env(name: str, env_kwargs: Any = None) -> gymnasium.Env:
    """Makes the environment that `--env=name` stands for, with the same preprocessing."""
    made = source.find(name, arguments.as_json(env_kwargs)).make()
    return adapted(without_normalizers(made)[0])
