"""An OpenSpiel game's states as a simulator. It steps them with no Gymnasium in between."""

import bisect
import contextlib
import itertools
import random
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from muzero_tf.envs.adapters import openspiel
from muzero_tf.envs.environment import Environment, TimeStep
from muzero_tf.envs.simulators.interface import Stepped
from muzero_tf.envs.spec import EnvSpec

_GOLDEN_RATIO = (5**0.5 - 1) / 2


class OpenSpielStates:
    """Chance moves are drawn from `chance_outcomes`. A step without one is known to be certain."""

    def __init__(self, spec: EnvSpec) -> None:
        game, self._spec = openspiel.load_game(spec.game), spec
        openspiel.require_fair_states(game)
        kind = game.get_type()
        at_end = kind.reward_model == kind.RewardModel.TERMINAL
        self.only_wins_pay = spec.multiplayer and at_end and game.max_utility() == 1
        from open_spiel.python.observation import make_observation

        self._observer = make_observation(game)  # It writes into one array, and makes no list.

    @contextlib.contextmanager
    def planning(self, environments: Sequence[Environment]) -> Iterator[list[Any]]:
        yield [each.env.unwrapped.state.clone() for each in environments]  # type: ignore[attr-defined]

    def step(
        self, states: Sequence[Any], actions: np.ndarray, seeds: np.ndarray, draws: np.ndarray
    ) -> Stepped:
        spec, count = self._spec, len(states)
        tensors = np.empty((count, len(self._observer.tensor)), np.float32)
        observe, tensor = self._observer.set_from, self._observer.tensor
        children, facts, moves, rows = [], list[Any](), [], []
        for row, (state, action) in enumerate(zip(states, actions.tolist(), strict=True)):
            mover, child = state.current_player(), state.child(action)
            if rolls := child.is_chance_node():
                _roll(child, int(seeds[row]), int(draws[row]))
            player = mover if (over := child.is_terminal()) else child.current_player()
            observe(child, player)
            tensors[row] = tensor
            moves += (legal := child.legal_actions())
            rows.append(len(legal))
            children.append(child)
            facts += mover, player, child.returns()[mover] - state.returns()[mover], over, rolls
        movers, players, rewards, ends, rolled = np.array(facts, np.float64).reshape(count, -1).T
        mask = np.zeros((count, spec.num_actions), bool)
        mask[np.repeat(np.arange(count), rows), moves] = True
        to_play, never = players.astype(np.int32), np.zeros(count, bool)
        observation = tensors.reshape(count, *spec.leaves[0].shape), to_play
        unused = [np.zeros((count, 0))] * 2
        time_steps = TimeStep(observation, mask, to_play, rewards, ends > 0, never, *unused)
        return Stepped(children, time_steps, movers, rolled == 0)

    go_on = step


def _roll(state: Any, seed: int, draw: int) -> None:
    """Makes the chance moves. Successive draws of the first spread evenly over its outcomes."""
    quantile, rng = (seed / 2**64 + draw * _GOLDEN_RATIO) % 1, None
    while True:
        outcomes, odds = zip(*state.chance_outcomes(), strict=True)
        totals = list(itertools.accumulate(odds))
        state.apply_action(outcomes[bisect.bisect_left(totals, quantile * totals[-1])])
        if not state.is_chance_node():
            return
        rng = rng or random.Random(seed + draw)
        quantile = rng.random()
