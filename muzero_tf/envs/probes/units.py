"""Gives a spec the origins of its observations and the useful ranges of its actions."""

import dataclasses
from typing import Any

from muzero_tf.envs import random_play
from muzero_tf.envs.logs import episodes as logs
from muzero_tf.envs.probes import action_range, origins
from muzero_tf.envs.source import EnvSource
from muzero_tf.envs.spec import EnvSpec


def found_by_play(source: EnvSource, spec: EnvSpec, budget: int | None = None) -> EnvSpec:
    """It plays only where the types or the bounds leave a doubt. `budget` is the run's steps."""
    spec = origins.found_by_play(source, spec)
    if not spec.action_vector:
        return spec
    vector = action_range.centred(
        spec.action_vector, action_range.found_by_play(source, spec, budget)
    )
    return dataclasses.replace(spec, action_vector=vector)


def found_in_logs(episodes: list[dict[str, Any]], spec: EnvSpec) -> EnvSpec:
    """For a run that does not play. The episodes must fit the spec."""
    readings = (logs.raw(episodes, spec, "observations", x) for x in origins.quantities(spec))
    spec = origins.with_origins(spec, readings)
    if not (vector := spec.action_vector):
        return spec
    parts = sorted(vector.parts, key=lambda part: part.first)
    actions = random_play.flattened([logs.raw(episodes, spec, "actions", x) for x in parts])
    vector = action_range.centred(vector, action_range.found_in_logs(vector, actions))
    return dataclasses.replace(spec, action_vector=vector)
