"""Observations like those that an agent met, on which to try a converted model.

They come from the run's files, since an export needs no environment.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from muzero_tf import files
from muzero_tf.envs.spaces import Leaf, Observation
from muzero_tf.errors import UserError
from muzero_tf.inference.snapshot import EnvSnapshot


def sample_batch(snapshot: EnvSnapshot, count: int) -> tuple[Observation, np.ndarray, int]:
    """`[count, ...]` encoded leaves and masks, and how many of those rows are real.

    An agent without replay has stored only its live episodes. The other rows are then drawn.
    """
    spec, rng = snapshot.spec, np.random.default_rng(0)
    stored = _stored(snapshot, count, rng)
    real = sum(len(part["observation_0"]) for part in stored)
    leaves = []
    for i, leaf in enumerate(spec.leaves):
        own = np.concatenate(
            [np.zeros((0, *leaf.shape), leaf.dtype), *(x[f"observation_{i}"] for x in stored)]
        )
        moments = _moments(snapshot.weights, i, leaf, own)
        drawn = _drawn(leaf, moments, max(count - real, 0), rng)
        leaves.append(np.concatenate([own, drawn.astype(leaf.dtype)])[:count])

    legal = np.ones((count, spec.num_actions), bool)
    if spec.masked:
        vector, scores = spec.action_vector, rng.random(legal.shape)
        entries = vector.by_entry(scores) if vector else [scores]
        legal = np.concatenate([x >= x.max(axis=1, keepdims=True) / 2 for x in entries], axis=1)
        if stored and "legal_actions" in stored[0]:
            masks = np.concatenate([x["legal_actions"] for x in stored])[:count]
            entries = vector.by_entry(masks) if vector else [masks]
            # The state at a time limit may allow nothing.
            live = np.flatnonzero(np.all([x.any(axis=1) for x in entries], axis=0))
            legal[live] = masks[live]
    return tuple(leaves), legal, min(real, count)


def _stored(
    snapshot: EnvSnapshot, count: int, rng: np.random.Generator
) -> list[dict[str, np.ndarray]]:
    """Batches of replay's newest rows, or else the last observations of the live episodes."""
    checkpoints = snapshot.directory.checkpoints
    try:
        workers = checkpoints.read_latest(("format_version", "workers"), warn=False)["workers"]
    except files.FileError:
        raise
    except UserError:  # The best weights are all that is left of the run.
        return []
    parts = []
    for rows in checkpoints.recent_rows("replay"):
        chosen = rng.permutation(len(rows["legal_actions"]))[:count]
        parts.append({name: column[chosen] for name, column in rows.items()})
        if not (count := count - len(chosen)):
            break
    if parts or not workers:  # The episodes of Ray's actors are not saved.
        return parts
    return [{f"observation_{i}": x for i, x in workers["episodes"]["observation"].items()}]


def _moments(
    weights: Mapping[str, np.ndarray], index: int, leaf: Leaf, real: np.ndarray
) -> tuple[Any, Any]:
    """A leaf's mean and deviation: the agent's own statistics, or else those of the real rows."""
    for name, mean in weights.items():
        scope = name.removesuffix("mean")
        is_flat = name == "observations/mean" and mean.shape == leaf.shape
        if (is_flat or name.endswith(f"/leaf_{index}/mean")) and weights[scope + "count"].any():
            return mean + weights.get(scope + "origin", 0), np.sqrt(weights[scope + "variance"])
    return (real.mean(axis=0), real.std(axis=0)) if len(real) else (0, 1 / np.max(leaf.scale))


def _drawn(
    leaf: Leaf, moments: tuple[Any, Any], count: int, rng: np.random.Generator
) -> np.ndarray:
    shape = (count, *leaf.shape)
    if leaf.sizes:
        return rng.integers(leaf.sizes, size=(count, len(leaf.sizes))).reshape(shape)
    if leaf.dtype == "uint8":
        return rng.integers(round(1 / np.max(leaf.scale)) + 1, size=shape)
    # A uniform reading spans this many deviations, so the draws keep close to the space.
    return moments[0] + moments[1] * rng.uniform(-(3**0.5), 3**0.5, shape)
