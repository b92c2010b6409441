"""Plays a few episodes at random, and works out the settings that depend on what they show."""

import contextlib
import dataclasses
import functools
import random
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from muzero_tf.envs.adapters.old_gym import GymAdapter
from muzero_tf.envs.environment import Environment
from muzero_tf.envs.source import EnvSource
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.errors import EnvironmentCrash, UserError

_MOST_EPISODES, _MOST_STEPS = 20, 1200
_PROOF_STEPS = 30_000
_LOWEST_DISCOUNT, _USUAL_DISCOUNT, _HIGHEST_DISCOUNT = 0.95, 0.99, 0.999
_OFFSET_RATIO = 10  # An offset is this many times the range of the rewards.
_HEAVY_TAIL_RATIO = 1000
_SPARSE_SHARE = 0.1
_LONG_WAIT = 300  # Steps, over which the usual discount leaves a twentieth of a reward.
_BRIEF_STEPS = 8
_CHANCE_STEPS = 40
_MOST_READINGS = 300  # With more, random play has too few steps to find a clock among them.
_LONGEST_TIMED, _CLOCK_ERROR = 100, 0.03  # In steps, and as a share of the episode.
_GENERATORS = np.random.Generator | np.random.RandomState | random.Random


class Episode(NamedTuple):
    """One episode of random play. The last may be neither terminated nor truncated.

    `readings` are the observation before each step, flat. Large or logged ones are left out.
    """

    rewards: np.ndarray
    terminated: bool
    truncated: bool
    readings: Sequence[np.ndarray] = ()


