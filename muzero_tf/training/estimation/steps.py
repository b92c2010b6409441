"""Logged episodes as flat arrays, with those that are held out marked."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from muzero_tf.envs.logs.episodes import LoggedEpisode
from muzero_tf.envs.spaces import Observation
from muzero_tf.envs.spec import EnvSpec

HELD_OUT_EVERY = 5
_FEWEST_EPISODES, _FEWEST_STEPS = 10, 500
_STRETCHES, _SHORTEST, _LONGEST = 50, 20, 1000  # Of a few long episodes, and their steps.
_MOST_STEPS, _MOST_INPUTS = 100_000, 2048


class Steps(NamedTuple):
    """N steps of E episodes.

    Attributes:
        observation: `[N, ...]` per leaf, and likewise `legal`, `action`, `reward` and `terminated`.
        following: the observation after each, whose mask is `legal_after`.
        episode: `[N]` the number of each step's.
        returns: `[E]`.
        horizons: `[E]` the rewards that a return could have added up.
        held_out: `[E]` whether the agent has not learned from it.
    """

    observation: Observation
    legal: np.ndarray
    action: np.ndarray
    reward: np.ndarray
    terminated: np.ndarray
    following: Observation
    legal_after: np.ndarray
    episode: np.ndarray
    returns: np.ndarray
    horizons: np.ndarray
    held_out: np.ndarray

    @classmethod
    def of(cls, episodes: Sequence[LoggedEpisode], held_out: np.ndarray) -> Self:
        """Takes the `sample` of some `stretches`."""

        def joined(at: slice) -> tuple[Observation, np.ndarray]:
            leaves = zip(*(tuple(y[at] for y in x.observation) for x in episodes), strict=True)
            masks = [x.legal_actions[at] for x in episodes]
            return tuple(map(np.concatenate, leaves)), np.concatenate(masks)

        counts = np.array([len(x.reward) for x in episodes])
        ended = np.array([x.terminated for x in episodes])
        terminated = np.zeros(counts.sum(), bool)
        terminated[counts.cumsum() - 1] = ended
        paid = counts + ~np.isnan([x.last_reward for x in episodes])
        return cls(
            *joined(np.s_[:-1]),
            np.concatenate([x.action for x in episodes]),
            np.concatenate([x.reward for x in episodes]),
            terminated,
            *joined(np.s_[1:]),
            np.repeat(np.arange(len(episodes)), counts),
            np.array([x.total for x in episodes]),
            np.where(ended, paid.max(), paid),  # Other play might have put off the end.
            held_out,
        )

    @property
    def firsts(self) -> np.ndarray:
        """`[E]` where each episode begins."""
        return np.searchsorted(self.episode, np.arange(len(self.returns)))

    def to_state(self) -> dict[str, Any]:
        """What an archive can hold."""
        return {
            name: {str(i): leaf for i, leaf in enumerate(x)} if isinstance(x, tuple) else x
            for name, x in self._asdict().items()
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """The inverse."""
        fields: dict[str, Any] = {
            name: tuple(x.values()) if isinstance(x, dict) else x for name, x in state.items()
        }
        return cls(**fields)


def stretches(episodes: Sequence[LoggedEpisode]) -> list[LoggedEpisode]:
    """The episodes, or equal parts of them where a plant's logs are a few that never end."""
    total, longest = sum(len(x.reward) for x in episodes), _LONGEST
    if len(episodes) < _STRETCHES // 2 and not any(x.terminated for x in episodes):
        longest = min(max(total // _STRETCHES, _SHORTEST), _LONGEST)
    parts: list[LoggedEpisode] = []
    for each in episodes:
        count = math.ceil(len(each.reward) / longest)
        ends = np.linspace(0, len(each.reward), count + 1).astype(int).tolist()
        parts += map(each.part, ends[:-1], ends[1:])
    return parts


def sample(episodes: Sequence[LoggedEpisode]) -> np.ndarray:
    """The numbers of evenly spread ones, with no more steps than an estimate needs."""
    share = min(_MOST_STEPS / sum(len(x.reward) for x in episodes), 1)
    return np.linspace(0, len(episodes) - 1, math.ceil(share * len(episodes))).round().astype(int)


def why_no_estimate(episodes: Sequence[LoggedEpisode], spec: EnvSpec) -> str:
    """Empty if one can be tried."""
    if spec.multiplayer:
        return "a game's result depends on the opponent"
    if spec.has_image or spec.input_size > _MOST_INPUTS:
        return f"no model is made of pictures, or of more than {_MOST_INPUTS:,} inputs"
    if len(episodes) < _FEWEST_EPISODES or sum(len(x.reward) for x in episodes) < _FEWEST_STEPS:
        return f"the logs have fewer than {_FEWEST_EPISODES} episodes or {_FEWEST_STEPS} steps"
    return ""


def hold_out(episodes: Sequence[LoggedEpisode], spec: EnvSpec) -> tuple[list, Steps | None]:
    """The episodes to learn from, and the steps to judge by."""
    if why_no_estimate(parts := stretches(episodes), spec):
        return list(episodes), None
    chosen = sample(parts)
    held_out = np.arange(len(chosen)) % HELD_OUT_EVERY == HELD_OUT_EVERY - 1
    learned = np.setdiff1d(np.arange(len(parts)), chosen[held_out])
    return [parts[i] for i in learned], Steps.of([parts[i] for i in chosen], held_out)
