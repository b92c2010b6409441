"""Joins two estimates of a policy's return, and says when the logs cannot tell."""

import math
from typing import Any

import numpy as np

from muzero_tf import seeding
from muzero_tf.core.contract import Policy, standard_error
from muzero_tf.core.learning.next_values import Luck, stratified_luck
from muzero_tf.envs.spaces import Observation
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.training.estimation import fitted_q
from muzero_tf.training.estimation.models import MEMBERS, Models, Read
from muzero_tf.training.estimation.steps import Steps

_IMAGINED_STEPS, _FEWEST_ROWS, _MOST_ROWS = 24_000, 8, 128  # Rows are each member's.
_MOST_FITTED = 24_000  # Steps.
_LEAST_VARIETY, _LEAST_ODDS, _LEAST_COVERAGE = 0.02, 0.002, 0.8
_STRANGER = 2.0  # Times the disagreement that one logged step in a hundred passes.
_OFTEN = 0.001  # As a share of the logged steps.
_ERRORS = 1.9  # For 90%, with errors that rest on few members.


class Estimator:
    """Fits its models once. All policies then meet the same starts and the same luck."""

    def __init__(self, steps: Steps, spec: EnvSpec, seed: int = 0) -> None:
        self._steps, self._seed = steps, seed
        self._models = Models(steps, spec, seeding.stream(seed, "estimate"))
        self._open_ends = list(map(_open_ends, steps.observation, steps.following))
        self._judged = judged = np.flatnonzero(steps.held_out)
        own_rows = _IMAGINED_STEPS // (MEMBERS * steps.horizons[judged].max())
        self._rows = MEMBERS * int(np.clip(own_rows, _FEWEST_ROWS, _MOST_ROWS))
        sizes = np.bincount(steps.episode)[
            order := seeding.stream(seed, "fitted").permutation(judged)
        ]
        self._fitted = np.sort(order[sizes.cumsum() - sizes < _MOST_FITTED])
        self._at = at = np.flatnonzero(np.isin(steps.episode, self._fitted))
        self._logged = self._read(_taken(steps.observation, at), steps.action[at])
        self._strange = _STRANGER * np.quantile(self._logged.disagreement, 0.99)

    def of(self, policy: Policy) -> dict[str, Any]:
        """What `evaluate --dataset --json` prints. Without an estimate, `reason` says why."""
        steps, variety = self._steps, float(np.median(self._logged.variety))
        returns, coverage, doubt = self._imagined(policy)
        result = cannot_tell(steps.returns[self._judged], "") | {
            "coverage": coverage,
            "episode_steps": float(steps.horizons[self._judged].mean()),
        }
        if variety < _LEAST_VARIETY:
            return result | {"reason": "the logs hardly vary the action that is taken in a state"}
        if coverage < _LEAST_COVERAGE:
            where = f"{1 - coverage:.0%} of the agent's steps are unlike any in the logs"
            return result | {"reason": where}
        fitted, *resampled = self._fitted_q(policy)
        # The members differ by the luck of the logs. All share that of the first states.
        by_member, starts = returns.reshape(MEMBERS, -1).mean(axis=1), len(self._judged)
        by_start = [returns[i::starts].mean() for i in range(min(starts, len(returns)))]
        imagined = math.hypot(by_member.std(ddof=1), standard_error(by_start) or 0.0, doubt)
        means = np.array([by_member.mean(), fitted])
        errors = np.array([imagined, np.std(resampled, ddof=1)]) + 1e-9
        weights = errors**-2 / np.sum(errors**-2)
        # Both rest on the same logs, so their errors do not cancel. Their gap shows a bias of one.
        estimate, gap = float(weights @ means), np.ptp(means) * np.sqrt(weights.prod())
        reach = _ERRORS * float(np.hypot(weights @ errors, gap))
        return result | {
            "estimate": estimate,
            "interval": [estimate - reach, estimate + reach],
            "world_model": {"estimate": float(means[0]), "standard_error": float(errors[0])},
            "fitted_q": {"estimate": float(means[1]), "standard_error": float(errors[1])},
        }

    def _imagined(self, policy: Policy) -> tuple[np.ndarray, float, float]:
        """Each row's return, the share of the steps that the logs vouch for, and the doubt.

        That is the members' spread about each reward, added up, since errors may share a sign.
        """
        steps, models, rng = self._steps, self._models, seeding.stream(self._seed, "futures")
        episodes = np.resize(rng.permutation(self._judged), self._rows)
        seen, legal = (
            _taken(steps.observation, steps.firsts[episodes]),
            steps.legal[steps.firsts[episodes]],
        )
        memory, horizons = policy.initial_memory(self._rows), steps.horizons[episodes]
        alive, returns, shares = np.ones(self._rows), np.zeros(self._rows), np.zeros(3)
        shape = self._rows // MEMBERS, models.world.entries
        for step in range(horizons.max()):
            action, memory = policy.step(seen, legal, memory, seeding.greedy_seed(), explore=False)[
                :2
            ]
            read = models.read(seen, action)
            is_known = (read.odds >= _LEAST_ODDS) & (read.disagreement <= self._strange)
            luck = Luck(*(x.reshape(self._rows, -1) for x in stratified_luck(rng, MEMBERS, *shape)))
            (seen, reward, goes_on), legal = models.step(seen, action, luck)
            is_known &= self._is_inside(seen)
            alive *= step < horizons
            returns += alive * reward
            shares += alive @ is_known, alive.sum(), alive @ read.doubt
            alive *= goes_on if steps.terminated.any() else 1
            if alive.max() < 1e-3:
                break
        return returns, float(shares[0] / shares[1]), float(shares[2] / self._rows)

    def _is_inside(self, seen: Observation) -> np.ndarray:
        """`[N]` false where the model has held a reading back at the end of its logged range."""
        pairs = zip(seen, self._open_ends, strict=True)
        return ~np.any([(x[:, None] == ends).reshape(len(x), -1).any(1) for x, ends in pairs], 0)

    def _fitted_q(self, policy: Policy) -> np.ndarray:
        steps, at = self._steps, self._at
        episode = np.searchsorted(self._fitted, steps.episode[at])
        # Each episode's states in order: its first, and then each that followed.
        places = np.searchsorted(episode, np.arange(len(self._fitted)))
        firsts, is_first = at[places], np.insert(np.zeros(len(at), bool), places, True)
        pairs = zip(
            (*steps.observation, steps.legal), (*steps.following, steps.legal_after), strict=True
        )
        *seen, legal = (np.insert(after[at], places, now[firsts], axis=0) for now, after in pairs)
        chosen = self._read(
            tuple(seen), self._actions(policy, tuple(seen), legal, is_first)
        ).features
        later, first = chosen[~is_first], chosen[is_first]
        outcomes = steps.reward[at], ~steps.terminated[at], episode, steps.horizons[self._fitted]
        return fitted_q.estimates(self._logged.features, later, first, *outcomes)

    def _actions(
        self, policy: Policy, seen: Observation, legal: np.ndarray, is_first: np.ndarray
    ) -> np.ndarray:
        """Each row of a batch goes through a run of the states, for a policy that remembers."""
        runs, memory, actions = self._runs(len(legal)), policy.initial_memory(self._rows), []
        for at in runs.T:
            memory = policy.forget(memory, np.flatnonzero(is_first[at]))
            state = _taken(seen, at), legal[at], memory, seeding.greedy_seed()
            action, memory = policy.step(*state, explore=False)[:2]
            actions.append(action)
        return np.concatenate(np.swapaxes(actions, 0, 1))[: len(legal)]

    def _read(self, seen: Observation, actions: np.ndarray) -> Read:
        batches = self._runs(len(actions)).reshape(-1, self._rows)
        parts = zip(
            *(self._models.read(_taken(seen, at), actions[at]) for at in batches), strict=True
        )
        return Read(*(np.concatenate(x)[: len(actions)] for x in parts))

    def _runs(self, count: int) -> np.ndarray:
        """`[rows, length]` the numbers up to `count`, and then the first ones again."""
        return np.resize(np.arange(count), (self._rows, -(-count // self._rows)))


def cannot_tell(returns: Any, reason: str) -> dict[str, Any]:
    """The result for logs with these returns, with no estimate."""
    known = {"logged_return": float(np.mean(returns)), "episodes": len(returns), "reason": reason}
    return {"estimate": None, "interval": None, "coverage": None, **known}


def _open_ends(*readings: np.ndarray) -> np.ndarray:
    """`[2, ...]` the least and the most, or NaN for one that is met often and so is a real stop."""
    x = np.concatenate(readings)
    ends = np.array([x.min(axis=0), x.max(axis=0)])
    return np.where((x[:, None] == ends).mean(axis=0) < _OFTEN, ends, np.nan)


def _taken(observation: Observation, rows: np.ndarray) -> Observation:
    return tuple(x[rows] for x in observation)
