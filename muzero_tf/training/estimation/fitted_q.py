"""Fitted Q evaluation (Le et al., 2019) over a finite horizon, with Q linear in given features.

Q_h(s, a) is fitted to r + Q_h-1(s', pi(s')). Each fit is one product with the same matrix, so a
long horizon and a bootstrap cost little.
"""

import numpy as np

_RANK, _RIDGE = 256, 1e-3  # The latter is a share of the features' mean variance.
_FOLDS, _RESAMPLES = 20, 30


def estimates(
    now: np.ndarray,
    later: np.ndarray,
    first: np.ndarray,
    reward: np.ndarray,
    goes_on: np.ndarray,
    episode: np.ndarray,
    horizons: np.ndarray,
) -> np.ndarray:
    """The mean return, and then the same for some resamples of the episodes.

    Args:
        now: `[N, F]` features of the logged steps.
        later: `[N, F]` those of the next states, with the policy's actions.
        first: `[E, F]` those of each episode's first state, likewise.
        reward: `[N]`.
        goes_on: `[N]` false where a step ended its episode for good.
        episode: `[N]` from 0 to E - 1.
        horizons: `[E]` the rewards to add up.
    """
    mean = now.mean(axis=0)
    variances, directions = np.linalg.eigh(np.cov(now.T))
    basis = directions[:, -_RANK:].astype(np.float32)
    now, later, first = (
        np.pad((x - mean) @ basis, [(0, 0), (0, 1)], constant_values=1).astype(float)
        for x in (now, later, first)
    )
    targets, folds = (
        np.column_stack([now, later * goes_on[:, None], reward]),
        min(_FOLDS, len(first)),
    )
    sums = np.array(
        [now[at].T @ targets[at] for at in episode % folds == np.arange(folds)[:, None]]
    )
    size = now.shape[1]
    ridge = np.diag([_RIDGE * variances.mean() * len(now)] * (size - 1) + [0])
    drawn = np.random.default_rng(0).multinomial(folds, [1 / folds] * folds, _RESAMPLES)
    found = []
    for times in (np.ones(folds), *drawn):
        total = np.tensordot(times, sums, 1)
        fit = np.linalg.solve(total[:, :size] + ridge, total[:, size:])
        weights, by_horizon = np.zeros(size), []
        for _ in range(horizons.max()):  # Away from the logs the fits can grow without bound.
            by_horizon.append(weights := (fit[:, :-1] @ weights + fit[:, -1]).clip(-1e12, 1e12))
        values = (first * np.array(by_horizon)[horizons - 1]).sum(axis=1)
        found.append(np.average(values, weights=times[np.arange(len(first)) % folds]))
    return np.array(found)