@dataclasses.dataclass(frozen=True)
class Survey:
    """The episodes are played when something first asks about them. Without a source, none are.

    `logged` episodes take their place, for a run that plays none. A small `budget` of steps for
    the run shortens the longest trial.
    """

    spec: EnvSpec
    source: EnvSource | None = None
    logged: Sequence[Episode] = ()
    budget: int | None = None

    def discount(self, share: float = 0.25, longest: int = 100) -> float:
        """A horizon of a `share` of the longest episode, or longer if a reward lies past that.

        Sparse rewards leave nothing to steer by on the way, so their horizon is the whole episode.
        Either is at most `longest` steps. Random play says nothing of how long a good player lasts,
        unless the length is set.
        """
        episodes, limit = self._played
        limit = (
            self._set_length
            or limit
            or max((len(x.rewards) for x in episodes if x.truncated), default=0)
        )
        if not limit:
            return max(_USUAL_DISCOUNT, self._discount_for_wait)
        horizons = 1 if self.has_sparse_rewards() else 1 / share
        discount = min(max(1 - horizons / limit, _LOWEST_DISCOUNT), 1 - 1 / longest)
        if self._set_length:  # No play can bring the end forward, nor a reward that comes with it.
            wait = max(
                np.diff([-1, *np.flatnonzero(x.rewards[:-1]), len(x.rewards) - 1]).max()
                for x in episodes
                if x.terminated
            )
            discount = max(discount, min(1 - 1 / wait, _HIGHEST_DISCOUNT))
        return max(round(float(discount), 4), self._discount_for_wait)

    def discount_to_goal(self) -> float:
        """A horizon of a fifth of the longest episode, which counts as 100 steps or more.

        With a picture it is a tenth. Where views look alike, turning away and back seems to deal a
        new level, and only the discount can make that cost more than it seems to gain.
        """
        episodes, limit = self._played
        longest = max(100, limit, *(len(x.rewards) for x in episodes))
        discount = min(1 - (10 if self.spec.has_image else 5) / longest, _USUAL_DISCOUNT)
        return max(round(discount, 4), self._discount_for_wait)

    def reward_offset(self) -> float:
        """What every step pays, if that dwarfs the rest and nothing ends an episode early."""
        rewards = self._rewards
        if self.can_terminate() or not len(rewards):
            return 0.0
        middle = float(np.median(rewards))
        is_dwarfed = 0 < _OFFSET_RATIO * np.ptp(rewards) < abs(middle)
        return middle if is_dwarfed and self._never_ends_early else 0.0

    def offset_steps(self) -> int:
        """The steps of an episode that pay the offset, or 0 if they go on for ever."""
        return self._set_length if self.reward_offset() else 0

    def can_terminate(self) -> bool:
        """Whether an action seems able to end an episode."""
        return not self._set_length and any(episode.terminated for episode in self._played[0])

    def largest_reward(self) -> float:
        """Its size."""
        return float(np.abs(self._rewards).max(initial=0))

    def horizon(self, discount: float) -> float:
        """The most rewards that a value adds up."""
        return min(1 / (1 - discount), self._set_length or np.inf)

    def brief_length(self) -> int:
        """The longest episode's steps, if all terminate within a few. Otherwise 0."""
        episodes = self._played[0]
        longest = max((len(x.rewards) for x in episodes), default=0)
        return longest if longest <= _BRIEF_STEPS and all(x.terminated for x in episodes) else 0

    def timed_length(self) -> int:
        """The length of an episode, if that is set and short and the observation tells the time.

        Otherwise 0. A linear fit to half of the episodes must tell the time in the others.
        """
        length = self._set_length
        seen = [x.readings for x in self._played[0] if x.terminated and x.readings]
        if not 0 < length <= _LONGEST_TIMED or len(seen) < 2:
            return 0
        x = np.pad(np.array(seen), [(0, 0), (0, 0), (0, 1)], constant_values=1)  # [E, T, inputs]
        times = np.broadcast_to(np.arange(length), x.shape[:2])
        fit = np.linalg.lstsq(np.concatenate(x[::2]), times[::2].ravel(), rcond=None)[0]
        return length * bool(np.abs(x[1::2] @ fit - times[1::2]).mean() < _CLOCK_ERROR * length)

    def has_heavy_tail(self) -> bool:
        """Whether some rewards are vastly larger than the common ones."""
        sizes = np.abs(self._rewards - self.reward_offset())
        sizes = sizes[sizes > 0]
        return len(sizes) > 0 and sizes.max() > _HEAVY_TAIL_RATIO * np.quantile(
            sizes, 0.25, method="lower"
        )

    def has_sparse_rewards(self) -> bool:
        """Whether fewer than a tenth of the steps pay or cost anything."""
        return bool(np.count_nonzero(self._rewards) < _SPARSE_SHARE * len(self._rewards))

    def wanders(self) -> bool:
        """Whether rewards are sparse, and most episodes of random play run out of time."""
        episodes = self._played[0]
        return self.has_sparse_rewards() and 2 * sum(x.terminated for x in episodes) < len(episodes)

    def seeks_goal(self) -> bool:
        """Whether only the end of an episode pays or costs anything, and play decides its time."""
        early = (x.rewards[: -1 if x.terminated else None] for x in self._played[0])
        return self.can_terminate() and not self.brief_length() and not any(map(np.any, early))

    def has_chance(self) -> bool:
        """Plays a few steps twice, with the environment's generators moved on the second time.

        It misses much. Only a subclass of `MuZeroConfig` asks, to keep the first release's recipes.
        """
        if self.source is None:
            return False
        passes = []
        with contextlib.suppress(UserError, EnvironmentCrash):
            for disturb in (False, True):
                with contextlib.closing(Environment(self.source, self.spec)) as environment:
                    passes.append(_outcomes(environment, disturb))
        return len(passes) == 2 and passes[0] != passes[1]

    @property
    def _discount_for_wait(self) -> float:
        """One that keeps the largest rewards in sight if all follow a long wait, and else 0."""
        waits, largest = [], self._rewards.max(initial=0)
        for episode in self._played[0]:
            paid = np.flatnonzero(episode.rewards)
            waits += np.diff([-1, *paid])[2 * episode.rewards[paid] >= largest].tolist()
        if largest <= 0 or len(waits) < 2 or min(waits) < _LONG_WAIT:
            return 0.0
        return round(min(1 - 1 / min(waits), _HIGHEST_DISCOUNT), 4)

    @property
    def _rewards(self) -> np.ndarray:
        return np.concatenate([[], *(episode.rewards for episode in self._played[0])])

    @property
    def _set_length(self) -> int:
        """The step at which every episode terminates, or 0 if there is no such step."""
        ends = {
            (len(x.rewards), x.terminated) for x in self._played[0] if x.terminated or x.truncated
        }
        length, terminated = ends.pop() if len(ends) == 1 else (0, False)
        return length * terminated

    @functools.cached_property
    def _never_ends_early(self) -> bool:
        """Staying alive is paid by the offset, so even a rare end rules one out. It looks long."""
        steps = int(np.clip(self.budget or _PROOF_STEPS, 2 * _MOST_STEPS, _PROOF_STEPS))
        episodes, length = self._play(steps, steps)[0], self._set_length
        ends = [len(x.rewards) for x in episodes if x.terminated]
        if not length:
            return not ends
        return len(ends) > 1 and {*ends, max(len(x.rewards) for x in episodes)} == {length}

    @functools.cached_property
    def _played(self) -> tuple[list[Episode], int]:
        return self._play(_MOST_EPISODES, _MOST_STEPS)

    def _play(self, most_episodes: int, most_steps: int) -> tuple[list[Episode], int]:
        """The episodes, and the time limit that the environment declares, or 0."""
        episodes, limit, rng = list[Episode](), 0, np.random.default_rng(0)
        if self.source is None or self.logged:
            return list(self.logged), limit
        # Training meets a failure too, and handles it as it should.
        with (
            contextlib.suppress(UserError, EnvironmentCrash),
            contextlib.closing(Environment(self.source, self.spec)) as environment,
        ):
            limit, steps = getattr(environment.env.spec, "max_episode_steps", 0) or 0, 0
            while len(episodes) < most_episodes and steps < most_steps:
                state, rewards, readings = environment.reset(len(episodes)), [], []
                while not (state.terminated or state.truncated) and steps < most_steps:
                    if sum(x.size for x in state.observation) <= _MOST_READINGS:
                        readings.append(np.concatenate(state.observation, None, dtype=float))
                    state, steps = environment.step(environment.random_action(rng)), steps + 1
                    rewards.append(state.reward)
                ends = state.terminated, state.truncated
                episodes.append(Episode(np.array(rewards), *ends, readings))
        return episodes, limit


def _outcomes(environment: Environment, disturb: bool) -> list[tuple]:
    rng, outcomes, over = np.random.default_rng(0), [], True
    for step in range(_CHANCE_STEPS):
        if over:
            environment.reset(step)
            inner = environment.env.unwrapped
            attributes = vars(inner.inner if isinstance(inner, GymAdapter) else inner).values()
            for generator in (x for x in attributes if disturb and isinstance(x, _GENERATORS)):
                generator.random()
        state = environment.step(environment.random_action(rng))
        over = state.terminated or state.truncated
        outcomes.append((state.reward, over, *(leaf.tobytes() for leaf in state.observation)))
    return outcomes
