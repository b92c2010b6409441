"""An agent's spaces as JSON Schema, and JSON's values as members of those spaces."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from muzero_tf.envs import entries
from muzero_tf.envs.entries import Entry
from muzero_tf.envs.spec import EnvSpec


def of_observation(spec: EnvSpec) -> dict[str, Any]:
    """With each entry's bounds."""
    return _nested(_arrays(spec.own_leaves, entries.of_observation(spec)))


def of_action(spec: EnvSpec) -> dict[str, Any]:
    """Likewise."""
    return _nested(_arrays(entries.action_parts(spec), entries.of_action(spec)))


def record(properties: Mapping[str, Any], required: Sequence[str] | None = None) -> dict[str, Any]:
    """An object. By default all of its properties are required."""
    names = list(properties if required is None else required)
    return {"type": "object", "properties": dict(properties), "required": names}


def example(schema: Mapping[str, Any]) -> Any:
    """A value that it allows, with only what is required."""
    if schema["type"] == "object":
        return {key: example(schema["properties"][key]) for key in schema["required"]}
    if schema["type"] == "array":
        parts = schema.get("prefixItems") or [schema["items"]] * schema.get("minItems", 1)
        return list(map(example, parts))
    return min(max(0, schema.get("minimum", 0)), schema.get("maximum", math.inf))


def rekeyed(given: Any, paths: Sequence[tuple]) -> Any:
    """JSON has only text for keys, and only lists for tuples."""
    keys = dict.fromkeys(path[0] for path in paths if path)
    if not keys or not isinstance(given, dict | list):
        return given
    found = {str(i): x for i, x in enumerate(given)} if isinstance(given, list) else given
    return {
        key: rekeyed(found[name], [x[1:] for x in paths if x[0] == key])
        for key in keys
        if (name := entries.key_of([key])) in found
    }


def plain(value: Any) -> Any:
    """What JSON can hold. A number that is not finite becomes null."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {entries.key_of([key]): plain(x) for key, x in value.items()}
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _arrays(parts: Sequence[Any], flat: list[Entry]) -> list[tuple[tuple, dict[str, Any]]]:
    spans = zip(parts, entries.spans(parts), strict=True)
    return [(part.path, _array(part.shape, flat[at])) for part, at in spans]


def _array(shape: tuple[int, ...], own: list[Entry]) -> dict[str, Any]:
    if not shape:
        kind, ends = int if own[0].whole else float, {"minimum": own[0].low, "maximum": own[0].high}
        bounds = {key: kind(x) for key, x in ends.items() if math.isfinite(x)}
        return {"type": "integer" if own[0].whole else "number", **bounds}
    size = len(own) // shape[0]
    parts = [_array(shape[1:], own[i : i + size]) for i in range(0, len(own), size)]
    alike = all(a == b for a, b in itertools.pairwise(parts))
    items = {"items": parts[0]} if alike else {"prefixItems": parts, "items": {}}
    return {"type": "array", **items, "minItems": shape[0], "maxItems": shape[0]}


def _nested(parts: list[tuple[tuple, dict[str, Any]]]) -> dict[str, Any]:
    if not parts[0][0]:
        return parts[0][1]
    keys = dict.fromkeys(path[0] for path, _ in parts)
    nest = {key: _nested([(p[1:], x) for p, x in parts if p[0] == key]) for key in keys}
    if list(nest) == list(range(len(nest))):
        return {"type": "array", "prefixItems": list(nest.values()), "items": {}}
    return record({entries.key_of([key]): x for key, x in nest.items()})
