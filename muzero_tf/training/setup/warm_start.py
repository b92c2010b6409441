"""`--init_from`: what a new run takes from another, and whether that fits."""

import dataclasses
import logging
from collections.abc import Mapping
from typing import Any, Self

from muzero_tf.agents import registry
from muzero_tf.config import presets
from muzero_tf.config.options import Sourced, as_text
from muzero_tf.envs import arguments
from muzero_tf.envs.probes import action_range
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.errors import UserError
from muzero_tf.storage import migrations
from muzero_tf.storage.run_directory import RunDirectory
from muzero_tf.training.setup.settings import Settings, require_trust

_BUDGETS = ("max_env_steps", "schedule_steps", "max_updates", "dataset", "dataset_updates")

_WARM = "suits a warm start"

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class WarmStart:
    """The best checkpoint of the run in `folder`, and whether that clearly beat random play."""

    folder: str
    flags: Mapping[str, Any]
    spec: EnvSpec | None
    weights: Mapping[str, Any]
    beat_random: bool

    @classmethod
    def read(cls, given: Mapping[str, Any]) -> Self:
        """Refuses a run that names code, unless the user trusts it."""
        folder = given["init_from"]
        directory = RunDirectory.existing(folder, "init_from")
        checkpoints, summary = directory.checkpoints, directory.read_summary()
        saved = checkpoints.read_best() or checkpoints.read_latest()
        require_trust(saved["flags"], given, folder)
        spec = saved["spec"] and EnvSpec.from_json(saved["spec"])
        score, by_chance = summary.get("final_return"), summary.get("random_return")
        margin = 2 * (summary.get("standard_error") or 0)
        beat_random = score is not None and by_chance is not None and score - by_chance > margin
        return cls(folder, saved["flags"], spec, saved["weights"], beat_random)

    def subject(self, given: Mapping[str, Any]) -> dict[str, Sourced]:
        """The agent and the environment, where they were not given."""
        names = ["agent", *["action_repeat"] * (self.flags.get("action_repeat", 1) > 1)]
        if "env" not in given and (given.get("max_env_steps") != 0 or "dataset" not in given):
            names += ["env", "env_kwargs", "max_episode_steps"]
        return {
            k: self._sourced(self.flags[k]) for k in names if k not in given and self.flags.get(k)
        }

    def env_kwargs(self, given: Mapping[str, Any]) -> dict[str, str]:
        """On the old run's environment, those that were given are laid over its own."""
        if "env" in given or "env_kwargs" not in given:
            return {}
        return {
            "env_kwargs": arguments.overlaid(self.flags.get("env_kwargs", ""), given["env_kwargs"])
        }

    def inherited(self, given: Mapping[str, Any]) -> dict[str, Sourced]:
        """Its recipe and its agent's flags, but for the budgets.

        For another agent or recipe, only the fixed flags: those say what the weights mean.
        """
        config_type = registry.config_type(given["agent"])
        stored = migrations.completed(
            self.flags, registry.config_type(self.flags["agent"]).options()
        )
        options = {k: x for k, x in config_type.options().items() if k in stored.keys() - _BUDGETS}
        if stored["max_env_steps"] == 0:  # Its reports were spaced for logs.
            options.pop("eval_every_steps", None)
        recipe = given.get("recipe", "auto")
        if given["agent"] == stored["agent"] and recipe in ("auto", stored["recipe"]):
            taken = {name: stored[name] for name in (*options, "recipe")}
        else:
            asked = [] if recipe in ("auto", "none") else recipe.split(",")
            known = [x.strip() for x in asked if x.strip() in config_type.RECIPES]
            own = {line.name for name in known for line in presets.read_recipe(name)}
            taken = {k: stored[k] for k, x in options.items() if x.fixed and k not in own}
        if stored.get("num_envs") == 1 or (self.spec and self.spec.vector_size):
            taken.pop("num_envs", None)  # That was the old environment's doing.
        warm = {k: Sourced(x, _WARM) for k, x in config_type.for_warm_start(taken).items()}
        return {name: self._sourced(value) for name, value in taken.items()} | warm

    def spec_for(self, found: EnvSpec | None, name: str) -> EnvSpec | None:
        """The new environment's spec, with the old one's scales of observations and actions."""
        if found is None or self.spec is None:
            if found or self.spec:
                raise UserError(f"--init_from={self.folder} is a run of {self.flags['agent']}.")
            return None
        try:
            found.as_played_by(dataclasses.replace(self.spec, from_columns=False), name)
        except UserError as error:
            raise UserError(f"--init_from={self.folder} does not fit. {error}") from None
        pairs = zip(self.spec.leaves, found.leaves, strict=True)
        leaves = tuple(
            dataclasses.replace(old, origin=new.origin, low=new.low, high=new.high)
            for old, new in pairs
        )
        vector, old_vector = found.action_vector, self.spec.action_vector
        if vector and old_vector and action_range.are_alike(vector, old_vector):
            vector = old_vector
        return dataclasses.replace(found, leaves=leaves, action_vector=vector)

    def cold(self, settings: Settings) -> Settings:
        """These settings, without those that only suit trained weights."""
        warm = [k for k, x in settings.origins.items() if x == _WARM and k not in settings.replaced]
        agent = dataclasses.replace(settings.agent, **{name: self.flags[name] for name in warm})
        return dataclasses.replace(settings, agent=agent)

    def fitted(self, fresh: Mapping[str, Any], settings: Settings) -> dict[str, Any]:
        """A new learner's weights, replaced by the old wherever the network has the same part."""
        shared = [path for path in fresh if path in self.weights]
        unfit = [path for path in shared if fresh[path].shape != self.weights[path].shape]
        values = settings.stored_values()
        changed = [
            f"--{name}={as_text(values[name])} (was {as_text(self.flags[name])})"
            for name in ("agent", *(k for k, x in settings.agent.options().items() if x.fixed))
            if name not in _BUDGETS and values[name] != self.flags.get(name, values[name])
        ]
        cause = f" The runs differ in {', '.join(changed)}." if changed else ""
        if unfit:
            shapes = self.weights[unfit[0]].shape, fresh[unfit[0]].shape
            raise UserError(
                f"--init_from={self.folder} does not fit: its {unfit[0]} has shape {shapes[0]}, "
                f"and this run needs {shapes[1]}.{cause}"
            )
        new = [path for path in fresh if path not in self.weights]
        lacking, layers = ([x for x in paths if x.endswith("kernel")] for paths in (new, fresh))
        if 2 * len(lacking) > len(layers):
            raise UserError(
                f"--init_from={self.folder} does not fit: it lacks {len(lacking)} of this run's "
                f"{len(layers)} layers, such as {lacking[0]}.{cause}"
            )
        if new:
            sentence = "%s lacks %d of this run's weights, such as %s. They start anew.%s"
            _log.info(sentence, self.folder, len(new), new[0], cause)
        return {**fresh, **{path: self.weights[path] for path in shared}}

    def _sourced(self, value: Any) -> Sourced:
        return Sourced(value, f"--init_from={self.folder}")
