"""Says where logs never vary an action, so that nothing can be learned of the others."""

from collections.abc import Sequence

import numpy as np

from muzero_tf.envs import entries
from muzero_tf.envs.logs.episodes import LoggedEpisode
from muzero_tf.envs.spec import EnvSpec

_BINS, _FEWEST_STEPS, _MOST_STEPS, _MOST_ENTRIES = 24, 50, 100_000, 200
_SHOWN = 5


def unvaried(episodes: Sequence[LoggedEpisode], spec: EnvSpec) -> list[str]:
    """Sentences, those on the most steps first. Each looks at one entry of the observation."""
    taken = np.concatenate([x.action for x in episodes])
    rows = np.random.default_rng(0).permutation(len(taken))[:_MOST_STEPS]
    vector, lines = spec.action_vector, []
    if not vector and len(never := np.setdiff1d(np.arange(spec.num_actions), taken)):
        shown = np.array2string(never + spec.action_start, threshold=20, separator=", ")
        lines.append(f"These actions are never taken: {shown[1:-1]}.")
    actions = entries.flat_action(spec, taken[rows])
    seen = np.zeros((len(rows), 0))
    if spec.input_size <= _MOST_ENTRIES:
        leaves = zip(*(tuple(y[:-1] for y in x.observation) for x in episodes), strict=True)
        seen = entries.flat(spec.leaves, tuple(np.concatenate(x)[rows] for x in leaves))
        seen = seen + entries.offsets(spec.leaves)
    found = []
    for action, chosen in zip(entries.of_action(spec), actions.T, strict=True):
        if not np.ptp(chosen):
            lines.append(f"{action.column} is always {chosen[0]:g}.")
            continue
        for entry, readings in zip(entries.of_observation(spec), seen.T, strict=False):
            for inside in _steady_ranges(readings, chosen):
                low, high = readings[inside].min(), readings[inside].max()
                where = f"{low:.4g}" if low == high else f"from {low:.4g} to {high:.4g}"
                sentence = (
                    f"{action.column} is always {chosen[inside][0]:g} where {entry.column} is "
                    f"{where}, which is {inside.mean():.0%} of the steps."
                )
                found.append((-inside.sum(), sentence))
    return lines + [sentence for _, sentence in sorted(found)[:_SHOWN]]


def _steady_ranges(readings: np.ndarray, chosen: np.ndarray) -> list[np.ndarray]:
    """`[N]` booleans for each run of neighbouring bins in which one value was always chosen."""
    edges = np.unique(np.quantile(readings, np.linspace(0, 1, 2 * _BINS + 1), method="lower"))
    bins, ranges = np.searchsorted(edges, readings), list[np.ndarray]()
    goes_on = False
    for each in np.unique(bins):
        inside = bins == each
        is_steady = not np.ptp(chosen[inside])
        if is_steady and goes_on and chosen[ranges[-1]][0] == chosen[inside][0]:
            ranges[-1] |= inside
        elif is_steady:
            ranges.append(inside)
        goes_on = is_steady
    return [x for x in ranges if x.sum() >= max(_FEWEST_STEPS, len(readings) / (2 * _BINS))]
