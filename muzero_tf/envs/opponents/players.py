"""The opponents that `--opponent` and `--eval_opponent` name."""

import collections
import re
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from muzero_tf import seeding
from muzero_tf.envs.adapters import openspiel
from muzero_tf.envs.environment import Environment
from muzero_tf.envs.opponents.minimax import Minimax
from muzero_tf.envs.opponents.positions import CopiedPosition, position_of, stand_in_game
from muzero_tf.envs.spec import EnvSpec

# Picks a move in each of the given environments.
Opponent = Callable[[Sequence[Environment], np.random.Generator], Sequence[int]]

BUILT_IN = "random, mcts:N or minimax"
_UCT_CONSTANT = 2.0
_MCTS_MEGABYTES = 1000
_REPETITIONS_FOR_A_DRAW = 100


def built_in(name: str) -> Opponent | None:
    """The opponent with this name, if there is one."""
    if name == "random":
        return _one_at_a_time(Environment.random_action)
    if name == "minimax":
        return _one_at_a_time(_minimax_player())
    if simulations := re.fullmatch(r"mcts:([1-9]\d*)", name):
        return _one_at_a_time(_mcts_player(int(simulations[1])))
    return None


_Player = Callable[[Environment, np.random.Generator], int]


def _one_at_a_time(player: _Player) -> Opponent:
    rule = _RepetitionRule()

    def choose(environments: Sequence[Environment], rng: np.random.Generator) -> list[int]:
        moves = [player(environment, rng) for environment in environments]
        for environment in environments:
            rule.end_if_repeating(environment)
        return moves

    return choose


class _RepetitionRule:
    """Ends a game that goes round in circles, which would else be searched to the step limit."""

    def __init__(self) -> None:
        # By game: its steps when last seen, and how often each position has come up unpaid.
        self._games = weakref.WeakKeyDictionary[Environment, tuple[int, collections.Counter]]()

    def end_if_repeating(self, game: Environment) -> None:
        if game.spec.game:  # OpenSpiel's rules see to that.
            return
        steps, visits = self._games.get(game, (0, collections.Counter()))
        if not game.paid_at <= steps < game.steps:  # It has paid since, or is another game.
            visits.clear()
        visits[position := hash(game.latest.key())] += 1
        self._games[game] = game.steps, visits
        if visits[position] >= _REPETITIONS_FOR_A_DRAW:
            game.cut_after_next_step()


def _minimax_player() -> _Player:
    solver = Minimax()

    def play(environment: Environment, rng: np.random.Generator) -> int:
        """Any of the best moves, so that games differ."""
        with position_of(environment, rng) as position:
            values = solver.action_values(position)
        best = max(values.values())
        return int(rng.choice([move for move, value in values.items() if value >= best - 1e-9]))

    return play


def _mcts_player(simulations: int) -> _Player:
    # By game, the steps in which it is not searched. The range shrinks as they are played.
    pauses = weakref.WeakKeyDictionary[Environment, range]()

    def play(environment: Environment, rng: np.random.Generator) -> int:
        """Where no line has an end, it moves at random until the game is twice as long."""
        steps = environment.steps
        if steps in (pause := pauses.pop(environment, range(0))):
            pauses[environment] = range(steps + 1, pause.stop)
            return environment.random_action(rng)
        with position_of(environment, rng) as position:
            seed = seeding.draw_seed(rng)
            if len(moves := position.legal_actions()) == 1 or simulations == 1:
                return int(rng.choice(moves))  # The bot's first simulation only evaluates the root.
            move = _bot(position, environment.spec, simulations, seed).step(position)
        if isinstance(position, CopiedPosition) and not position.search.has_result:
            pauses[environment] = range(steps + 1, 2 * steps)
        return move

    return play


def _bot(position: Any, spec: EnvSpec, simulations: int, seed: int) -> Any:
    """OpenSpiel's, with one random rollout a leaf, and with solved nodes backed up."""
    pyspiel = openspiel.import_pyspiel("The mcts opponent")
    if not isinstance(position, CopiedPosition):
        rollouts = pyspiel.RandomRolloutEvaluator(1, seed)
        limits = (simulations, _MCTS_MEGABYTES)
        return pyspiel.MCTSBot(
            position.get_game(), rollouts, _UCT_CONSTANT, *limits, True, seed, False
        )
    from open_spiel.python.algorithms import mcts

    random = np.random.RandomState(seed)
    game = stand_in_game(pyspiel, spec.largest_return or np.inf)
    rollouts = mcts.RandomRolloutEvaluator(1, random)
    return mcts.MCTSBot(game, _UCT_CONSTANT, simulations, rollouts, random_state=random)
