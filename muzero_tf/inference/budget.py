"""`--milliseconds`: finds, by timing some, the largest plan that fits in a move's time."""

import logging
import statistics
import time
from collections.abc import Callable

import numpy as np

from muzero_tf import seeding
from muzero_tf.errors import UserError
from muzero_tf.inference.snapshot import EnvSnapshot
from muzero_tf.reporting import console

_FIRST, _FEWEST, _MOST = 32, 2, 2048  # Lines, or simulations.
_TRIES = 4  # Each is compiled.
_SLACK = 1.15  # For reading the observation, and for moves that are slower than the median.
_NEAR_ENOUGH = 1.25
_CALLS = 15

_log = logging.getLogger(__name__)


def largest_plan(milliseconds: float, time_of: Callable[[int], float]) -> int:
    """`time_of` gives a move's milliseconds with so many simulations. 0 is the policy alone."""
    if (alone := time_of(0)) > milliseconds:
        raise UserError(
            f"--milliseconds={milliseconds:g} is too few: the policy alone takes {alone:.2g} here."
        )
    fits, too_many, size, wanted = 0, _MOST + 1, _FIRST, milliseconds / _SLACK
    for _ in range(_TRIES):
        taken = time_of(size)
        fits, too_many = (size, too_many) if taken <= wanted else (fits, size)
        # A plan's time grows about in proportion to its size. The guess errs on the small side.
        size = int(0.95 * size * (wanted - alone) / max(taken - alone, 1e-3))
        size = min(size, too_many - 1)
        if size < max(_FEWEST, _NEAR_ENOUGH * fits):
            break
    return fits


def within_budget(snapshot: EnvSnapshot) -> EnvSnapshot:
    """The same agent, with the largest plan that its `act` can make in any time that was given."""
    if not (milliseconds := snapshot.config.milliseconds):
        return snapshot
    tried: dict[int, EnvSnapshot] = {}

    def time_of(simulations: int) -> float:
        tried[simulations] = snapshot.with_simulations(simulations)
        return _milliseconds(tried[simulations])

    chosen = largest_plan(milliseconds, time_of)
    with console.showing_logs():
        _log.info("%s", describe(milliseconds, chosen))
    return tried[chosen]


def describe(milliseconds: float, simulations: int) -> str:
    """Says which plan was taken."""
    plan = f"num_simulations={simulations}" + ", which is the policy alone" * (not simulations)
    return f"The largest plan that fits in {milliseconds:g} ms has {plan}."


def _milliseconds(snapshot: EnvSnapshot) -> float:
    """The median of some moves. With limits, these are moves that must be replaced."""
    spec, policy = snapshot.spec, snapshot.policy
    if limits := policy.limits:
        policy = policy.within(limits._replace(low=np.full_like(limits.low, 1e20)))
    observation = tuple(np.zeros((1, *leaf.shape), leaf.dtype) for leaf in spec.leaves)
    seen = observation, np.ones((1, spec.num_actions), bool), policy.initial_memory(1)
    seconds = []
    for _ in range(1 + _CALLS):
        began = time.perf_counter()
        policy.step(*seen, seeding.greedy_seed(), explore=False)
        seconds.append(time.perf_counter() - began)
    return 1000 * statistics.median(seconds[1:])
