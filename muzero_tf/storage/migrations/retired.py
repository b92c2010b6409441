"""Flags and recipes of earlier releases. A file's are converted, and a command's are refused."""

from collections.abc import Mapping
from typing import Any

from muzero_tf.agents.lookahead.config import LookaheadConfig
from muzero_tf.agents.muzero.variants.config import MuZeroConfig
from muzero_tf.config.flagfile import Assignment
from muzero_tf.config.options import as_text
from muzero_tf.errors import UserError

_UPGRADE_STEPS = {
    "afterstates": "Give --agent=lookahead for true, and --agent=muzero for false.",
    "model_trust": "Leave it out. With --agent=lookahead, --horizon and --doubt take its place.",
    "normalize_observations": "Except with PPO and APPO, give --robust_scales in its place.",
    "bootstrap_actions": "Leave it out, since returns end in the value network's estimate.",
    "rnd": "Only --agent=ppo has it now.",
    "value_tree": "Leave it out, since PRIMA always searches that tree.",
    "rollout_weight": "Leave it out, since PRIMA's search has no roll-outs.",
}
_RECIPES = {
    **dict.fromkeys(("discrete", "sampled", "state_values"), "one_player"),
    **dict.fromkeys(("chance", "discrete_chance"), "one_player"),
    **dict.fromkeys(("board_game", "large_board_game"), "game"),
    "simulator_board_game": "simulator_game",
    "value_tree": "auto",
}
_ROOT_SIMULATIONS, _TREE_SIMULATIONS = 11, 50  # Of PRIMA.
_BOARD_HORIZON = 2


def refuse_flag(name: str) -> None:
    """Raises `UserError` with the upgrade step, if this flag is retired."""
    name = name if name in _UPGRADE_STEPS else name.removeprefix("no")
    if name in _UPGRADE_STEPS:
        raise UserError(f"--{name} is retired. {_UPGRADE_STEPS[name]}")


def refuse_recipe(name: str) -> None:
    """The same for a recipe."""
    if name in _RECIPES:
        raise UserError(f"--recipe={name} is retired. Give --recipe={_RECIPES[name]}.")


def spelt_out(line: Assignment) -> Assignment:
    """A retired flag that stands alone, as `--x=true` or `--x=false`."""
    if line.text is not None:
        return line
    if line.name in _UPGRADE_STEPS:
        return line._replace(text="true")
    name = line.name.removeprefix("no")
    return line._replace(name=name, text="false") if name in _UPGRADE_STEPS else line


def is_on(flags: Mapping[str, Any], name: str) -> bool:
    """For a flag's value, or its text."""
    return as_text(flags.get(name, False)).lower() not in ("false", "no", "0", "0.0")


def has_afterstates(flags: Mapping[str, Any]) -> bool:
    """Whether these are flags of the agent that `lookahead` replaced."""
    if flags.get("model") == "simulator":
        return False
    return is_on(flags, "afterstates") if "afterstates" in flags else "model_trust" in flags


def upgraded_flags(old: Mapping[str, Any], agent: object = None) -> dict[str, Any]:
    """Takes values or their text, of a whole run or of a few flags. Today's stay as they are."""
    flags, is_whole = dict(old), "check_memory" in old
    for name in ("afterstates", "model_trust", "bootstrap_actions", "value_tree", "rollout_weight"):
        flags.pop(name, None)
    if "afterstates" in old and not has_afterstates(old):
        flags = {k: x for k, x in flags.items() if k not in ("paid_steps", "cell_values")}
        flags.setdefault("agent", "muzero")
    if (recipe := str(old.get("recipe")).split(",")[0].strip()) in _RECIPES:
        flags["recipe"] = _RECIPES[recipe]
    agent = agent or flags.get("agent", "auto")
    if agent in ("auto", "muzero") or "unroll_steps" in old:  # PPO or DQN still has these.
        if recipe == "pixels":
            flags["recipe"] = "one_player"
        for name in ("normalize_observations", "rnd", "rnd_features", "intrinsic_weight"):
            flags.pop(name, None)
        if "normalize_observations" in old:
            flags["robust_scales"] = is_on(old, "normalize_observations")
    is_first_search = "rollout_weight" in old and is_whole and not is_on(old, "value_tree")
    if is_first_search and int(old["num_simulations"]) <= _ROOT_SIMULATIONS:
        flags["num_simulations"] = _TREE_SIMULATIONS
    return _for_lookahead(flags, is_whole) if has_afterstates(old) else flags


def _for_lookahead(old: dict[str, Any], is_whole: bool) -> dict[str, Any]:
    names, of_muzero = list(old), MuZeroConfig.options().keys()
    if is_whole and ":" in old["agent"]:  # A subclass's own flags come last.
        names = names[: 1 + max(i for i, name in enumerate(names) if name in of_muzero)]
    kept = LookaheadConfig.options().keys() - {"eval_simulations"}
    flags = {name: old[name] for name in names if name in kept or name not in of_muzero}
    flags |= {"agent": "lookahead"} | ({"recipe": "lookahead"} if "recipe" in old else {})
    if is_whole:  # The networks that it had, which include no model of the observations.
        flags |= {"members": 0, "normalization": "layer", "value_points": 1}
        if old["optimizer"] != "adamw":
            flags |= {
                name: getattr(LookaheadConfig, name) for name in ("learning_rate", "weight_decay")
            }
    if is_on(old, "cell_values"):
        lines = LookaheadConfig.num_simulations
        flags |= {"members": 1, "horizon": _BOARD_HORIZON, "num_simulations": lines}
    return flags
