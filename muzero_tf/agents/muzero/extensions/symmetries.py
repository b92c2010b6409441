"""Trains on mirrored and turned positions too, as AlphaGo Zero does (Silver et al., 2017)."""

from __future__ import annotations

import dataclasses

import numpy as np

from muzero_tf.agents.muzero.config import PaperConfig
from muzero_tf.agents.muzero.extensions.deferred import Extension, base
from muzero_tf.config.options import option
from muzero_tf.envs.spec import EnvSpec


@dataclasses.dataclass(frozen=True)
class SymmetriesConfig(PaperConfig):
    """Whether to use them."""

    symmetries: bool = option(
        False,
        "Show each training position under one of the symmetries that the environment declares.",
        fixed=True,
    )


class Symmetries(Extension):
    """Each row of a batch takes one symmetry, or none. Values and rewards stay as they are."""

    @staticmethod
    def is_on(config: SymmetriesConfig, spec: EnvSpec) -> bool:
        return config.symmetries and bool(spec.symmetries)

    def read_batch(self, window: base.Window) -> base.Batch:
        batch = super().read_batch(window)
        taken = window.rng.integers(-1, len(self.spec.symmetries), len(batch.weights))
        histories = [batch.history, *filter(None, [batch.extras.get("observations")])]
        by_action = [batch.policies, *(x for k, x in batch.extras.items() if k == "legal_actions")]
        for index, symmetry in enumerate(self.spec.symmetries):
            rows = np.flatnonzero(taken == index)
            for history in histories:
                images = symmetry.observe([x[rows] for x in history.frames], self.spec.leaves)
                for frames, image in zip(history.frames, images, strict=True):
                    frames[rows] = image
            for actions in [batch.actions, *(history.actions for history in histories)]:
                actions[rows] = symmetry.act(actions[rows])
            for array in by_action:
                array[rows] = symmetry.by_action(array[rows])
        return batch
