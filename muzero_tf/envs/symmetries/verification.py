"""Tests declared symmetries against the environment itself."""

import collections
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from muzero_tf.envs import random_play
from muzero_tf.envs.environment import Environment, TimeStep
from muzero_tf.envs.random_play import Episode
from muzero_tf.envs.source import EnvSource
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.envs.symmetries import declared
from muzero_tf.envs.symmetry import Symmetry
from muzero_tf.errors import UserError

_EPISODES, _STEPS, _SECONDS = 20, 2000, 2.0
_SEEDS_TO_RULE_OUT_CHANCE = 200
_MOST_ENTRIES = 256  # In a larger observation, no step has a near neighbour.
_SUSPECT_RATIO = 2.0
_REPEATS_TO_TRUST_A_REWARD = 10


class WrongSymmetry(UserError):
    """The environment has been seen to break a symmetry that it declares."""


class Verified(NamedTuple):
    """The symmetries to train with, and a sentence on each that is left out."""

    symmetries: tuple[Symmetry, ...]
    doubts: list[str]


def verified(source: EnvSource, spec: EnvSpec) -> Verified:
    """Plays episodes and then their images. Where chance rules that out, compares single steps."""
    with Environment(source, spec) as environment:
        if not (symmetries := declared.read(environment)):
            return Verified((), [])
        episodes = list(random_play.episodes(random_play.play(environment, _STEPS, _SECONDS)))
        doubts = dict[Symmetry, str]()
        for number, symmetry in enumerate(symmetries, 1):
            label = f"{source.name}: symmetry {number}, with the actions {list(symmetry.actions)},"
            replayed = enumerate(episodes[:_EPISODES])
            if all(_holds(environment, symmetry, seed, each, label) for seed, each in replayed):
                continue
            doubt = f"{label} is probably wrong, and is left out:"
            if rewards := _unequal_rewards(episodes, symmetry, spec):
                doubts[symmetry] = (
                    f"{doubt} a step always paid {rewards[0]:g}, and its image always paid "
                    f"{rewards[1]:g}."
                )
            elif (ratio := _error_ratio(episodes, symmetry, spec) or 0) > _SUSPECT_RATIO:
                doubts[symmetry] = (
                    f"{doubt} the images of real steps are {ratio:.2g} times as far from the "
                    "nearest real step as those are from each other."
                )
    return Verified(tuple(x for x in symmetries if x not in doubts), list(doubts.values()))


def _holds(
    environment: Environment, symmetry: Symmetry, seed: int, episode: Episode, label: str
) -> bool:
    """Whether the image of the actions gives the image of the episode. Raises if it never can."""
    leaves, actions = environment.spec.leaves, symmetry.act(episode.actions).tolist()
    images = [
        x._replace(
            observation=symmetry.observe(x.observation, leaves),
            legal_actions=symmetry.by_action(x.legal_actions),
        )
        for x in episode.states
    ]
    step, part = _first_mismatch(environment, seed, actions, images)
    if not part:
        return True
    # Luck can part the two episodes too. It has not, if every seed gives both just as they were.
    for other in range(_SEEDS_TO_RULE_OUT_CHANCE):
        if _first_mismatch(environment, other, episode.actions[:step], episode.states)[1]:
            return False
        if _first_mismatch(environment, other, actions[:step], images) != (step, part):
            return False
    if not step:  # The start need not be its own image.
        return False
    start = environment.spec.action_start
    raise WrongSymmetry(
        f"{label} is wrong. The moves {[x + start for x in episode.actions[:step]]} and their "
        f"counterparts {[x + start for x in actions[:step]]} do not lead to matching {part}. Mend "
        "symmetries(), or train with --symmetries=false."
    )


def _first_mismatch(
    environment: Environment, seed: int, actions: Sequence[int], expected: Sequence[TimeStep]
) -> tuple[int, str]:
    """The first step that does not go as expected, and what differs there, if anything."""
    for step, wanted in enumerate(expected[: len(actions) + 1]):
        state = environment.step(actions[step - 1]) if step else environment.reset(seed)
        pairs: dict[str, Any] = {"rewards": [(state.reward, wanted.reward)]}
        pairs["ends"] = [(state.terminated, wanted.terminated), (state.truncated, wanted.truncated)]
        if not state.terminated:
            pairs["observations"] = zip(state.observation, wanted.observation, strict=True)
            pairs["legal actions"] = [(state.legal_actions, wanted.legal_actions)]
            pairs["turns"] = [(state.to_play, wanted.to_play)]
        for part, compared in pairs.items():
            if not all(np.allclose(x, y, rtol=1e-4, atol=1e-6) for x, y in compared):
                return step, part
    return len(actions), ""


def _unequal_rewards(
    episodes: list[Episode], symmetry: Symmetry, spec: EnvSpec
) -> tuple[float, float] | None:
    """Those of a common step and of its image. A rare reward would be lost in a mean error."""

    def steady_rewards(image: Symmetry | None) -> dict[bytes, float]:
        before, actions, changes = _steps(episodes, spec, image)
        steps = np.column_stack([before, actions, changes[:, :-1]]) + 0.0  # -0.0 becomes 0.0.
        paid = collections.defaultdict(list)
        for step, reward in zip(steps, changes[:, -1], strict=True):
            paid[step.tobytes()].append(reward)
        common = (pair for pair in paid.items() if len(pair[1]) >= _REPEATS_TO_TRUST_A_REWARD)
        return {step: rewards[0] for step, rewards in common if len(set(rewards)) == 1}

    if sum(map(len, symmetry.sources)) > _MOST_ENTRIES:
        return None
    real, images = steady_rewards(None), steady_rewards(symmetry)
    pairs = ((reward, real[step]) for step, reward in images.items() if step in real)
    return next((pair for pair in pairs if not np.isclose(*pair)), None)


def _error_ratio(episodes: list[Episode], symmetry: Symmetry, spec: EnvSpec) -> float | None:
    """How much worse the nearest real step predicts the images of steps than real ones."""
    if len(episodes) < 4 or sum(map(len, symmetry.sources)) > _MOST_ENTRIES:
        return None
    known, tried = _steps(episodes[::2], spec), _steps(episodes[1::2], spec)
    images = _steps(episodes[1::2], spec, symmetry)
    spreads = [known[i].std(0) + 1e-6 for i in (0, 2)]

    def error(before: np.ndarray, actions: np.ndarray, changes: np.ndarray) -> float:
        x, y = before / spreads[0], known[0] / spreads[0]
        distances = (y**2).sum(1) - 2 * x @ y.T
        nearest = np.where(actions[:, None] == known[1], distances, np.inf).argmin(1)
        return np.minimum(np.abs(changes - known[2][nearest]) / spreads[1], 10).mean() + 1e-3

    return error(*images) / error(*tried)


def _steps(
    episodes: list[Episode], spec: EnvSpec, symmetry: Symmetry | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """By step, the flat observation, the action, and the change in the one beside the reward."""
    parts = []
    for episode in episodes:
        seen, actions = episode.observations, episode.actions
        flat = random_play.flattened(symmetry.observe(seen, spec.leaves) if symmetry else seen)
        changes = np.column_stack([np.diff(flat, axis=0), episode.rewards])
        parts.append((flat[:-1], symmetry.act(actions) if symmetry else actions, changes))
    return tuple(map(np.concatenate, zip(*parts, strict=True)))  # type: ignore[return-value]
