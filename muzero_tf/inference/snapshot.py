"""Opens one checkpoint of a run. That needs no environment, and imports none."""

import copy
import dataclasses
import logging
from collections.abc import Mapping
from typing import Any, Self

import gymnasium

from muzero_tf import tensorflow_setup
from muzero_tf.agents import registry
from muzero_tf.envs import arguments
from muzero_tf.envs import source as env_source
from muzero_tf.envs.discovery import discover_spec
from muzero_tf.envs.limits import Limits
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.errors import UserError
from muzero_tf.inference.config import LoadConfig, UseConfig
from muzero_tf.storage.run_directory import RunDirectory
from muzero_tf.training.setup import memory, sizes, trust
from muzero_tf.training.setup.settings import Settings, require_trust

_log = logging.getLogger(__name__)


class EnvSnapshot:
    """An agent that plays an environment.

    Attributes:
        config: what was loaded. Its `checkpoint` says which weights these really are.
        directory: the run's folder.
        weights: as they were stored.
        passed: by flag, the environments that `fit` was given for it in this process.
        settings: the run's flags.
        env_steps: when the weights were taken.
        spec: its environment's spaces.
        policy: ready to act. With `--num_simulations=0`, it is the policy alone.
        variables: those that an exported model holds.
    """

    def __init__(
        self, config: LoadConfig, settings: Settings, saved: dict[str, Any], directory: RunDirectory
    ) -> None:
        self.config, self.settings, self.env_steps = config, settings, saved["env_steps"]
        self.directory, self.weights = directory, saved["weights"]
        self._was_scored = saved.get("score", 0) is not None
        self._own_limits: tuple[str, ...] = (getattr(settings.agent, "limits", ""),)
        self.passed: Mapping[str, Any] = {}
        self.spec = EnvSpec.from_json(saved["spec"])
        self._make_policy()

    @property
    def has_forecasts(self) -> bool:
        """Whether its model predicts the observation."""
        return getattr(self.settings.agent, "members", 0) > 0

    def with_simulations(self, count: int) -> Self:
        """The same agent, as if it had been loaded with that `num_simulations`."""
        if "eval_simulations" not in vars(self.settings.agent) or self.policy.needs_simulator:
            raise UserError(
                "--milliseconds needs an agent that plans with a model that it has learned: "
                "--agent=lookahead, or muzero without --model=simulator."
            )
        other = copy.copy(self)
        other.config = dataclasses.replace(self.config, num_simulations=count, milliseconds=None)
        agent = dataclasses.replace(self.settings.agent, eval_simulations=count or None)  # type: ignore[call-arg]
        other.settings = dataclasses.replace(self.settings, agent=agent)
        other._make_policy()
        return (
            other.with_policy(other.policy.within(self.policy.limits))
            if self.policy.limits
            else other
        )

    def with_policy(self, policy: Any) -> Self:
        """The same agent, acting in another way."""
        other = copy.copy(self)
        other.policy = policy
        return other

    def limits(self, given: str) -> Limits | None:
        """These, laid over the run's."""
        return Limits.of(self.spec, *self._own_limits, given)

    def within(self, given: str) -> Self:
        """The same agent, keeping to those."""
        return self.with_policy(self.policy.within(self.limits(given))) if given else self

    def keeping(self, given: str) -> Self:
        """The same, as if they were the run's own, so that further ones are laid over them."""
        other = copy.copy(self.within(given))
        other._own_limits = (*self._own_limits, given)
        return other

    def _make_policy(self) -> None:
        self.policy = registry.make_agent(self.settings.agent, self.spec).make_policy()
        self.policy.set_weights(self.weights)
        self.variables = self.policy.variables
        if self.config.num_simulations == 0:
            self.policy = self.policy.without_search()

    def scenario(self, config: UseConfig, by_name: bool = True) -> tuple[str, str]:
        """The name of the environment to play, and its keyword arguments."""
        run = self.settings.run
        scorer = run.eval_env or run.env
        name, stored = config.env or scorer, {run.env: run.env_kwargs}
        if run.eval_env or not config.env:
            stored[scorer] = run.scoring_kwargs
        kwargs = config.env_kwargs
        if kwargs is None:
            kwargs = stored.get(name, "") if by_name else ""
        return name, arguments.overlaid(kwargs, config.eval_env_kwargs)

    def find_environment(
        self, config: UseConfig, made: Any = None
    ) -> tuple[env_source.EnvSource, EnvSpec]:
        """What `made` or `--env` stands for, or else what scored the run, with its spec."""
        run, (name, kwargs) = self.settings.run, self.scenario(config, made is None)
        if isinstance(made, gymnasium.Env) and not kwargs:
            source = env_source.borrowed(made)
        elif made is not None:
            source = env_source.find(made, kwargs)
        elif not (name and (config.env or self._was_scored)):
            raise UserError(
                "This run had no environment that can be played. Give the --env to play."
            )
        else:
            flag = "eval_env" if run.eval_env else "env"
            own = None if config.env else self.passed.get(flag)
            is_trusted = own is not None or config.env or config.allow_imports
            if not is_trusted:
                trust.require_importable(flag, name, self.directory)
            source = env_source.find(name if own is None else own, kwargs)
            if kwargs and not is_trusted:
                env_source.require_environment_code(source)
        source = dataclasses.replace(
            run.paced(source), keeps_normalizers=self.spec.keeps_normalizers
        )
        return source, discover_spec(source).as_played_by(self.spec, source.name)


