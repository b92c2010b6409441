"""Packs recorded episodes into segments, as if one environment had played them in turn."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from muzero_tf.core.acting import rewards
from muzero_tf.core.config import EnvAgentConfig
from muzero_tf.envs.logs.episodes import LoggedEpisode
from muzero_tf.replay.segment import Segment

_SOURCE = -1  # No actor has this number.
_SEGMENT_STEPS = 4096  # The statistics are compiled for each length, so all but the last have one.


def segments(
    episodes: Sequence[LoggedEpisode],
    config: EnvAgentConfig,
    recorded: Callable[[np.ndarray], dict[str, np.ndarray]],
) -> Iterator[Segment]:
    """`recorded` gives what a policy would have recorded beside `[N, ...]` actions."""
    lengths = [len(each.reward) for each in episodes]
    numbers = np.repeat(np.arange(len(episodes)), lengths)
    ages = np.concatenate([np.arange(length) for length in lengths])
    for start in range(0, len(ages), _SEGMENT_STEPS):
        at = slice(start, start + _SEGMENT_STEPS)
        owners, firsts, counts = np.unique(numbers[at], return_index=True, return_counts=True)
        spans = zip(owners, ages[at][firsts], counts, strict=True)
        parts = [(episodes[i], slice(age, age + count)) for i, age, count in spans]
        yield _segment(parts, ages[at], config, recorded)


def _segment(
    parts: list[tuple[LoggedEpisode, slice]],
    ages: np.ndarray,
    config: EnvAgentConfig,
    recorded: Callable,
) -> Segment:
    """Takes some steps of each of some episodes, and each step's place in its own."""

    def column(read: Callable[[LoggedEpisode], np.ndarray], ahead: int = 0) -> np.ndarray:
        """`[T, 1, ...]`."""
        return np.concatenate([read(x)[ahead:][at] for x, at in parts])[:, None]

    def states(read: Callable[[LoggedEpisode], np.ndarray]) -> tuple[np.ndarray, Any, Any]:
        """Those of the steps and one more, those at time limits, and those at terminations."""
        after = column(read, ahead=1)
        return np.concatenate([column(read), after[-1:]]), after[truncated], after[terminated]

    counts = [at.stop - at.start for _, at in parts]
    last = (ages == np.repeat([len(x.reward) - 1 for x, _ in parts], counts))[:, None]
    terminated = last & np.repeat([x.terminated for x, _ in parts], counts)[:, None]
    truncated, action = last & ~terminated, column(lambda x: x.action)
    leaves = [states(lambda x, i=i: x.observation[i]) for i in range(len(parts[0][0].observation))]  # type: ignore[misc]
    observation, final_observation, terminal_observation = zip(*leaves, strict=True)
    legal, final_legal, _ = states(lambda x: x.legal_actions)
    reward = column(lambda x: x.reward).astype(float)
    return Segment(
        observation=observation,
        legal_actions=legal,
        first=ages[:, None] == 0,
        action=action,
        reward=rewards.for_learning(config, reward, terminated, ages[:, None]),
        terminated=terminated,
        truncated=truncated,
        player_changed=column(lambda x: x.to_play) != column(lambda x: x.to_play, ahead=1),
        final_observation=final_observation,
        final_legal_actions=final_legal,
        recorded={name: values[:, None] for name, values in recorded(action[:, 0]).items()},
        source=_SOURCE,
        terminal_observation=terminal_observation,
    )
