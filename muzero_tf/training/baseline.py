"""`--baseline`: what an agent is set against, on the same episodes."""

import dataclasses
import functools
import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from muzero_tf import seeding
from muzero_tf.agents import registry
from muzero_tf.core.contract import Evaluation, standard_error
from muzero_tf.envs import games, info_metrics, rules
from muzero_tf.envs.environment import Environment
from muzero_tf.envs.source import EnvSource
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.errors import UserError
from muzero_tf.storage.run_directory import RunDirectory
from muzero_tf.training.config import RunConfig
from muzero_tf.training.setup.settings import Settings, require_trust

_TRIAL_STEPS, _TRIAL_SECONDS = 200, 2


class _OtherRun:
    """Its best checkpoint, which plays as it does after `load`."""

    def __init__(self, folder: str, allow_imports: bool) -> None:
        _, self._saved = RunDirectory.existing(folder, "baseline").checkpoints.read_agent("best")
        require_trust(self._saved["flags"], {"allow_imports": allow_imports}, folder, plays=False)
        if not self._saved["spec"]:
            raise UserError(f"--baseline={folder} is a run of an agent that plays no environment.")
        self.settings = Settings.from_values(self._saved["flags"])
        self.spec = EnvSpec.from_json(self._saved["spec"])

    @functools.cached_property
    def _policy(self) -> Any:
        policy = registry.make_agent(self.settings.agent, self.spec).make_policy()
        policy.set_weights(self._saved["weights"])
        return policy

    def reset(self, seed: int) -> None:
        self._memory, self._rng = self._policy.initial_memory(1), seeding.stream(seed, "baseline")

    def move(self, environment: Environment) -> tuple[Any, Any]:
        state = environment.latest
        seen = tuple(x[None] for x in state.observation), state.legal_actions[None], self._memory
        player = self._policy.with_simulators([environment], mixes := self._policy.mixes)
        seed = seeding.draw_stateless_seed(self._rng) if mixes else seeding.greedy_seed()
        decision = player.step(*seen, seed, explore=False)
        self._memory = decision.memory
        return decision.action[0], None


@dataclasses.dataclass(frozen=True)
class Baseline:
    """A mover, with its environment and the spec by which it reads that."""

    name: str
    mover: rules.Mover
    source: EnvSource
    spec: EnvSpec

    @classmethod
    def tried(cls, name: str, source: EnvSource, allow_imports: bool = False) -> "Baseline":
        """A rule plays briefly here, so that a mistake in it shows before the long part."""
        with Environment(source) as environment:
            spec = (
                games.described(environment) if environment.spec.multiplayer else environment.spec
            )
            if spec.multiplayer and spec.competitive:
                raise UserError(
                    "--baseline is for one player or a team. A contest has an --opponent."
                )
            if rules.is_named(name):
                rule = rules.Rule("baseline", name)
                deadline = time.monotonic() + _TRIAL_SECONDS
                for _ in rules.episode(rule, environment, 0, _TRIAL_STEPS):
                    if environment.steps and time.monotonic() > deadline:
                        break
                return cls(str(name), rule, source, spec)
        if name == "random":
            return cls(name, rules.RandomMoves(), source, spec)
        other = _OtherRun(name, allow_imports)
        if other.settings.run.action_repeat != source.action_repeat:
            raise UserError(f"--baseline={name} was trained with another --action_repeat.")
        return cls(name, other, source, spec.as_played_by(other.spec, source.name))

    def play(self, like: Evaluation, metrics: str) -> Evaluation:
        """The same episodes, with the same limit on their steps."""
        returns, figures, steps, cut_short = [], [], 0, 0
        source = dataclasses.replace(self.source, info_metrics=metrics)
        with Environment(source, self.spec) as environment:
            for seed in like.seeds:
                played = rules.episode(self.mover, environment, seed, like.step_limit)
                pay = (np.mean(x.player_rewards or x.reward) for _, x in played)
                returns.append(float(sum(pay)))
                figures.append(environment.latest.figures)
                steps, cut_short = (
                    steps + environment.steps,
                    cut_short + (not environment.latest.done),
                )
        return dataclasses.replace(
            like, returns=returns, env_steps=steps, cut_short=cut_short, figures=figures
        )


def of_run(run: RunConfig, scorer: tuple[EnvSource, EnvSpec] | None) -> Baseline | None:
    """That of a run's flag, in the environment that scores it."""
    if not run.baseline:
        return None
    if not scorer:
        raise UserError("--baseline needs an --env or an --eval_env that can be played.")
    return Baseline.tried(run.baseline, scorer[0], run.allow_imports)


def compared(name: str, own: Evaluation, other: Evaluation, metrics: str) -> dict[str, Any]:
    """The baseline's means, and the agent's paired differences from them with their errors."""
    columns = (np.reshape(x.figures, (len(x.returns), -1)).T for x in (own, other))
    info = {
        key: _paired(ours, theirs, "mean")
        for key, ours, theirs in zip(info_metrics.names(metrics), *columns, strict=True)
    }
    scores = _paired(own.returns, other.returns, "mean_return")
    return {"name": str(name), **scores, "returns": other.returns, "info": info}


def _paired(ours: Sequence[float], theirs: Sequence[float], mean: str) -> Mapping[str, Any]:
    leads = np.subtract(ours, theirs)
    known = ~np.isnan(leads)  # An episode may lack a figure.
    if not known.any():
        return dict.fromkeys((mean, "difference", "standard_error"))
    return {
        mean: float(np.mean(theirs, where=known)),
        "difference": float(leads[known].mean()),
        "standard_error": standard_error(leads[known]),
    }
