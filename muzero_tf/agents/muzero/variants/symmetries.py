"""Trains on mirrored and turned positions too, as AlphaGo Zero does (Silver et al., 2017)."""

import numpy as np

from muzero_tf.agents.muzero.targets import Batch
from muzero_tf.envs.spec import EnvSpec


def turn(spec: EnvSpec, batch: Batch, rng: np.random.Generator) -> None:
    """Each row takes one symmetry, or none. Values and rewards stay as they are."""
    taken = rng.integers(-1, len(spec.symmetries), len(batch.weights))
    histories = [batch.history, batch.observations] if batch.observations else [batch.history]
    for index, symmetry in enumerate(spec.symmetries):
        rows = np.flatnonzero(taken == index)
        for history in histories:
            images = symmetry.observe([x[rows] for x in history.frames], spec.leaves)
            for frames, image in zip(history.frames, images, strict=True):
                frames[rows] = image
        for actions in [batch.actions, *(history.actions for history in histories)]:
            actions[rows] = symmetry.act(actions[rows])
        for array in (batch.policies, batch.legal):
            array[rows] = symmetry.by_action(array[rows])
