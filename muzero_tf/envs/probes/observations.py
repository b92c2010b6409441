"""What a trial shows to be amiss with the observations."""

from collections.abc import Iterator

import numpy as np

from muzero_tf.envs.probes import hidden_state
from muzero_tf.envs.probes.finding import Finding
from muzero_tf.envs.probes.trial import Trial
from muzero_tf.envs.spec import EnvSpec

_FEWEST_STEPS = 20  # In fewer, a sound observation may well stay as it is.


def findings(trial: Trial, spec: EnvSpec, remembers: bool) -> Iterator[Finding]:
    """`remembers` says that the agent sees past steps already."""
    problems = [*_outside_bounds(trial, spec), *_rounded(trial, spec)]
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
    if not (remembers or spec.two_player or spec.game):
        yield from _hidden(trial, spec)


def _outside_bounds(trial: Trial, spec: EnvSpec) -> Iterator[str]:
    seen = zip(spec.leaves, trial.bounds, trial.lowest, trial.highest, strict=True)
    for leaf, box, low, high in seen:
        if box is None:
            continue
        origin = 0 if leaf.origins is None else leaf.origins
        least, most = (np.float32(x.astype(float) - origin) for x in (box.low, box.high))
        if (outside := (low < least) | (high > most)).any():
            at = tuple(np.argwhere(np.atleast_1d(outside))[0].tolist())[: outside.ndim]
            yield (
                f"{leaf.name}{list(at) if at else ''} ran from {(low + origin)[at]:.4g} to "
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


def _hidden(trial: Trial, spec: EnvSpec) -> Iterator[Finding]:
    own = [i for i, leaf in enumerate(spec.leaves) if leaf.dtype == "float32"]
    if not own or not (episodes := [x for x in trial.episodes if x.actions]):
        return
    states = [
        np.array([np.concatenate([seen[i] for i in own], None) for seen in x.observations], float)
        for x in episodes
    ]
    actions = [np.reshape(x.actions, (len(x.actions), -1)).astype(float) for x in episodes]
    if not spec.action_vector and spec.num_actions <= hidden_state.MOST_ENTRIES // 4:
        actions = [np.eye(spec.num_actions)[x[:, 0].astype(int)] for x in actions]
    if (entry := hidden_state.entry_that_needs_the_past(states, actions)) is not None:
        leaves = [spec.leaves[i] for i in own]
        names = [f"{x.name}{list(at) or ''}" for x in leaves for at in np.ndindex(x.shape)]
        yield Finding(
            "warning",
            "hidden state",
            f"The next value of {names[entry]} follows from the last two observations, and not "
            "from the last one. So something is hidden, such as a velocity. Give --history=3, or "
            "add it to the observation.",
        )
