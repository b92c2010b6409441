"""The opponents that `--opponent` and `--eval_opponent` name."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from muzero_tf import seeding
from muzero_tf.envs.adapters import openspiel
from muzero_tf.envs.environment import Environment
from muzero_tf.envs.opponents.minimax import Minimax
from muzero_tf.envs.opponents.positions import CopiedPosition, position_of, stand_in_game

# Picks a move in each of the given environments.
Opponent = Callable[[Sequence[Environment], np.random.Generator], Sequence[int]]

BUILT_IN = "random, mcts:N or minimax"
_UCT_CONSTANT = 2.0
_MCTS_MEGABYTES = 1000


def built_in(name: str) -> Opponent | None:
    """The opponent with this name, if there is one."""
    if name == "random":
        return _one_at_a_time(_random_move)
    if name == "minimax":
        return _one_at_a_time(_minimax_player())
    if simulations := re.fullmatch(r"mcts:([1-9]\d*)", name):
        return _one_at_a_time(_mcts_player(int(simulations[1])))
    return None


_Player = Callable[[Environment, np.random.Generator], int]


def _one_at_a_time(player: _Player) -> Opponent:
    return lambda environments, rng: [player(environment, rng) for environment in environments]


def _random_move(environment: Environment, rng: np.random.Generator) -> int:
    return environment.random_action(rng)


def _minimax_player() -> _Player:
    solver = Minimax()

    def play(environment: Environment, rng: np.random.Generator) -> int:
        """Any of the best moves, so that games differ."""
        values = solver.action_values(position_of(environment, rng))
        best = max(values.values())
        return int(rng.choice([move for move, value in values.items() if value >= best - 1e-9]))

    return play


def _mcts_player(simulations: int) -> _Player:
    def play(environment: Environment, rng: np.random.Generator) -> int:
        """OpenSpiel's bot, with one random rollout a leaf, and with solved nodes backed up."""
        position, seed = position_of(environment, rng), seeding.draw_seed(rng)
        if len(moves := position.legal_actions()) == 1 or simulations == 1:
            return int(rng.choice(moves))  # The bot's first simulation only evaluates the root.
        pyspiel = openspiel.import_pyspiel("The mcts opponent")
        if not isinstance(position, CopiedPosition):
            rollouts = pyspiel.RandomRolloutEvaluator(1, seed)
            limits = (simulations, _MCTS_MEGABYTES)
            bot = pyspiel.MCTSBot(
                position.get_game(), rollouts, _UCT_CONSTANT, *limits, True, seed, False
            )
            return bot.step(position)
        from open_spiel.python.algorithms import mcts

        random = np.random.RandomState(seed)
        game = stand_in_game(pyspiel, environment.spec.largest_return or np.inf)
        rollouts = mcts.RandomRolloutEvaluator(1, random)
        return mcts.MCTSBot(game, _UCT_CONSTANT, simulations, rollouts, random_state=random).step(
            position
        )

    return play
