"""Reads what the user asked for: the command line or `fit`'s keywords, over their `--config`."""

import contextlib
import dataclasses
import logging
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from muzero_tf.agents import registry
from muzero_tf.config import flagfile, presets
from muzero_tf.config.options import Option, Options, Sourced, option, unknown_flag, values_of
from muzero_tf.envs import arguments
from muzero_tf.errors import UserError
from muzero_tf.storage import migrations
from muzero_tf.storage.run_directory import RunDirectory
from muzero_tf.training.setup.settings import all_options, require_trust

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class RequestConfig(Options):
    """The flags that are about other flags."""

    config: str = option(
        "",
        f"A flagfile's path, or a preset: {', '.join(presets.presets())}. Other flags win over it.",
    )
    print_config: bool = option(
        False, "Print every flag as it resolves, with where its value came from, and exit."
    )


def train_options() -> dict[str, Option]:
    """Every flag of `train`."""
    return RequestConfig.options() | all_options()


def parse(flags: Mapping[str, Any]) -> dict[str, Sourced]:
    """Converts and checks each flag, which nothing does again."""
    own = {name: value for name, value in flags.items() if name != "config"}
    agent = own.get("agent")
    lines = _config_lines(flags["config"], agent) if flags.get("config") else []
    for line, _ in [] if agent else lines:
        with _naming(line):
            agent = registry.read_name(line.text) if line.name == "agent" else agent
    options = all_options(registry.read_name(agent or _stored_agent(own) or registry.AUTO))
    given = parsed_lines(lines, options)
    for name, value in own.items():
        if value is True and name not in options:  # The command line passes on what it lacks so.
            name, value = _bare(name, options)
        given[name] = Sourced(_parsed(name, value, options), "given")
    if "agent" in given and given["agent"].value == registry.AUTO:
        del given["agent"]  # The environment, the stored run or --init_from will say.
    return given


def parsed_lines(
    lines: Iterable[tuple[flagfile.Assignment, Path]], options: Mapping[str, Option]
) -> dict[str, Sourced]:
    """Converts a flagfile's lines. Each comes with the folder that its paths are relative to."""
    given = {}
    for line, folder in lines:
        with _naming(line):
            is_json = line.name in ("env_kwargs", "eval_env_kwargs") and line.text
            text = arguments.as_json(line.text, folder) if is_json else line.text
            name, value = _bare(line.name, options) if text is None else (line.name, text)
            given[name] = Sourced(_parsed(name, value, options), line.origin)
    return given


def resolve(flags: Mapping[str, Any]) -> dict[str, Any]:
    """The values of `parse`."""
    return values_of(parse(flags))


def read_config(config: str | os.PathLike) -> dict[str, Any]:
    """The flags that a preset or a flagfile sets."""
    return resolve({"config": config})


def _config_lines(
    config: str | os.PathLike, agent: object
) -> list[tuple[flagfile.Assignment, Path]]:
    lines = presets.read_config(config)
    folders = {line.origin: folder for line, folder in lines}
    upgraded, note = migrations.upgraded_lines([line for line, _ in lines], agent)
    if note:
        _log.warning("%s", note)
    return [(line, folders.get(line.origin, Path())) for line in upgraded]


def _stored_agent(flags: Mapping[str, Any]) -> str | None:
    """That of the run being resumed or started from, if it is needed to make sense of a flag."""
    if flags.keys() <= all_options().keys():
        return None
    named = (
        RunDirectory(flags[name], name) for name in ("run_dir", "init_from") if flags.get(name)
    )
    if not (directory := next((x for x in named if x.checkpoints.newest_first()), None)):
        return None
    stored = directory.stored_flags()
    trusted = all_options()["allow_imports"].parse(flags.get("allow_imports", False))
    require_trust(stored, {**flags, "allow_imports": trusted}, directory.name)
    return stored["agent"]


@contextlib.contextmanager
def _naming(line: flagfile.Assignment) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"{line.origin}: {error}") from None


def _bare(name: str, options: Mapping[str, Option]) -> tuple[str, bool]:
    """What a flag without a value means: `--x` is true, and `--nox` is false."""
    negated = options.get(name.removeprefix("no"))
    if name not in options and negated and negated.kind is bool:
        return negated.name, False
    if name in options and options[name].kind is not bool:
        raise UserError(f"--{name} needs a value.")
    return name, True


def _parsed(name: str, value: Any, options: Mapping[str, Option]) -> Any:
    if name not in options:
        migrations.retired.refuse_flag(name)
        raise UserError(unknown_flag(name, options))
    return options[name].parse(value)
