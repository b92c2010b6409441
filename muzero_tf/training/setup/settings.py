"""Resolves the flags that a user gave into a run's complete settings."""

import dataclasses
import logging
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Self

from muzero_tf.agents import registry
from muzero_tf.config import flagfile
from muzero_tf.config.options import Option, Sourced, as_text, values_of
from muzero_tf.config.references import Reference
from muzero_tf.core.config import AgentConfig, EnvAgentConfig
from muzero_tf.envs import rules
from muzero_tf.envs.logs.episodes import LoggedEpisode
from muzero_tf.envs.random_play import Episode
from muzero_tf.envs.source import EnvSource
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.envs.survey import Survey
from muzero_tf.errors import UserError
from muzero_tf.storage import migrations
from muzero_tf.storage.run_directory import RunDirectory
from muzero_tf.training.config import RunConfig
from muzero_tf.training.setup import recipes, trust

# They say where a run happens to be and who trusts it, not what it is, so they are not stored.
UNSTORED = ("run_dir", "ray_address", "allow_imports", "resume_without_replay")

_log = logging.getLogger(__name__)


def all_options(agent: str = registry.AUTO) -> dict[str, Option]:
    """Every flag of `train`. One that several built-in agents have is of one type in all.

    It has the choices of them all, and the agent's own config then narrows those.
    """
    options = dict(RunConfig.options())
    for config in registry.CONFIGS.values():
        for name, own in config.options().items():
            first = options.get(name, own)
            choices = tuple(dict.fromkeys(first.choices + own.choices))
            options[name] = dataclasses.replace(first, choices=choices)
    return (
        options
        if agent in (registry.AUTO, *registry.CONFIGS)
        else options | registry.config_type(agent).options()
    )


@dataclasses.dataclass(frozen=True)
class Settings:
    """Every flag of a run. `origins` says where those came from that were not given.

    `replaced` names those that a new run was given with another value than it would have taken.
    """

    run: RunConfig
    agent: AgentConfig
    origins: Mapping[str, str] = dataclasses.field(default_factory=dict, compare=False)
    replaced: Collection[str] = dataclasses.field(default=(), compare=False)

    @classmethod
    def from_values(
        cls, values: Mapping[str, Any], origins: Mapping[str, str] | None = None
    ) -> Self:
        """Checks `values`, and fills in the dataclasses' defaults."""
        run = RunConfig.from_values(values)
        agent_type = registry.config_type(run.agent)
        refuse_unused(values)
        agent = agent_type.from_values(values)
        if run.env_processes and isinstance(agent, EnvAgentConfig) and agent.plans_with_simulator:
            raise UserError(
                "--model=simulator copies the environments in the process that searches, so it "
                "cannot take --env_processes. Spread it over cores with --num_actors."
            )
        if run.num_actors and not agent.max_env_steps:
            raise UserError("--num_actors has nothing to play with --max_env_steps=0.")
        return cls(run, agent, origins or {})

    @classmethod
    def for_new_run(
        cls,
        given: Mapping[str, Any],
        spec: EnvSpec,
        source: EnvSource | None = None,
        logs: Sequence[LoggedEpisode] = (),
        inherited: Mapping[str, Sourced] | None = None,
    ) -> Self:
        """What was given, over what `--init_from` hands down, over the recipe that suits."""
        agent_type = registry.config_type(given["agent"])
        assert issubclass(agent_type, EnvAgentConfig)
        alone = logs if given.get("max_env_steps") == 0 else ()
        logged = [Episode(x.reward, x.terminated, not x.terminated) for x in alone]
        defaults = recipes.defaults(
            agent_type,
            Survey(spec, source, logged, given.get("max_env_steps")),
            given,
            inherited or {},
        )
        plain = {name: x.default for name, x in agent_type.options().items()}
        if logs:
            rows = sum(each.rows for each in logs)
            defaults |= recipes.for_dataset(plain | values_of(defaults) | dict(given), rows, given)
        given = _settled(given)
        values = {**values_of(defaults), **given, "recipe": defaults["recipe"].value}
        if spec.one_copy:
            values["num_envs"], defaults["num_envs"] = 1, Sourced(1, "only one copy can be used")
        if spec.vector_size and source:
            if given.get("num_envs", spec.vector_size) != spec.vector_size:
                _log.warning("--num_envs has no effect: the VectorEnv has %d.", spec.vector_size)
            values["num_envs"] = spec.vector_size
            defaults["num_envs"] = Sourced(spec.vector_size, "the VectorEnv")
        usual = plain | values_of(defaults)
        replaced = [name for name, value in given.items() if usual.get(name, value) != value]
        settings = cls.from_values(values, {name: flag.origin for name, flag in defaults.items()})
        return dataclasses.replace(settings, replaced=replaced)

    @classmethod
    def for_resume(cls, given: Mapping[str, Any], stored: Mapping[str, Any]) -> Self:
        """What was given, over what the run has stored. Refuses to change a fixed flag."""
        require_trust(stored, given := _settled(given), given["run_dir"])
        agent = given.get("agent", stored["agent"])
        own = RunConfig.options() | registry.config_type(agent).options()
        origins = dict.fromkeys(stored, "the stored run")
        recipe, stored = stored["recipe"], migrations.completed(stored, own)
        if refused := [
            change
            for name, change in changes(stored, given).items()
            if name in own and own[name].fixed
        ]:
            raise UserError(
                f"{given['run_dir']} holds a run that cannot continue with {', '.join(refused)}. "
                "Restore these flags, or choose another --run_dir."
            )
        return cls.from_values({**stored, "quiet": False, **given, "recipe": recipe}, origins)

    def stored_values(self) -> dict[str, Any]:
        """The flags that checkpoints and `config.flags` hold."""
        values = vars(self.run) | vars(self.agent)
        plain = {k: str(v) if isinstance(v, Reference) else v for k, v in values.items()}
        return {name: value for name, value in plain.items() if name not in UNSTORED}

    def as_flagfile(self, given: Mapping[str, Sourced]) -> str:
        """What `--print_config` prints: every flag, with its origin as a comment."""
        origins = {**self.origins, **{name: flag.origin for name, flag in given.items()}}
        return "\n".join(
            f"{flagfile.render({name: as_text(value)})[:-1]:<40}  # {origins.get(name, 'default')}"
            for name, value in self.stored_values().items()
        )

    def idle_flags(self, given: Collection[str]) -> list[str]:
        """A sentence on each given flag that differs from its default and yet does nothing."""
        options = self.agent.options()
        return [
            f"--{name} has no effect without {need}."
            for need, names in self.agent.unmet_needs().items()
            for name in names
            if name in given and getattr(self.agent, name) != options[name].default
        ]

    def stale_companions(self, given: Collection[str]) -> list[str]:
        """A sentence on each flag whose value was chosen for a setting that has been replaced."""
        options = self.agent.options()
        return [
            f"--{name} leaves --{other} at {getattr(self.agent, other)}. {options[other].help}"
            for name, other in self.agent.COMPANIONS.items()
            if name in self.replaced and other not in given
        ]

    def stop_reason(
        self, env_steps: int, updates: int, seconds: float, best_return: float | None
    ) -> str | None:
        """The flag that ends a run which has come this far, if any does."""
        goal, minutes = self.run.stop_at_return, self.run.max_minutes
        if goal is not None and best_return is not None and best_return >= goal:
            return "stop_at_return"
        if spent := self.agent.spent_budget(env_steps, updates):
            return spent
        if minutes is not None and seconds >= 60 * minutes:
            return "max_minutes"
        return None


