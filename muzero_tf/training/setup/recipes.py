"""The values that a new run takes for the flags that it was not given."""

from collections.abc import Iterable, Mapping
from typing import Any

from muzero_tf.config import presets
from muzero_tf.config.options import Sourced, values_of
from muzero_tf.core.config import AgentConfig, EnvAgentConfig
from muzero_tf.envs.survey import Survey
from muzero_tf.errors import UserError
from muzero_tf.storage.migrations import retired
from muzero_tf.training.config import RunConfig

COMPLETE = "no recipe applies, because --config sets every flag"
# Every `config.flags` sets all of these, and a file written by hand has no reason to.
_ALWAYS_STORED = {"actor_gpus", "profile_at_step", "cpu_replicas", "tpu", "check_memory"}
_REMEASURED = ("reward_offset", "offset_steps")  # A warm start works them out for its own task.
_PASSES, _FEWEST_UPDATES, _MOST_UPDATES = 32, 2000, 100_000  # Over a dataset, before play.
# However small the logs, a one-step critic needs thousands of updates to see a late reward. Until
# then its policy shuns all that costs first and pays later, and without play nothing mends that.
# Longer returns get there sooner, and so many updates would only overfit small logs.
_FEWEST_FOR_ONE_STEP = 10_000


def read(name: str, config_type: type[AgentConfig]) -> dict[str, Sourced]:
    """The flags that one recipe sets. The value `auto` is left for `defaults` to work out."""
    if name not in config_type.RECIPES:
        retired.refuse_recipe(name)
        known = ", ".join(("auto", "none", *config_type.RECIPES))
        raise UserError(f"There is no --recipe={name} for this --agent. Its recipes are: {known}.")
    options = RunConfig.options() | config_type.options()
    return {
        line.name: Sourced(
            line.text if line.text == "auto" else options[line.name].parse(line.text),
            f"recipe {name}",
        )
        for line in presets.read_recipe(name)
    }


def defaults(
    config_type: type[EnvAgentConfig],
    survey: Survey,
    given: Mapping[str, Any],
    inherited: Mapping[str, Sourced],
) -> dict[str, Sourced]:
    """Values worked out from the environment, then the recipe, a subclass's, and `inherited`.

    Each wins over those before it. The entry `recipe` says which was taken, and why.
    """
    recipe, reason = given.get("recipe", "auto"), "it was asked for"
    if given.keys() >= _ALWAYS_STORED:
        recipe = "none" if recipe == "auto" else recipe
        return {"recipe": Sourced(recipe, COMPLETE)}
    if recipe == "auto" and "recipe" in inherited:
        recipe, reason = inherited["recipe"].value, f"{inherited['recipe'].origin} took it"
    if recipe == "auto":
        recipe, reason = config_type.choose_recipe(survey.spec, given)
    found = {
        name: Sourced(value, "worked out from the environment")
        for name, value in config_type.worked_out(survey.spec).items()
    }
    declared = _declared(config_type, [] if recipe == "none" else recipe.split(","))
    found |= declared | dict(inherited) | {k: declared[k] for k in _REMEASURED if k in declared}
    found["recipe"] = Sourced(recipe, reason)
    if given.get("memory", found.get("memory", [None])[0]) == "auto":
        found["memory"] = _memory(survey, values_of(found) | dict(given))
    for name, (value, origin) in found.items():
        if value == "auto" and (name not in given or (name, given[name]) == ("max_env_steps", 0)):
            found[name] = Sourced(config_type.fitted(name, survey), f"worked out for {origin}")
    if "schedule_steps" not in found:
        unset = found["max_env_steps"].value if "max_env_steps" in found else None
        budget = given.get("max_env_steps") or unset or config_type.max_env_steps
        found["schedule_steps"] = Sourced(budget, "worked out from --max_env_steps")
    return found


def _memory(survey: Survey, flags: Mapping[str, Any]) -> Sourced:
    """What `--memory=auto` stands for. A user who gave one of these flags has chosen already."""
    ruled_out = flags.get("model") == "simulator" or any(
        flags.get(name) not in (None, 0, "auto")
        for name in ("history", "cell_values", "symmetries")
    )
    if ruled_out or not survey.hidden_state:
        return Sourced(False, "worked out from the environment")
    return Sourced(True, f"the past helps to predict {survey.hidden_state}")


def for_own_tasks(
    config_type: type[AgentConfig], given: Mapping[str, Any], inherited: Mapping[str, Sourced]
) -> dict[str, Sourced]:
    """As `defaults`, for an agent that takes no environment and so has no recipe to choose."""
    recipe = given.get("recipe", "auto")
    names = [] if recipe in ("auto", "none") else recipe.split(",")
    return _declared(config_type, names) | dict(inherited)


def _declared(config_type: type[AgentConfig], recipes: Iterable[str]) -> dict[str, Sourced]:
    """The recipes' values, and over them a subclass's own defaults."""
    found: dict[str, Sourced] = {}
    for name in recipes:
        found |= read(name.strip(), config_type)
    own = config_type.own_defaults()
    return found | {name: Sourced(x, "the agent's class") for name, x in own.items()}


def for_dataset(
    values: Mapping[str, Any], rows: int, given: Mapping[str, Any]
) -> dict[str, Sourced]:
    """What follows from a dataset that takes so many rows of replay, given all other values."""
    if given.get("replay_capacity", rows) < rows:
        raise UserError(f"--replay_capacity must be at least {rows}, to hold the --dataset.")
    is_slow = values["td_steps"] == 1 and not values["max_env_steps"]
    fewest = _FEWEST_FOR_ONE_STEP if is_slow else _FEWEST_UPDATES
    updates = min(max(_PASSES * rows // values["batch_size"], fewest), _MOST_UPDATES)
    updates -= updates % -values["updates_per_call"]  # Up to a whole call.
    found = {"dataset_updates": updates, "replay_capacity": values["replay_capacity"] + rows}
    if not values["max_env_steps"]:
        updates = values["max_updates"] or given.get("dataset_updates", updates)
        found |= dict.fromkeys(("eval_every_steps", "log_every_steps"), max(updates // 8, 250))
    return {name: Sourced(value, "worked out from the dataset") for name, value in found.items()}
