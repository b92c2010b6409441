"""Plays a few episodes at random, and works out the settings that depend on what they show."""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np

from muzero_tf.envs import random_play
from muzero_tf.envs.environment import Environment
from muzero_tf.envs.probes import hidden_state
from muzero_tf.envs.random_play import Episode
from muzero_tf.envs.source import EnvSource
from muzero_tf.envs.spec import EnvSpec

_MOST_EPISODES, _MOST_STEPS = 20, 1200
_PROOF_STEPS = 30_000
_LOWEST_DISCOUNT, _USUAL_DISCOUNT, _HIGHEST_DISCOUNT = 0.95, 0.99, 0.999
_OFFSET_RATIO = 10  # An offset is this many times the range of the rewards.
_HEAVY_TAIL_RATIO = 1000
_SPARSE_SHARE = 0.1
_LONG_WAIT = 300  # Steps, over which the usual discount leaves a twentieth of a reward.
_BRIEF_STEPS = 8
_MOST_READINGS = 300  # With more, random play has too few steps to find a clock among them.
_LONGEST_TIMED, _CLOCK_ERROR = 100, 0.03  # In steps, and as a share of the episode.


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
        return not self._set_length and any(episode.terminated for episode in self._episodes)

    def always_terminates(self) -> bool:
        """Whether some episodes ended by themselves, and none by a time limit."""
        return {x.terminated for x in self._episodes if x.done} == {True}

    def largest_reward(self) -> float:
        """Its size."""
        return float(np.abs(self._rewards).max(initial=0))

    def horizon(self, discount: float) -> float:
        """The most rewards that a value adds up."""
        return min(1 / (1 - discount), self._set_length or np.inf)

    def brief_length(self) -> int:
        """The longest episode's steps, if all terminate within a few. Otherwise 0."""
        longest = max((len(x.rewards) for x in self._episodes), default=0)
        return longest * (longest <= _BRIEF_STEPS and all(x.terminated for x in self._episodes))

    def timed_length(self) -> int:
        """The length of an episode, if that is set and short and the observation tells the time.

        Otherwise 0. A linear fit to half of the episodes must tell the time in the others.
        """
        length = self._set_length
        seen = [x.observations for x in self._episodes if x.terminated and x.states]
        if not 0 < length <= _LONGEST_TIMED or len(seen) < 2:
            return 0
        readings = np.array([random_play.flattened(each)[:-1] for each in seen])
        x = np.pad(readings, [(0, 0), (0, 0), (0, 1)], constant_values=1)  # [E, T, inputs]
        times = np.broadcast_to(np.arange(length), x.shape[:2])
        fit = np.linalg.lstsq(np.concatenate(x[::2]), times[::2].ravel(), rcond=None)[0]
        return length * bool(np.abs(x[1::2] @ fit - times[1::2]).mean() < _CLOCK_ERROR * length)

    @functools.cached_property
    def hidden_state(self) -> str:
        """What the past helps to predict, if anything. A run on logs alone does not look."""
        if not self.source or self.logged:
            return ""
        steps = np.clip((self.budget or np.inf) / 4, *hidden_state.STEPS)
        return hidden_state.what_the_past_predicts(self.source, self.spec, int(steps))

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
        episodes = self._episodes
        return self.has_sparse_rewards() and 2 * sum(x.terminated for x in episodes) < len(episodes)

    def seeks_goal(self) -> bool:
        """Whether only the end of an episode pays or costs anything, and play decides its time."""
        early = (x.rewards[: -1 if x.terminated else None] for x in self._episodes)
        return self.can_terminate() and not self.brief_length() and not any(map(np.any, early))

    @property
    def _discount_for_wait(self) -> float:
        """One that keeps the largest rewards in sight if all follow a long wait, and else 0."""
        waits, largest = [], self._rewards.max(initial=0)
        for episode in self._episodes:
            paid = np.flatnonzero(episode.rewards)
            waits += np.diff([-1, *paid])[2 * np.take(episode.rewards, paid) >= largest].tolist()
        if largest <= 0 or len(waits) < 2 or min(waits) < _LONG_WAIT:
            return 0.0
        return round(min(1 - 1 / min(waits), _HIGHEST_DISCOUNT), 4)

    @property
    def _rewards(self) -> np.ndarray:
        return np.concatenate([[], *(episode.rewards for episode in self._episodes)])

    @property
    def _set_length(self) -> int:
        """The step at which every episode terminates, or 0 if there is no such step."""
        ends = {(len(x.rewards), x.terminated) for x in self._episodes if x.done}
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

    @property
    def _episodes(self) -> list[Episode]:
        return self._played[0]

    @functools.cached_property
    def _played(self) -> tuple[list[Episode], int]:
        return self._play(_MOST_EPISODES, _MOST_STEPS)

    def _play(self, most_episodes: int, most_steps: int) -> tuple[list[Episode], int]:
        """The episodes, and the time limit that the environment declares, or 0."""
        episodes, limit = list(self.logged), 0
        if self.source and not self.logged:
            with random_play.ignoring_failures(), Environment(self.source, self.spec) as copy:
                limit = getattr(copy.env.spec, "max_episode_steps", 0) or 0
                played = random_play.play(copy, most_steps, seeds=range(most_episodes))
                for episode in random_play.episodes(played, _MOST_READINGS):
                    episodes.append(episode)  # One by one, since a failure may follow.
        return episodes, limit
