"""From format 1, which commits aca9009 and 541c7a8 write, to format 2.

- MuZero with afterstates becomes `lookahead`. Its optimiser starts anew.
- MuZero's own statistics of observations and rewards become the scales that all agents share.
  It loses the networks of `--rnd`, which took no part in acting.
- PRIMA without its tree gains that tree's weights and replay columns.

Every network computes what it did. Replay's blocks stay as they are, since a table skips columns
that it lacks.
"""

import functools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from muzero_tf.agents.prima.operators import OPERATORS, STEPS
from muzero_tf.agents.prima.tasks import TASKS
from muzero_tf.envs.spaces import Leaf
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.storage.migrations import retired

Weights = dict[str, np.ndarray]

_UNIT = "scales/fixed_unit"
_FOREVER = 1e12  # A count that no new reading can move a statistic against.
_OF_RND = ("fixed/", "predictor/", "planes_seen/", "vector_seen/", "bonus_sums/")
_RENAMED = {  # Beginnings of paths, from the agent with afterstates to `lookahead`.
    "representation/torso/": "encoder/blocks/",
    "representation/": "encoder/",
    "policy/hidden/": "actor/policy/hidden_0/",
    "policy/": "actor/policy/",
    "transition/": "self_prediction/",
    "error_size/turn": "error_size/shift",
    "scales/": "scales/",
    "cells/": "cells/",
    "afterstate/rows/": "world_model/afterstate/rows/",
    "afterstate/columns/": "world_model/afterstate/columns/",
    "legal/": "world_model/legal/",
    "worth/": "critic/value/",
}


def upgraded(old: Mapping[str, Any]) -> dict[str, Any]:
    """A checkpoint's state, or a part of it."""
    flags, state = old["flags"], dict(old)
    state["format_version"] = 2
    state["flags"] = {"recipe": "auto", **retired.upgraded_flags(flags)}
    if old["spec"]:
        state["spec"] = {"keeps_normalizers": True, **old["spec"]}
        state["spec"].pop("has_chance", None)
        state["spec"]["players"] = 1 + state["spec"].pop("two_player")
    spec = state["spec"] and EnvSpec.from_json(state["spec"])
    converted = functools.partial(_weights, flags, spec)
    state |= {key: converted(old[key]) for key in ("weights", "published") if key in old}
    if learner := old.get("learner"):
        state["learner"] = learner | {
            k: converted(learner[k]) for k in ("online", "target") if k in learner
        }
    if learner and (
        retired.has_afterstates(flags) or (flags.get("rnd") and "unroll_steps" in flags)
    ):
        state["learner"]["optimizer"] = {}
    if retired.has_afterstates(flags) and "weights" in old and spec.action_dtype != "float32":
        # Its search chose by Q. Among continuous actions, it seldom overruled the policy.
        acting = {"plans": 1, "horizon": state["flags"].get("horizon", 0)}
        state["weights"] |= {f"lookahead/{k}": np.array(x, np.int32) for k, x in acting.items()}
    if "rollout_weight" in flags:
        if learner:
            state["learner"].setdefault("priorities", {})
        for tail in old.get("tails", {}).values():  # Searched episodes are too few for a block.
            _add_probes(tail["rows"])
    return state


def _weights(flags: Mapping[str, Any], spec: EnvSpec, old: Weights) -> Weights:
    if "rollout_weight" in flags:
        shape = len(TASKS), STEPS, 2 * len(OPERATORS)
        return {"flip_losses/table": np.zeros(shape, np.float32), **old}
    weights = dict(old)
    for path in old:
        if path.endswith("/log_size"):
            weights[path.replace("log_size", "bend")] = np.array([5, 1], np.float32)
    if f"{_UNIT}/size" in old:
        weights[f"{_UNIT}/largest"] = np.zeros(2, np.float32)
    if "unroll_steps" in flags:
        weights = {k: x for k, x in weights.items() if not k.startswith(_OF_RND)}
        weights = _with_shared_scales(flags, spec, weights)
    return _for_lookahead(flags, spec, weights) if retired.has_afterstates(flags) else weights


def _add_probes(rows: Weights) -> None:
    """The step that was played stands in for one that was only searched."""
    if "plan" in rows and "probes" not in rows:
        rows["probes"] = rows["plan"]
        rows["probe_returns"] = np.pad(rows["returns"][:, 1:], [(0, 0), (0, 1)])


