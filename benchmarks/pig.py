"""Scores a run of Pig against the exact best reply to it, which value iteration finds.

    python -m muzero_tf.train --config=pig --run_dir=RUN
    python -m benchmarks.pig RUN

The agent is asked for its move in every position, through `load().act`. Perfect play wins half.
"""

import argparse
from typing import NamedTuple

import pyspiel

import muzero_tf

GOAL, SIDES = 20, 6
ROLL, STOP = 0, 1


class Position(NamedTuple):
    """`turn` is the total that the player to move would bank by stopping."""

    player: int
    scores: tuple[int, int]
    turn: int

    def outcomes(self, move: int) -> list["Position"]:
        """Equally likely. A roll of 1 comes first."""
        other = 1 - self.player
        if move == STOP:
            scores = tuple(x + self.turn * (i == self.player) for i, x in enumerate(self.scores))
            return [Position(other, scores, 0)]
        rolls = [self._replace(turn=self.turn + die) for die in range(2, SIDES + 1)]
        return [Position(other, self.scores, 0), *rolls]


def every_position() -> dict[Position, pyspiel.State]:
    """Each position of an unfinished game, with an OpenSpiel state that is in it."""
    game = pyspiel.load_game(f"pig(winscore={GOAL},diceoutcomes={SIDES})")
    found, queue = {}, [(Position(0, (0, 0), 0), game.new_initial_state())]
    for position, state in queue:
        if position not in found and not state.is_terminal():
            found[position] = state
            for move in state.legal_actions():
                child = state.child(move)
                children = map(child.child, range(SIDES)) if move == ROLL else [child]
                queue += zip(position.outcomes(move), children, strict=True)
    return found


def chance_to_win(moves: dict[Position, list[int]], seat: int) -> float:
    """That of `seat`, if it takes the best of its `moves` and its opponent the worst for it.

    Values rise from 0, so a game that both sides could stall for ever counts as lost.
    """
    values = dict.fromkeys(moves, 0.0)
    options = {x: [x.outcomes(move) for move in moves[x]] for x in moves}
    order, change = sorted(moves, key=lambda x: (-sum(x.scores), -x.turn)), 1.0
    while change > 1e-9:
        change = 0.0
        for position in order:
            worths = [
                sum(values.get(x, x.scores[seat] >= GOAL) for x in outcomes) / len(outcomes)
                for outcomes in options[position]
            ]
            value = max(worths) if position.player == seat else min(worths)
            change, values[position] = max(change, abs(value - values[position])), value
    return values[Position(0, (0, 0), 0)]


def against_best_reply(act, states: dict[Position, pyspiel.State]) -> list[float]:
    """The chance that `act(state)` wins, from each seat."""
    own = {x: [act(state)] for x, state in states.items()}
    return [
        chance_to_win(
            {
                x: own[x] if x.player == seat else state.legal_actions()
                for x, state in states.items()
            },
            seat,
        )
        for seat in (0, 1)
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run_dirs", nargs="+")
    positions = every_position()
    for run_dir in parser.parse_args().run_dirs:
        first, second = against_best_reply(muzero_tf.load(run_dir).act, positions)
        print(f"{run_dir}: {(first + second) / 2:.2%} ({first:.2%} first, {second:.2%} second)")
