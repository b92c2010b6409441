"""The result of `check`."""

import dataclasses
from typing import Any

from muzero_tf.agents import registry
from muzero_tf.checkup.config import CheckConfig
from muzero_tf.checkup.planning import planning_findings
from muzero_tf.core.config import EnvAgentConfig
from muzero_tf.envs import source as env_source
from muzero_tf.envs.discovery import discover_spec
from muzero_tf.envs.probes import hidden_state, sharing, units
from muzero_tf.envs.probes.finding import Finding
from muzero_tf.envs.probes.findings import findings
from muzero_tf.envs.probes.trial import Trial, noting_failure, play
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.errors import UserError
from muzero_tf.training.setup.settings import Settings


def check(config: CheckConfig) -> dict[str, Any]:
    """Returns what `check --json` prints."""
    if not config.env:
        raise UserError("Say what to check: --env=CartPole-v1, or --env=my_module:MyEnv.")
    source, spec = env_source.find(config.env, config.env_kwargs), None
    source = dataclasses.replace(
        source, action_repeat=config.action_repeat, max_episode_steps=config.max_episode_steps
    )
    with noting_failure(discovery := Trial()):
        spec = units.found_by_play(source, discover_spec(source))
    trial = play(source, config.steps, config.seconds, config.seed, spec)
    trial.failures = trial.failures or discovery.failures
    if trial.spec and trial.spec.multiplayer and not spec:  # Its players were not all counted.
        trial.spec = None
    found = list(findings(trial))
    if trial.spec and trial.steps and not trial.failures:
        if reason := sharing.why_only_one_copy(source, trial.spec):
            found.append(Finding("warning", "copies", f"{reason} {sharing.REMEDY}"))
        if hidden := hidden_state.what_the_past_predicts(source, trial.spec):
            message = (
                f"The past helps to predict {hidden}, so something is hidden, such as a velocity. "
                "lookahead and muzero will take --memory. Give another agent --history."
            )
            found.append(Finding("ok", "hidden state", message))
        found += () if trial.spec.unsearchable else planning_findings(source, trial.spec)
    return {
        "env": source.name,
        "spaces": trial.spec and str(trial.spec),
        "steps": trial.steps,
        "steps_per_second": trial.steps / trial.seconds if trial.steps else None,
        "findings": [finding._asdict() for finding in found],
        "agents": _agents(trial.spec) if trial.spec else {},
    }


def _agents(spec: EnvSpec) -> dict[str, str | None]:
    """By agent, why it does not fit, or None if it does."""
    reasons: dict[str, str | None] = {}
    for name, config_type in registry.CONFIGS.items():
        if issubclass(config_type, EnvAgentConfig):
            try:
                registry.make_agent(Settings.for_new_run({"agent": name}, spec).agent, spec)
                reasons[name] = None
            except UserError as error:
                reasons[name] = str(error)
    return reasons
