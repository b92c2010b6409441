"""The unit of experience that travels from an actor to the learner."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np


class Segment(NamedTuple):
    """T consecutive steps of B environments. Episodes begin and end anywhere inside it.

    Attributes:
        observation: `[T + 1, B, ...]` per leaf, before each step and after the last. The row
            after an episode's end opens the next episode.
        legal_actions: `[T + 1, B, A]` booleans, aligned with `observation`.
        first: `[T, B]` whether the step opens an episode.
        action: `[T, B, ...]` the action taken, counted from 0.
        reward: `[T, B]` paid to the player who moved.
        terminated: `[T, B]` whether the step ended the episode for good.
        truncated: `[T, B]` whether a time limit ended it. Never set with `terminated`.
        player_changed: `[T, B]` whether the opponent moves next.
        final_observation: `[N, ...]` per leaf, the true last observation of each truncated step,
            in the order of `np.nonzero(truncated)`.
        final_legal_actions: `[N, A]` aligned with `final_observation`.
        recorded: `[T, B, ...]` each, whatever the policy records for its learner.
        source: the actor that made it. One source's segments follow on from each other.
        memory: `[B, ...]` each, the policy's memory before the first step.
        final_memory: `[N, ...]` each, its memory at each `final_observation`.
        terminal_observation: `[M, ...]` per leaf, what each terminating step showed, in the order
            of `np.nonzero(terminated)`.
        paused: `[T, B]` whether the step only let a vector environment reset that copy. It is an
            episode of its own, truncated where it began, and nothing may be learned from it.
        to_play: `[T + 1, B]` who moves at each observation.
        player_rewards: in a game for several, `[T, B, players]` what each was paid.
    """

    observation: tuple[np.ndarray, ...]
    legal_actions: np.ndarray
    first: np.ndarray
    action: np.ndarray
    reward: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    player_changed: np.ndarray
    final_observation: tuple[np.ndarray, ...]
    final_legal_actions: np.ndarray
    recorded: dict[str, np.ndarray]
    source: int
    memory: tuple[np.ndarray, ...] = ()
    final_memory: tuple[np.ndarray, ...] = ()
    terminal_observation: tuple[np.ndarray, ...] = ()
    paused: np.ndarray | None = None
    to_play: np.ndarray | None = None
    player_rewards: np.ndarray | None = None


def side_by_side(segments: Sequence[Segment]) -> Segment:
    """One segment that holds the environments of all, under the first one's source."""

    def joined(field: str, axis: int, order: Any = slice(None)) -> Any:
        parts = [getattr(segment, field) for segment in segments]
        if parts[0] is None:
            return None
        if isinstance(parts[0], tuple):
            return tuple(np.concatenate(leaf, axis)[order] for leaf in zip(*parts, strict=True))
        if isinstance(parts[0], dict):
            return {name: np.concatenate([part[name] for part in parts], axis) for name in parts[0]}
        return np.concatenate(parts, axis)[order]

    def by_time(flag: str) -> np.ndarray:
        times = [np.nonzero(getattr(segment, flag))[0] for segment in segments]
        return np.argsort(np.concatenate(times), kind="stable")

    at_limits = ("final_observation", "final_legal_actions", "final_memory")
    fields = {field: joined(field, 0, by_time("truncated")) for field in at_limits}
    fields["terminal_observation"] = joined("terminal_observation", 0, by_time("terminated"))
    fields |= {"memory": joined("memory", 0), "source": segments[0].source}
    return Segment(**fields, **{f: joined(f, 1) for f in Segment._fields if f not in fields})
