"""Parts of a batch that several extensions need. Each is added once, by the first to ask."""

from __future__ import annotations

import numpy as np

from muzero_tf.agents.muzero.extensions.deferred import base


def with_observations(batch: base.Batch, window: base.Window, history: int) -> base.Batch:
    """Adds `observations`, the `[B, K + 1, ...]` histories seen at the unrolled states."""
    if "observations" not in batch.extras:
        batch.extras["observations"] = base.History(*window.replay.observe(window.states, history))
    return batch


def with_seeds(batch: base.Batch, rng: np.random.Generator) -> base.Batch:
    """Adds `[B, 2]` stateless `seeds`. Each replica uses the first of its share."""
    if "seeds" not in batch.extras:
        batch.extras["seeds"] = rng.integers(
            2**31 - 1, size=(len(batch.actions), 2), dtype=np.int32
        )
    return batch