class TaskSnapshot:
    """The same for an agent with tasks of its own, which has a `solver` in place of a policy."""

    def __init__(self, config: LoadConfig, settings: Settings, saved: dict[str, Any]) -> None:
        self.config, self.settings, self.env_steps = config, settings, saved["env_steps"]
        self.solver = registry.make_agent(settings.agent).make_solver(saved["weights"])
        self.variables = self.solver.variables


Snapshot = EnvSnapshot | TaskSnapshot


def open_agent(config: LoadConfig) -> Snapshot:
    """Reads the checkpoint that `config` names. Mistakes are named before TensorFlow starts."""
    tensorflow_setup.prepare_import()
    directory = RunDirectory.existing(config.run_dir)
    which, saved = directory.checkpoints.read_agent(config.checkpoint)
    if which != config.checkpoint:
        _log.info("This run has not been scored yet, so it has only its latest checkpoint.")
        config = dataclasses.replace(config, checkpoint=which)
    if directory.read_summary().get("status") == "untrained":
        _log.warning(
            "%s ended before it began to learn, so its agent is untrained.", config.run_dir
        )
    allowed = {"allow_imports": config.allow_imports}
    require_trust(saved["flags"], allowed, config.run_dir, plays=False)
    options = registry.config_type(agent := saved["flags"]["agent"]).options()
    for flag in ("num_simulations", "milliseconds"):
        if getattr(config, flag) is not None and "eval_simulations" not in options:
            raise UserError(
                f"--{flag} needs an agent that searches when it acts, such as lookahead or muzero; "
                f"this run is {agent}."
            )
    changed = {"eval_simulations": config.num_simulations} if config.num_simulations else {}
    settings = Settings.from_values(saved["flags"] | changed)
    if changed:
        trees = sizes.search_needs(settings.agent, EnvSpec.from_json(saved["spec"]), roots=1)
        memory.check_fits(trees, remedy="")
    tensorflow_setup.start(searches="num_simulations" in settings.agent.options())
    if not saved["spec"]:
        return TaskSnapshot(config, settings, saved)
    return EnvSnapshot(config, settings, saved, directory)


def open_snapshot(config: LoadConfig) -> EnvSnapshot:
    """As `open_agent`, for a caller that needs an agent which plays an environment."""
    if not isinstance(snapshot := open_agent(config), EnvSnapshot):
        agent = snapshot.settings.run.agent
        raise UserError(f"{config.run_dir} is a run of {agent}, which plays no environment.")
    return snapshot
