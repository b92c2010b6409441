"""What an exported model says of its inputs, its actions and where it came from."""

import math
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

from muzero_tf.envs import entries
from muzero_tf.inference.exporting import serving
from muzero_tf.inference.snapshot import EnvSnapshot

KEY = "muzero_tf.metadata"
_MOST_LISTED = 1024  # Entries of an array. Those of a picture go without their names.


def of(snapshot: EnvSnapshot) -> dict[str, Any]:
    """Plain data. A model travels, so it holds no folder's path and no environment's arguments."""
    spec, run = snapshot.spec, snapshot.settings.run
    dataset = getattr(snapshot.settings.agent, "dataset", "")
    return {
        "inputs": _arrays(spec.own_leaves, entries.of_observation(spec), "observation"),
        "outputs": _arrays(entries.action_parts(spec), entries.of_action(spec), "action"),
        "source": {
            "agent": str(run.agent),
            "env": run.env.partition(".<partial")[0],
            "dataset": PurePath(dataset).name,
            "dataset_sha256": spec.logs_digest,
            "checkpoint": snapshot.config.checkpoint,
            "env_steps": snapshot.env_steps,
            "action_repeat": run.action_repeat,
        },
    }


def _arrays(parts: Sequence[Any], flat: list[entries.Entry], whole: str) -> dict[str, Any]:
    """By tensor, its key in the space, and each entry's name and bounds. None is no bound."""
    described = {}
    for name, part, at in zip(
        serving.input_names(parts, whole), parts, entries.spans(parts), strict=True
    ):
        own = flat[at]
        if len(own) > _MOST_LISTED:
            own = [own[0]._replace(low=min(x.low for x in own), high=max(x.high for x in own))]
        described[name] = {
            "key": entries.key_of(part.path),
            "shape": list(part.shape),
            "names": [x.column for x in own] if len(own) == at.stop - at.start else None,
            "low": [float(x.low) if math.isfinite(x.low) else None for x in own],
            "high": [float(x.high) if math.isfinite(x.high) else None for x in own],
        }
    return described
