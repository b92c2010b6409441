"""The flags of each binary, as `--help` shows them. Run as a module, it prints `docs/flags.md`."""

import collections
import dataclasses
import re
import shutil
import sys
import textwrap
from collections.abc import Mapping

from muzero_tf.agents import registry
from muzero_tf.checkup.config import CheckConfig
from muzero_tf.config.options import Option, as_text
from muzero_tf.core.config import AgentConfig, EnvAgentConfig
from muzero_tf.inference.config import EvaluateConfig, ExportConfig, PlayConfig, ServeConfig
from muzero_tf.studies.config import CompareConfig, TuneConfig
from muzero_tf.training.config import RunConfig
from muzero_tf.training.setup import recipes
from muzero_tf.training.setup.request import RequestConfig

Groups = Mapping[str, Mapping[str, Option]]  # Options by name, under headings.

_COMMON = (
    *("env", "env_kwargs", "config", "recipe", "print_config", "agent", "run_dir", "seed"),
    *("max_env_steps", "max_minutes", "stop_at_return", "discount", "history", "num_simulations"),
    *("hidden_size", "learning_rate", "steps_per_update", "num_envs", "num_actors", "quiet"),
)
_NOTICE = (
    "A task for one player takes --agent=lookahead, and a game --agent=muzero or ppo. "
    "A value is the flag's default. A note in brackets says where a new run takes another, from "
    "its recipe or from the environment; auto is worked out from the environment. "
    "--print_config shows the values that a command would use."
)


def _noted(options: Mapping[str, Option], *configs: type[AgentConfig]) -> dict[str, Option]:
    """The options, each with a note on the values that new runs of these agents take instead."""
    notes, recipes_by_value = dict[str, list[str]](), collections.defaultdict(list)
    for config in (config for config in configs if issubclass(config, EnvAgentConfig)):
        notes |= {name: [how] for name, how in config.WORKED_OUT.items()}
        for recipe in config.RECIPES:
            for name, (value, _) in recipes.read(recipe, config).items():
                if name in options and (value != options[name].default or name in notes):
                    recipes_by_value[name, as_text(value)].append(recipe)
    for (name, text), names in recipes_by_value.items():
        notes.setdefault(name, []).append(f"{text} with --recipe={' or '.join(names)}")
    return {k: dataclasses.replace(x, note="; ".join(notes.get(k, ()))) for k, x in options.items()}


def _train_groups() -> Groups:
    run = _noted(RequestConfig.options() | RunConfig.options(), *registry.CONFIGS.values())
    agents = {name: _noted(kind.options(), kind) for name, kind in registry.CONFIGS.items()}
    named = re.search(r"--agent[= ](\w+)", " ".join(sys.argv))
    if named and named[1] in agents:  # The other agents' flags are left out.
        agents = {named[1]: agents[named[1]]}
    first = next(iter(agents))
    known = run | agents[first]
    return {
        f"Common flags, for --agent={first}": {k: known[k] for k in _COMMON if k in known},
        "Every run": {name: option for name, option in run.items() if name not in _COMMON},
        **{f"With --agent={name}": options for name, options in agents.items()},
    }


TRAIN = _train_groups()
EVALUATE: Groups = {"Flags": EvaluateConfig.options()}
CHECK: Groups = {"Flags": CheckConfig.options()}
EXPORT: Groups = {"Flags": ExportConfig.options()}
SERVE: Groups = {"Flags": ServeConfig.options()}
COMPARE: Groups = {"Flags": CompareConfig.options()}
TUNE: Groups = {"Flags": TuneConfig.options()}
PLAY: Groups = {"Flags": PlayConfig.options()}

_INTRODUCTION = """\
# Flags

This page is generated from the config dataclasses by `make docs`. The keywords of `fit` are the
flags of `train`. A flag marked *fixed* cannot change when a run is resumed. `[8 in game]` means
that the recipe `game` sets 8.
"""


def _describe(option: Option) -> str:
    return option.help + (f" One of: {', '.join(option.choices)}." if option.choices else "")


def help_text(description: str, groups: Groups) -> str:
    """What `--help` prints."""
    width = min(shutil.get_terminal_size().columns, 100)
    lines = [description.strip(), *["", textwrap.fill(_NOTICE, width)] * (groups is TRAIN)]
    for heading, options in groups.items():
        lines += ["", f"{heading}:"]
        for name, option in options.items():
            note = option.note and f"  [{option.note}]"
            flag = f"  --{name}={as_text(option.default)}{note}"
            lines.append(textwrap.fill(flag, width, subsequent_indent=" " * 8))
            lines.append(textwrap.indent(textwrap.fill(_describe(option), width - 6), " " * 6))
    return "\n".join(lines)


def reference_page() -> str:
    """The text of `docs/flags.md`."""
    lines = [_INTRODUCTION, textwrap.fill(_NOTICE, 100), ""]
    agents = {name: _noted(kind.options(), kind) for name, kind in registry.CONFIGS.items()}
    run = _noted(RequestConfig.options() | RunConfig.options(), *registry.CONFIGS.values())
    binaries = dict(evaluate=EVALUATE, play=PLAY, check=CHECK, export=EXPORT)
    binaries |= dict(serve=SERVE, compare=COMPARE, tune=TUNE)
    lines += ["## Every run of `train`", "", *_table({"train": run})]
    lines += ["## The agents", "", *_table(agents)]
    lines += ["## The other commands", "", *_table({k: x["Flags"] for k, x in binaries.items()})]
    return "\n".join(lines)


def _table(owners: Groups) -> list[str]:
    """Each flag stands once for each meaning, with the agents or commands that have it."""
    sharing = collections.defaultdict[tuple[str, str], dict[str, Option]](dict)
    for owner, options in owners.items():
        for name, option in options.items():
            sharing[name, _describe(option) + " *Fixed.*" * option.fixed][owner] = option
    rows = collections.defaultdict(list)
    for (name, meaning), by_owner in sharing.items():
        defaults = collections.defaultdict(list)
        for owner, option in by_owner.items():
            text, note = as_text(option.default), option.note.replace(" with --recipe=", " in ")
            defaults[(text and f"`{text}`") + (note and f" [{note}]")].append(owner)
        cells = [f"{', '.join(who)}: " * (len(defaults) > 1) + x for x, who in defaults.items()]
        whose = "all" if by_owner.keys() == owners.keys() else ", ".join(by_owner)
        rows[whose].append(f"| `--{name}` | {whose} | {'; '.join(cells)} | {meaning} |")
    by_breadth = sorted(rows, key=lambda whose: (whose != "all", -whose.count(",")))
    body = [row for whose in by_breadth for row in rows[whose]]
    return ["| Flag | Of | Default | Meaning |", "|---|---|---|---|", *body, ""]


if __name__ == "__main__":
    sys.stdout.buffer.write(reference_page().encode())
