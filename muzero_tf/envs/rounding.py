"""Notices a reading that has moved so far from its origin that float32 hides all its changes."""

from typing import Any, NamedTuple

import numpy as np

from muzero_tf.envs.spaces import Leaf, read_array
from muzero_tf.errors import UserError

_EXACT = 2**24  # Up to here, float32 holds every whole number.
_LOST_IN_A_ROW = 20


class Rounding(NamedTuple):
    """One leaf's last reading. It never changes, so copies of an environment can share it."""

    raw: np.ndarray
    encoded: np.ndarray
    lost: np.ndarray  # By entry, the changes since the last one that an agent could see.


def checked(
    leaf: Leaf, observation: Any, encoded: np.ndarray, last: Rounding | None
) -> Rounding | None:
    """Takes in a reading. Raises if an entry keeps changing while its encoding does not."""
    if np.abs(encoded).max(initial=0) < _EXACT:
        return None
    raw = read_array(observation, leaf.path, leaf.shape, leaf.name, None).copy()
    if raw.dtype == np.float32:  # The environment has rounded it itself.
        return None
    if last is None:
        return Rounding(raw, encoded, np.zeros(leaf.shape, int))
    is_hidden = (encoded == last.encoded) & (np.abs(encoded) >= _EXACT)
    lost = np.where(is_hidden, last.lost + (raw != last.raw), 0)
    if lost.max() >= _LOST_IN_A_ROW:
        raise UserError(
            f"{leaf.name} has jumped to numbers such as {raw.flat[lost.argmax()]:,}, whose changes "
            "are lost in float32, which keeps about 7 digits. If they matter, give differences in "
            "its place. If they do not, say so by returning it as np.float32"
        )
    return Rounding(raw, encoded, lost)
