"""Makes an `Environment` of the `simulator` that a user passes to `act` or `plan`."""

import collections
import contextlib
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

from muzero_tf.envs import random_play
from muzero_tf.envs.adapters import openspiel
from muzero_tf.envs.adapters.pettingzoo import AecAdapter
from muzero_tf.envs.environment import Environment, TimeStep, adapted
from muzero_tf.envs.simulators import copies
from muzero_tf.envs.simulators.layers import core_of
from muzero_tf.envs.source import EnvSource
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.errors import UserError

_STEPS_WATCHED = 400
_ELSEWHERE = "The simulator is in another position than the observation."


class Borrower:
    """Checks each class of simulator once, on copies. It never steps or resets the user's own."""

    def __init__(self, spec: EnvSpec, action_repeat: int = 1) -> None:
        self._spec, self._action_repeat = spec, action_repeat
        self._turn_readers: dict[type, Callable[[Environment], int]] = {}

    def borrow(self, simulator: Any, observation: tuple, legal: np.ndarray) -> Environment:
        """The simulator must be in the state that gave this encoded observation and mask."""
        environment = self._wrap(simulator)
        environment.latest = TimeStep(observation, legal, 0, 0.0, False, False)
        if self._spec.game:
            state = environment.env.unwrapped.state  # type: ignore[attr-defined]
            player = openspiel.player_to_move(state, self._spec.game)
            if not np.array_equal(openspiel.view(state, player)[0], observation[0]):
                raise UserError(_ELSEWHERE)
            return environment
        game = environment.env if isinstance(environment.env, AecAdapter) else None
        if game and (shown := game.awaited_observation()) is None:
            raise UserError("The simulator's game is over, or has not begun. Call its reset().")
        if (kind := type(core_of(environment.env))) not in self._turn_readers:
            self._turn_readers[kind] = self._examine(environment)
        if game and not all(map(np.array_equal, self._spec.encode(shown, 0), observation)):
            raise UserError(_ELSEWHERE)
        environment.latest = environment.latest._replace(
            to_play=self._turn_readers[kind](environment)
        )
        return environment

    def _wrap(self, simulator: Any) -> Environment:
        if self._spec.game and hasattr(simulator, "get_game"):
            simulator = _StateHolder(simulator)
        env = adapted(simulator)
        if not isinstance(env, gymnasium.Env) or (
            self._spec.game and not hasattr(env.unwrapped, "state")
        ):
            raise UserError(
                f"simulator must be the environment that gave the observation, not {simulator!r}."
            )
        source = EnvSource("The simulator", lambda: env, action_repeat=self._action_repeat)
        return Environment(source, self._spec)

    def _examine(self, environment: Environment) -> Callable[[Environment], int]:
        with copies.Copies().planning([environment]) as (first,):
            twin = Environment(EnvSource(environment.name, lambda: first.environment.env))
            own = twin.spec
            if (own.leaves, own.num_actions) != (self._spec.leaves, self._spec.num_actions):
                raise UserError(
                    "The simulator does not have the spaces that the agent was trained on.\n"
                    f"  The agent: {self._spec}\n  The simulator: {own}"
                )
            return _turn_reader(twin) if self._spec.multiplayer else lambda _: 0


class _StateHolder(gymnasium.Env):
    def __init__(self, state: Any) -> None:
        self.state = state


def _turn_reader(twin: Environment) -> Callable[[Environment], int]:
    """Finds how to tell whose turn it is, which Gymnasium reports only in a past step's `info`.

    Random play shows an attribute that says so, or else that the players alternate.
    """
    seen: dict[str, set[tuple[Any, int]]] = collections.defaultdict(set)

    def look_and_step(action: Any) -> TimeStep:
        core = twin.env.unwrapped
        for name in {"to_play", *vars(core)}:
            if isinstance(value := getattr(core, name, None), int | str | np.integer):
                seen[name].add((value, twin.latest.to_play))
        return twin.step(action)

    played = list(random_play.play(twin, _STEPS_WATCHED, step=look_and_step))
    for name, pairs in sorted(seen.items(), key=lambda item: (item[0] != "to_play", item[0])):
        if len(pairs) == len(players := dict(pairs)) == len(set(players.values())) == 2:
            return lambda environment: players[getattr(environment.env.unwrapped, name)]
    if any(x.after.to_play == x.before.to_play and not x.after.done for x in played):
        raise UserError(
            "The simulator does not show whose turn it is. Give it an attribute to_play, with the "
            'value that it reports as info["to_play"].'
        )
    return _before_next_player


def _before_next_player(environment: Environment) -> int:
    """In a game whose players alternate. If every move ends it, the seat makes no difference."""
    with (simulator := copies.Copies()).planning([environment]) as (first,):
        for action in np.flatnonzero(environment.latest.legal_actions):
            with contextlib.suppress(UserError):
                if not (state := simulator.child(first, action, 0).environment.latest).terminated:
                    return 1 - state.to_play
    return 0
