"""One symmetry of an environment, as tables that are saved with its spec."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from muzero_tf.envs.spaces import Leaf, Observation


@dataclasses.dataclass(frozen=True)
class Symmetry:
    """Maps each position to an image of it, in which the same moves have the same effects.

    Attributes:
        sources: per leaf, the flat entry that each entry of the image is taken from. They count
            from 1, so that a negative one can stand for a change of sign.
        actions: for each action, the one that plays its part in the image.
    """

    sources: tuple[tuple[int, ...], ...]
    actions: tuple[int, ...]

    def observe(self, observation: Sequence[np.ndarray], leaves: Sequence[Leaf]) -> Observation:
        """The image of `[..., *shape]` leaves."""
        images = []
        for x, leaf, sources in zip(observation, leaves, map(np.array, self.sources), strict=True):
            flat = x.reshape(*x.shape[: x.ndim - len(leaf.shape)], len(sources))
            image = flat[..., np.abs(sources) - 1] * np.sign(sources).astype(x.dtype)
            images.append(image.reshape(x.shape))
        return tuple(images)

    def act(self, actions: Any) -> np.ndarray:
        """The images of actions. -1, which stands for none, stays."""
        return np.array([*self.actions, -1])[actions]

    def by_action(self, array: np.ndarray) -> np.ndarray:
        """The image of a `[..., A]` mask or policy."""
        return array[..., np.argsort(self.actions)]
