"""What a learner of Q reads of replay."""

from typing import NamedTuple

import numpy as np

from muzero_tf.core.acting.history import History, read_history
from muzero_tf.core.config import ReplayConfig
from muzero_tf.replay.buffer import ReplayBuffer, Sample


class Transitions(NamedTuple):
    """B steps, each joined to the state n steps on, or to the last known one if that is sooner.

    Attributes:
        before: what was seen at the step.
        action: `[B]` what was done.
        reward: `[B]` the discounted sum of the rewards between the two states.
        discount: `[B]` the weight of the later state's value; 0 past termination.
        after: what was seen at the later state.
        legal_after: `[B, A]` its mask.
        weights: `[B]` importance weights.
    """

    before: History
    action: np.ndarray
    reward: np.ndarray
    discount: np.ndarray
    after: History
    legal_after: np.ndarray
    weights: np.ndarray


def gather_transitions(replay: ReplayBuffer, sample: Sample, config: ReplayConfig) -> Transitions:
    """Reads the steps that follow each sampled row."""
    columns = replay.table.columns
    slots, real, _ = replay.follow(sample.ids, config.td_steps)
    powers = config.discount ** np.arange(config.td_steps + 1, dtype=np.float32)
    terminated = (columns["terminated"][slots[:-1]] & real).any(axis=0)
    return Transitions(
        before=read_history(replay, slots[0], config),
        action=columns["action"][slots[0]],
        reward=powers[:-1] @ (columns["reward"][slots[:-1]] * real),
        discount=powers[real.sum(axis=0)] * ~terminated,
        after=read_history(replay, slots[-1], config),
        legal_after=columns["legal_actions"][slots[-1]],
        weights=sample.weights,
    )
