"""Rough sizes of what a run allocates besides replay, worked out from its flags alone."""

import math
from typing import Any

from muzero_tf.core.config import AgentConfig
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.envs.vector.episodes import MAX_REPLAYED_STEPS
from muzero_tf.networks.grids import halvings

_FLOAT = 4
_WEIGHT_COPIES = 7  # Online, target, acting and published weights, the gradient, and two moments.
_ACTIVATIONS = 12  # Layers' worth that are kept for the gradient, for each unrolled step.


def needs(config: AgentConfig, spec: EnvSpec | None) -> dict[str, int]:
    """Bytes, by a phrase that names the part and the flags that decide it."""
    flags = vars(config)
    if spec is None:  # A logic machine holds a tensor over every triple of objects.
        objects = max(flags.get("nodes", 1), flags.get("people", 1))
        batch = config.batch_size * objects**2 * (objects + _ACTIVATIONS * flags.get("channels", 1))
        return {"A batch (--batch_size, --nodes, --people, --channels)": _FLOAT * batch}
    frames, hidden = flags["history"] + 1, flags.get("hidden_size", 1)
    stored = sum(math.prod(x.shape) * (1 if x.dtype == "uint8" else _FLOAT) for x in spec.leaves)
    inputs = frames * spec.input_size
    # Convolutions share their weights, and shrink a large image before the first dense layer.
    dense_inputs = inputs if flags.get("network") == "mlp" else inputs // frames // 8
    outputs, steps = spec.noise_size, flags.get("unroll_steps", 0) + 1
    layers = flags.get("num_blocks", 1) * hidden + flags.get("head_size", 0)
    weights = hidden * (dense_inputs + 2 * layers) + flags.get("head_size", hidden) * outputs
    rows = (
        config.batch_size
        if "replay_capacity" in flags
        else min(config.batch_size, config.steps_per_segment)
    )
    sampled = (
        rows
        * flags.get("updates_per_call", 1)
        * ((steps + 1) * frames * stored + 40 * flags.get("td_steps", 0) + _FLOAT * steps * outputs)
    )
    unrolled = _FLOAT * rows * steps * (inputs + outputs + _ACTIVATIONS * _state_size(flags, spec))
    actions = _FLOAT * math.prod(spec.action_shape) * MAX_REPLAYED_STEPS
    played = flags["num_envs"] * (
        actions + 3 * flags["segment_steps"] * (stored + spec.num_actions)
    )
    return {
        f"The network (--hidden_size, --history, {inputs:,} inputs and {outputs:,} outputs)": (
            _FLOAT * _WEIGHT_COPIES * weights
        ),
        f"A batch (--batch_size, --updates_per_call, --unroll_steps, --td_steps, --history, and "
        f"observations of {stored:,} bytes)": sampled + unrolled,
        "The environments' steps (--num_envs, --segment_steps)": played,
        **search_needs(config, spec, flags["num_envs"]),
    }


def search_needs(config: AgentConfig, spec: EnvSpec, roots: int) -> dict[str, int]:
    """The same for so many trees, if the agent searches."""
    flags = vars(config)
    if "num_simulations" not in flags:
        return {}
    simulations = max(flags["num_simulations"], flags.get("eval_simulations") or 0)
    if "members" in flags:  # Each member plays each line, and keeps no tree.
        row = (
            (flags["history"] + 1) * 8 * spec.input_size
            + spec.noise_size
            + 4 * flags["hidden_size"]
        )
        size = _FLOAT * roots * simulations * max(flags["members"], 1) * row
        return {f"A plan (--num_simulations, --members, {roots:,} at once)": size}
    actions = flags["num_sampled_actions"] if spec.action_vector else spec.num_actions
    node = 5 * actions + 4 * flags["chance_codes"] + _state_size(flags, spec)
    schedule = 16 * 40  # Sequential halving's table, as Python builds it.
    size = (simulations + 2) * (2 * _FLOAT * roots * node + schedule)
    return {f"The search (--num_simulations, --eval_simulations, {roots:,} at once)": size}


def bytes_in_flight(
    config: AgentConfig, spec: EnvSpec | None, actors: int, weight_bytes: int
) -> int:
    """The most that Ray's object store holds at once: each job's weights and its segment."""
    flags = vars(config)
    if spec is None:
        step = 8 * max(flags.get("nodes", 1), flags.get("people", 1)) ** 2
    else:
        stored = sum(
            math.prod(x.shape) * (1 if x.dtype == "uint8" else _FLOAT) for x in spec.leaves
        )
        outputs = spec.noise_size * (
            1 + flags.get("num_sampled_actions", 0) * bool(spec.action_vector)
        )
        step = 2 * stored + 4 * _FLOAT * outputs + 64  # A step may bring a final observation.
    steps = config.steps_per_segment + flags.get("num_envs", 0) * (1 + flags.get("history", 0))
    jobs = actors * (max(config.pacing.segments_ahead, 1) + 1)  # One more is being read.
    return jobs * steps * step + (jobs + 2) * weight_bytes


def _state_size(flags: dict[str, Any], spec: EnvSpec) -> int:
    cells = 1
    if spec.grid and flags.get("network") == "residual":
        cells = max(math.prod(spec.grid) // 4 ** halvings(spec.grid), 1)
    return cells * flags.get("hidden_size", 1)
