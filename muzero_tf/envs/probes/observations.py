"""What a trial shows to be amiss with the observations."""

from collections.abc import Iterator, Sequence

import numpy as np
from gymnasium import spaces

from muzero_tf.envs.logs.episodes import LoggedEpisode
from muzero_tf.envs.probes.finding import Finding
from muzero_tf.envs.probes.trial import Trial
from muzero_tf.envs.spaces import Leaf
from muzero_tf.envs.spec import EnvSpec

_FEWEST_STEPS = 20  # In fewer, a sound observation may well stay as it is.
_FAR = 3  # Times the range of a logged reading.
_LARGE = 1e5  # No episode counts that far from its own start.


def findings(trial: Trial, spec: EnvSpec) -> Iterator[Finding]:
    """What is wrong with them, and which wrappers were left out."""
    problems = [*_outside_bounds(trial, spec), *_rounded(trial, spec), *_rising(trial, spec)]
    if trial.steps >= _FEWEST_STEPS and all(map(np.array_equal, trial.lowest, trial.highest)):
        problems.append("The observation never changed, so an agent cannot tell states apart.")
    for problem in problems:
        yield Finding("warning", "observations", problem)
    if not (problems or trial.failures):
        yield Finding("ok", "observations", "All were finite and inside their space.")
    if names := " and ".join(trial.left_out):
        yield Finding(
            "warning",
            "wrappers",
            f"{names} would learn statistics in each copy, which a served agent lacks. So the "
            "environment is played without that, and the agent scales by itself. Give the "
            "saved agent raw observations. Scores are in raw rewards.",
        )


def far_from_logs(
    trial: Trial, spec: EnvSpec, logs: Sequence[LoggedEpisode], plays: bool
) -> Iterator[Finding]:
    """Play can make up for logs in other units. In a run that never `plays`, nothing can."""
    for i, leaf in enumerate(spec.leaves if logs and trial.steps else ()):
        if leaf.dtype != "float32":
            continue
        least = np.min([x.observation[i].min(axis=0) for x in logs], axis=0)
        most = np.max([x.observation[i].max(axis=0) for x in logs], axis=0)
        low, high = trial.lowest[i], trial.highest[i]
        gap, spread = np.maximum(low - most, least - high), np.minimum(most - least, high - low)
        if (is_far := (spread > 0) & (gap > _FAR * (most - least))).any():
            name, at = _first(leaf, is_far)
            origin = 0 if leaf.origins is None else leaf.origins[at]
            logged, live = (
                f"{float(x[at]) + origin:.6g} to {float(y[at]) + origin:.6g}"
                for x, y in ((least, most), (low, high))
            )
            yield Finding(
                "warning" if plays else "error",
                "logs",
                f"{name} runs from {logged} in the logs, and from {live} in random play. If their "
                "units differ, convert one. If it is a clock or a meter, leave it out."
                + " To learn from the logs as they are, give an env that has only the spaces."
                * (not plays),
            )


def _first(leaf: Leaf, entries: np.ndarray) -> tuple[str, tuple[int, ...]]:
    """The name and the index of the first of these entries."""
    at = tuple(np.argwhere(np.atleast_1d(entries))[0].tolist())[: entries.ndim]
    return f"{leaf.name}{list(at) or ''}", at


def _rising(trial: Trial, spec: EnvSpec) -> Iterator[str]:
    """A large reading that never falls within an episode is a clock or a meter."""
    episodes = [x.observations for x in trial.episodes if x.actions]
    for i, leaf in enumerate(spec.leaves if episodes else ()):
        if leaf.dtype != "float32" or trial.steps < _FEWEST_STEPS:
            continue
        changes = np.concatenate([np.diff(x[i], axis=0) for x in episodes])
        size = np.abs(trial.lowest[i] + (0 if leaf.origins is None else leaf.origins))
        if (rises := (size > _LARGE) & (changes.min(0) >= 0) & (changes.max(0) > 0)).any():
            yield (
                f"{_first(leaf, rises)[0]} only ever rises, as a clock or a meter does. Once it "
                "passes the values of training, the agent will act worse. Leave it out, or give "
                "what matters of it, such as the time of day or the last step's change."
            )


def _outside_bounds(trial: Trial, spec: EnvSpec) -> Iterator[str]:
    for leaf, low, high in zip(spec.leaves, trial.lowest, trial.highest, strict=True):
        if not isinstance(box := trial.spaces.get(leaf.path), spaces.Box):
            continue
        origin = 0 if leaf.origins is None else leaf.origins
        least, most = (np.float32(x.astype(float) - origin) for x in (box.low, box.high))
        if (outside := (low < least) | (high > most)).any():
            name, at = _first(leaf, outside)
            yield (
                f"{name} ran from {(low + origin)[at]:.4g} to "
                f"{(high + origin)[at]:.4g}, outside its space's {box.low[at]:.4g} to "
                f"{box.high[at]:.4g}. Mend the value, or else the bounds."
            )


def _rounded(trial: Trial, spec: EnvSpec) -> Iterator[str]:
    """An environment that returns float32 may have left itself only a few of its steps."""
    for leaf, low, high in zip(spec.leaves, trial.lowest, trial.highest, strict=True):
        if leaf.dtype == "float32" and not leaf.origin:
            lost = (np.abs(high) > 2**24) & (high - low <= 8 * np.spacing(np.abs(high)))
            if lost.any():
                yield (
                    f"{leaf.name} holds numbers such as {np.asarray(high)[lost][0]:,.0f}, whose "
                    "last digits are lost in float32, which keeps about 7. If those matter, return "
                    "it as int64 or float64."
                )
