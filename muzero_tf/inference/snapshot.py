"""Opens one checkpoint of a run. That needs no environment, and imports none."""

import logging
from typing import Any

from muzero_tf import tensorflow_setup
from muzero_tf.agents import registry
from muzero_tf.envs import source as env_source
from muzero_tf.envs.discovery import discover_spec
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.errors import UserError
from muzero_tf.inference.config import LoadConfig, UseConfig
from muzero_tf.inference.saved_agent import SavedAgent
from muzero_tf.storage.run_directory import RunDirectory
from muzero_tf.training.settings import Settings, require_trust

_log = logging.getLogger(__name__)


class EnvSnapshot:
    """An agent that plays an environment.

    Attributes:
        settings: the run's flags.
        env_steps: when the weights were taken.
        spec: its environment's spaces.
        policy: ready to act.
        variables: those that an exported model holds.
    """

    def __init__(self, settings: Settings, saved: dict[str, Any]) -> None:
        self.settings, self.env_steps = settings, saved["env_steps"]
        self.spec = EnvSpec.from_json(saved["spec"])
        self.policy = registry.make_agent(settings.agent, self.spec).make_policy()
        self.policy.set_weights(saved["weights"])
        self.variables = self.policy.variables

    def agent(self) -> SavedAgent:
        """What `load` returns."""
        return SavedAgent(self.policy, self.spec)

    def signatures(self, xla: bool) -> dict[str, Any]:
        """What `export` writes, by name."""
        from muzero_tf.inference import serving  # It imports TensorFlow.

        return {"serving_default": serving.policy_signature(self.policy, self.spec)}

    def find_environment(self, config: UseConfig) -> env_source.EnvSource:
        """Imports the environment that `--env` or else the run names, and checks its spaces."""
        run = self.settings.run
        kwargs = config.env_kwargs
        if kwargs is None:
            kwargs = run.env_kwargs if config.env in ("", run.env) else ""
        source = env_source.find(config.env or run.env, kwargs)
        if kwargs and not (config.env or config.allow_imports):
            env_source.require_environment_code(source)
        discover_spec(source).require(self.spec, source.name)
        return source


class TaskSnapshot:
    """The same for an agent with tasks of its own, which has a `solver` in place of a policy."""

    def __init__(self, settings: Settings, saved: dict[str, Any]) -> None:
        self.settings, self.env_steps = settings, saved["env_steps"]
        self.solver = registry.make_agent(settings.agent).make_solver(saved["weights"])
        self.variables = self.solver.variables

    def agent(self) -> Any:
        """What `load` returns."""
        return self.solver

    def signatures(self, xla: bool) -> dict[str, Any]:
        """What `export` writes, by name."""
        if xla:
            raise UserError(
                "--xla needs shapes that are known, and this agent's depend on its input."
            )
        return self.solver.signatures()


Snapshot = EnvSnapshot | TaskSnapshot


def open_agent(config: LoadConfig) -> Snapshot:
    """Reads the checkpoint that `config` names. Mistakes are named before TensorFlow starts."""
    tensorflow_setup.prepare_import()
    checkpoints = RunDirectory.existing(config.run_dir).checkpoints
    saved = checkpoints.read_best() if config.checkpoint == "best" else None
    if saved is None:
        if config.checkpoint == "best":
            _log.warning("This run has no usable best checkpoint. Using the latest.")
        saved = checkpoints.read_latest()
    require_trust(saved["flags"], {"allow_imports": config.allow_imports}, config.run_dir)
    changed = {"eval_simulations": config.num_simulations} if config.num_simulations else {}
    if (
        not changed.keys()
        <= registry.config_type(agent := saved["flags"]["agent"]).options().keys()
    ):
        raise UserError(
            f"--num_simulations needs an agent that searches when it acts; this run is {agent}."
        )
    settings = Settings.from_values(saved["flags"] | changed)
    tensorflow_setup.start(searches="num_simulations" in settings.agent.options())
    return (EnvSnapshot if saved["spec"] else TaskSnapshot)(settings, saved)


def open_snapshot(config: LoadConfig) -> EnvSnapshot:
    """As `open_agent`, for a caller that needs an agent which plays an environment."""
    if not isinstance(snapshot := open_agent(config), EnvSnapshot):
        agent = snapshot.settings.run.agent
        raise UserError(f"{config.run_dir} is a run of {agent}, which plays no environment.")
    return snapshot
