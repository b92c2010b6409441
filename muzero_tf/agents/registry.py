"""The table of agents. Reading it does not import TensorFlow."""

import pkgutil
from collections.abc import Mapping
from typing import Any

from muzero_tf.agents.appo.config import AppoConfig
from muzero_tf.agents.dqn.config import DqnConfig
from muzero_tf.agents.lookahead.config import LookaheadConfig
from muzero_tf.agents.muzero.variants.config import MuZeroConfig
from muzero_tf.agents.ppo.config import PpoConfig
from muzero_tf.agents.prima.config import PrimaConfig
from muzero_tf.config.options import as_text
from muzero_tf.config.references import Reference
from muzero_tf.core import requirements
from muzero_tf.core.config import AgentConfig
from muzero_tf.envs import rules
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.errors import UserError

AUTO = "auto"
CONFIGS: dict[str, type[AgentConfig]] = {
    "lookahead": LookaheadConfig,
    "muzero": MuZeroConfig,
    "dqn": DqnConfig,
    "ppo": PpoConfig,
    "appo": AppoConfig,
    "prima": PrimaConfig,
}
_BUILDERS = {  # By name, since importing one imports TensorFlow.
    LookaheadConfig: "muzero_tf.agents.lookahead.agent:Lookahead",
    MuZeroConfig: "muzero_tf.agents.muzero.agent:build",
    DqnConfig: "muzero_tf.agents.dqn.agent:Dqn",
    PpoConfig: "muzero_tf.agents.ppo.agent:Ppo",
    AppoConfig: "muzero_tf.agents.appo.agent:Appo",
    PrimaConfig: "muzero_tf.agents.prima.agent:Prima",
}


def make_agent(config: AgentConfig, spec: EnvSpec | None = None) -> Any:
    """The `Agent` that a config describes. Raises `UserError` if it cannot play the environment."""
    if hasattr(config, "make_agent"):  # An outside agent with a learner of its own.
        return config.make_agent(spec)
    builder = next(name for kind, name in _BUILDERS.items() if isinstance(config, kind))
    return pkgutil.resolve_name(builder)(config, spec)


def choose(spec: EnvSpec, given: Mapping[str, Any]) -> tuple[str, str]:
    """What `--agent=auto` stands for beside these flags, and the reason."""
    if spec.multiplayer and given.get("memory") is True:
        raise requirements.not_in_games("--memory")
    if spec.unsearchable:
        return "ppo", spec.unsearchable
    if spec.multiplayer:
        return "muzero", "it is a game for two"
    lookahead, muzero = LookaheadConfig.options(), MuZeroConfig.options()
    for_muzero = [
        name
        for name, value in given.items()
        if name in muzero.keys() - lookahead.keys() or (name, value) == ("network", "residual")
    ]
    # A rule's play is improved on by rollout. With nothing to start from, a tree search teaches.
    is_rollout = (
        rules.is_named(given.get("init_from", ""))
        or given.keys() & lookahead.keys() - muzero.keys()
    )
    for_muzero += ["model"] * ("model" in given and not is_rollout)
    for_muzero += ["recipe"] * (given.get("recipe", AUTO) not in (AUTO, *LookaheadConfig.RECIPES))
    if not for_muzero:
        return "lookahead", "there is one player"
    flag = f"--{for_muzero[0]}={as_text(given[for_muzero[0]])}"
    if others := sorted(given.keys() & lookahead.keys() - muzero.keys()):
        raise UserError(f"{flag} needs --agent=muzero, and --{others[0]} needs --agent=lookahead.")
    return "muzero", f"it suits {flag}" if for_muzero[0] == "model" else f"only it takes {flag}"


def config_type(name: str) -> type[AgentConfig]:
    """What `--agent=name` stands for. For `module:name`, that imports the module."""
    if name in CONFIGS:
        return CONFIGS[name]
    found = Reference.resolve("agent", read_name(name)).target
    if not (isinstance(found, type) and issubclass(found, AgentConfig)):
        raise UserError(f"--agent={name} must be a subclass of a config in muzero_tf.extend.")
    return found


def read_name(name: object) -> str:
    """Checks the form of an `--agent`, and imports nothing."""
    if not isinstance(name, str) or not (name in (AUTO, *CONFIGS) or ":" in name):
        raise UserError(
            f"--agent must be one of {', '.join((AUTO, *CONFIGS))}, or module:name; not {name!r}."
        )
    return name