def _settled(given: Mapping[str, Any]) -> dict[str, Any]:
    """Without `--memory=auto`, which gives way to what was worked out or stored."""
    return {name: x for name, x in given.items() if (name, x) != ("memory", "auto")}


def refuse_unused(values: Mapping[str, Any]) -> None:
    """Raises if a flag belongs to another agent."""
    run = RunConfig.from_values(values)
    agent_type = registry.config_type(run.agent)
    if unused := values.keys() - run.options().keys() - agent_type.options().keys():
        for name in unused:
            migrations.retired.refuse_flag(name)
        flags = ", ".join(f"--{name}" for name in sorted(unused))
        users = [name for name, kind in registry.CONFIGS.items() if unused <= kind.options().keys()]
        advice = f" Use --agent={' or '.join(users)}, or leave that out." if users else ""
        raise UserError(
            f"--agent={run.agent} does not use {flags}.{advice} A --config sets flags too, and "
            "each preset is for one agent."
        )


def imported_code(flags: Mapping[str, Any]) -> dict[str, str]:
    """Those of the flags that name code which the agent itself needs."""
    named = {"agent": flags["agent"] not in registry.CONFIGS, "torso": flags.get("torso")}
    return {flag: flags[flag] for flag, is_named in named.items() if is_named}


def require_trust(
    stored: Mapping[str, Any], given: Mapping[str, Any], run_dir: str, plays: bool = True
) -> None:
    """Refuses to import code that only a run's files name. Anyone may have written those.

    Without `plays`, the caller imports no environment.
    """
    directory = RunDirectory(run_dir)
    trust.require_shown(stored, given, directory)
    if plays and not given.get("allow_imports"):
        for flag in {"env", "eval_env", "baseline"} - given.keys():
            if flag != "baseline" or rules.is_named(stored.get(flag, "")):
                trust.require_importable(flag, stored.get(flag, ""), directory)
    named = [
        f"--{flag}={name}" for flag, name in imported_code(stored).items() if flag not in given
    ]
    if named and not given.get("allow_imports"):
        raise UserError(
            f"{run_dir} was trained with {' and '.join(named)}, and using it imports that code. If "
            "you trust the run, pass --allow_imports, or in Python allow_imports=True."
        )


def changes(stored: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, str]:
    """Describes each flag that is given with another value than the stored one."""
    return {
        name: f"--{name}={as_text(value)} (was {as_text(stored[name]) or 'empty'})"
        for name, value in given.items()
        if name in stored
        and value != stored[name]
        and not (name in ("recipe", "memory") and "auto" in (value, stored[name]))
    }
