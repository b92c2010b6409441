"""What the loss reads of replay."""

from typing import NamedTuple

import numpy as np

from muzero_tf.agents.lookahead.config import LookaheadConfig
from muzero_tf.core.acting.history import History
from muzero_tf.replay.buffer import ReplayBuffer, Sample


class Transitions(NamedTuple):
    """B steps, each joined to the next state and to the one `--td_steps` on, or the last known.

    Attributes:
        before: what was seen at the step.
        legal: `[B, A]` its mask.
        action: `[B, ...]` what was done.
        reward: `[B]` what that paid.
        goes_on: `[B]` 0 if it ended the episode, and else 1.
        following: what was seen next.
        rewards: `[B]` the discounted sum of the rewards up to the later state.
        discount: `[B]` the weight of the later state's value; 0 past termination.
        later: what was seen at the later state.
        legal_later: `[B, A]` its mask.
        weights: `[B]` importance weights.
        seeds: `[B, 2]` stateless seeds. Each replica uses its first.
    """

    before: History
    legal: np.ndarray
    action: np.ndarray
    reward: np.ndarray
    goes_on: np.ndarray
    following: History
    rewards: np.ndarray
    discount: np.ndarray
    later: History
    legal_later: np.ndarray
    weights: np.ndarray
    seeds: np.ndarray


def gather(
    replay: ReplayBuffer, sample: Sample, config: LookaheadConfig, rng: np.random.Generator
) -> Transitions:
    """Reads the steps that follow each sampled row."""
    columns = replay.table.columns
    slots, real, _ = replay.follow(sample.ids, config.td_steps)
    powers = config.discount ** np.arange(config.td_steps + 1, dtype=np.float32)
    rewards, ends = (columns[name][slots[:-1]] * real for name in ("reward", "terminated"))
    before, following, later = (
        History(*replay.observe(slots[i], config.history)) for i in (0, 1, -1)
    )
    return Transitions(
        before=before,
        legal=columns["legal_actions"][slots[0]],
        action=columns["action"][slots[0]],
        reward=rewards[0],
        goes_on=(~ends[0]).astype(np.float32),
        following=following,
        rewards=powers[:-1] @ rewards,
        discount=powers[real.sum(axis=0)] * ~ends.any(axis=0),
        later=later,
        legal_later=columns["legal_actions"][slots[-1]],
        weights=sample.weights,
        seeds=rng.integers(2**30, size=(len(sample.ids), 2), dtype=np.int32),
    )