def _with_shared_scales(flags: Mapping[str, Any], spec: EnvSpec, old: Weights) -> Weights:
    observations, rewards = flags.get("normalize_observations"), flags.get("normalize_rewards")
    weights = {
        k: x for k, x in old.items() if not k.startswith(("observation_scales/", "reward_unit/"))
    }
    if observations and not flags.get("robust_scales"):
        grid = None if flags["network"] == "mlp" else spec.grid
        for i, leaf in enumerate(spec.leaves):
            if not leaf.sizes:
                own = _leaf_scale(
                    leaf, bool(grid and leaf.grid == grid), old, f"observation_scales/leaf_{i}"
                )
                weights |= {f"scales/leaf_{i}/{name}": x for name, x in own.items()}
    if retired.has_afterstates(flags):
        return weights
    if not (observations or rewards):
        return {k: x for k, x in weights.items() if not k.startswith("scales/")}
    if rewards or f"{_UNIT}/size" not in weights:
        weights |= {f"{_UNIT}/{name}": x for name, x in _reward_unit(old).items()}
    return weights


def _leaf_scale(leaf: Leaf, is_picture: bool, old: Weights, group: str) -> Weights:
    """Floats were standardised and clipped to ±10. Any other leaf only had its constant scale."""
    if f"{group}/mean" in old:
        mean, count, bend = old[f"{group}/mean"], old[f"{group}/count"], [10.0, 0]
        std = np.sqrt(old[f"{group}/variance"]) + 1e-6 * np.abs(mean) + 1e-18
    else:
        scale = np.array(leaf.scale, np.float32)
        std = 1 / (scale.reshape(leaf.shape) if scale.size > 1 else scale)
        mean, count, bend = np.zeros(()), np.array(_FOREVER), [_FOREVER, 0]
    pooled = (leaf.height_axis, leaf.height_axis + 1) if is_picture else ()
    zeros = np.zeros(leaf.shape, np.float32)

    def spread(x: np.ndarray) -> np.ndarray:
        return (zeros + x).mean(axis=pooled, keepdims=True, dtype=float).astype(np.float32)

    known = {"origin": mean, "count": count, "variance": std**2}
    names = "origin", "count", "mean", "variance", "largest", "moves", "log_size", "outliers"
    return {x: spread(known.get(x, zeros)) for x in names} | {"bend": np.array(bend, np.float32)}


def _reward_unit(old: Weights) -> Weights:
    """The running unit, settled where it stood. If no reward had come, it is yet to be found."""
    has_unit = bool(old.get("reward_unit/count", 0))
    steps, size, largest = (
        _FOREVER * has_unit,
        old.get("reward_unit/mean"),
        old.get("reward_unit/largest", 0),
    )
    unit = {"counts": np.eye(128)[0] * steps, "steps": steps, "density": has_unit}
    unit |= {"size": size if has_unit else 1, "largest": [largest, largest]}
    return {name: np.array(x, np.float32) for name, x in unit.items()}


def _for_lookahead(flags: Mapping[str, Any], spec: EnvSpec, old: Weights) -> Weights:
    weights = {}
    for path, value in old.items():
        if start := next((x for x in _RENAMED if path.startswith(x)), None):
            weights[_RENAMED[start] + path.removeprefix(start)] = value
    scalars = {"plans": 0, "horizon": -1, "noise_seed": round(float(old["muzero/noise_seed"]))}
    weights |= {f"lookahead/{name}": np.array(x, np.int32) for name, x in scalars.items()}
    kind = "amount" if spec.action_dtype == "float32" else "choice"
    weights[f"actor/{kind}_temperature/shift"] = old["temperature/turn"]
    if "choice_temperature/turn" in old:
        weights["actor/choice_temperature/shift"] = old["choice_temperature/turn"]
    if flags["cell_values"]:
        return {k: x for k, x in weights.items() if not k.startswith("scales/leaf_")}

    # Both estimates of Q shared their first layer, and the action had another gain.
    state, action = old["afterstate/from_state/kernel"], old["afterstate/from_action/kernel"]
    old_gain, gain = (
        0.5 * math.sqrt((features + len(action)) / math.prod(spec.action_shape))
        for features in (flags["hidden_size"], len(state))
    )
    for q in ("q_0", "q_1"):
        critic = {
            "hidden_0_kernel": np.concatenate([state, action * (old_gain / max(gain, 1.5))]),
            "hidden_0_bias": old["afterstate/from_state/bias"] + old["afterstate/from_action/bias"],
            "hidden_1_kernel": old[f"{q}/hidden/kernel"],
            "hidden_1_bias": old[f"{q}/hidden/bias"],
            "outputs/kernel": old[f"{q}/outputs/kernel"],
            "outputs/bias": old[f"{q}/outputs/bias"],
        }
        weights |= {f"critic/{q}/{name}": x for name, x in critic.items()}
    return weights
