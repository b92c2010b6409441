"""What `evaluate` says of the states that its episodes went through."""

import numpy as np

from muzero_tf.envs import entries
from muzero_tf.envs.spaces import Observation
from muzero_tf.inference.acting.experience import Experience
from muzero_tf.inference.acting.novelty import STRANGE, Novelty
from muzero_tf.inference.snapshot import EnvSnapshot

_MOST_KEPT = 4000  # States, of which every second one is dropped when there are more.


class StatesMet:
    """Counts the steps that end in breach of the limits, and keeps an even sample of the states."""

    def __init__(self, snapshot: EnvSnapshot) -> None:
        self._snapshot, self._limits = snapshot, snapshot.policy.limits
        self._steps = self._breaches = 0
        self._kept: list[Observation] = []
        self._share, self._rng = 1.0, np.random.default_rng(0)

    def watch(self, observation: Observation) -> None:
        """Takes `[N, ...]` leaves."""
        self._steps += (count := len(observation[0]))
        if self._limits:
            rows = entries.flat(self._snapshot.spec.leaves, observation)
            self._breaches += int(self._limits.breached(rows).sum())
        if self._snapshot.has_forecasts:
            for row in np.flatnonzero(self._rng.random(count) < self._share):
                self._kept.append(tuple(x[row] for x in observation))
            if len(self._kept) > _MOST_KEPT:
                halved = self._rng.permutation(len(self._kept))[::2]
                self._kept, self._share = [self._kept[i] for i in halved], self._share / 2

    def shares(self) -> dict[str, float]:
        """Those that apply to the agent."""
        shares = {"breach_share": self._breaches / self._steps} if self._limits else {}
        if self._kept and (replay := Experience(self._snapshot).replay):
            states = tuple(map(np.array, zip(*self._kept, strict=True)))
            novelty = Novelty(self._snapshot.spec, replay).of(states)
            shares["strange_share"] = float(np.mean(novelty > STRANGE))
        return shares
