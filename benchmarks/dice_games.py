"""Small races with dice for two, each as a table of outcomes and as an environment.

A position is a tuple of whole numbers, seen by the player about to move. `Hog`, `Chase`,
`TwoDicePig` and `DiceNim` were in view while the recipe for games was chosen. The others were not.
"""

import functools
import itertools
from collections import Counter
from typing import NamedTuple

import gymnasium
import numpy as np

DIE = range(1, 7)


class Outcome(NamedTuple):
    """`position` is None once the game is over, and `reward` is then the mover's."""

    position: tuple[int, ...] | None
    passes_turn: bool = True
    reward: float = 0.0


WIN, LOSS = Outcome(None, reward=1.0), Outcome(None, reward=-1.0)


class DiceGame(gymnasium.Env):
    """A subclass lists a move's equally likely outcomes. An illegal move has none."""

    metadata = {"render_modes": [], "fully_observed": True}  # noqa: RUF012
    starts: tuple[tuple[int, ...], ...]
    highest: tuple[int, ...]
    moves: int
    categorical = False

    def __init__(self):
        self.action_space = gymnasium.spaces.Discrete(self.moves)
        self.observation_space = gymnasium.spaces.Box(0, np.float32(self.highest))
        if self.categorical:
            self.observation_space = gymnasium.spaces.MultiDiscrete(np.add(self.highest, 1))

    @classmethod
    def outcomes(cls, position, move):
        raise NotImplementedError

    @classmethod
    @functools.cache
    def options(cls, position):
        """By legal move, how often each outcome comes."""
        found = {move: Counter(cls.outcomes(position, move)) for move in range(cls.moves)}
        return {move: counts for move, counts in found.items() if counts}

    def shown(self, position):
        """The observation and the mask."""
        mask = np.array([move in self.options(position) for move in range(self.moves)])
        return np.array(position, self.observation_space.dtype), mask

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position, self.player = self.starts[self.np_random.integers(len(self.starts))], 0
        observation, mask = self.shown(self.position)
        return observation, {"to_play": 0, "action_mask": mask}

    def step(self, action):
        counts = self.options(self.position)[int(action)]
        place = np.searchsorted(
            np.cumsum(list(counts.values())), self.np_random.integers(counts.total()), "right"
        )
        following, passes_turn, reward = list(counts)[place]
        self.position, self.player = following or self.position, self.player ^ passes_turn
        observation, mask = self.shown(self.position)
        info = {"to_play": self.player, "action_mask": mask}
        return observation, reward, following is None, False, info


class Hog(DiceGame):
    """Throw one to five dice at once. Any 1 scores a single point. The first to 30 wins."""

    starts, highest, moves = ((0, 0),), (29, 29), 5

    @classmethod
    def outcomes(cls, position, move):
        own, other = position
        for dice in itertools.product(DIE, repeat=move + 1):
            total = own + (1 if 1 in dice else sum(dice))
            yield WIN if total >= 30 else Outcome((other, total))


class Chase(DiceGame):
    """Move one of two pieces by the die that is shown. A piece that is hit starts again."""

    starts, highest, moves = tuple((0, 0, 0, 0, x) for x in (1, 2, 3)), (7, 7, 7, 7, 3), 2
    categorical = True

    @classmethod
    def outcomes(cls, position, move):
        own, other, die = list(position[:2]), position[2:4], position[4]
        if own[move] == 7:
            return
        own[move] = min(own[move] + die, 7)
        other = sorted(0 if x == own[move] < 7 else x for x in other)
        for roll in (1, 2, 3):
            yield WIN if min(own) == 7 else Outcome((*other, *sorted(own), roll))


class TwoDicePig(DiceGame):
    """Pig to 30 with two dice. One 1 loses the turn's total, and two lose the score as well."""

    starts, highest, moves = ((0, 0, 0),), (29, 29, 29), 2

    @classmethod
    def outcomes(cls, position, move):
        own, other, turn = position
        if move:
            yield from [Outcome((other, own + turn, 0))] * bool(turn)
            return
        for dice in itertools.product(DIE, DIE):
            if 1 in dice:
                yield Outcome((other, own * (dice != (1, 1)), 0))
            else:
                total = turn + sum(dice)
                yield WIN if own + total >= 30 else Outcome((own, other, total), False)


class DiceNim(DiceGame):
    """Take from one of two heaps, at most as many stones as a four-sided die shows."""

    starts, highest, moves = tuple((7, 9, x) for x in range(1, 5)), (7, 9, 4), 8
    categorical = True

    @classmethod
    def outcomes(cls, position, move):
        (heap, extra), heaps = divmod(move, 4), list(position[:2])
        if extra < min(position[2], heaps[heap]):
            heaps[heap] -= 1 + extra
            yield from (Outcome((*heaps, x)) if any(heaps) else WIN for x in range(1, 5))


class Fifteen(DiceGame):
    """Roll towards 15 or stand. Passing it loses a round. The second player must beat the first.

    Whoever loses a round starts the next, and two rounds win the match.
    """

    starts, highest, moves = ((0, 0, 0, 0),), (15, 15, 1, 1), 2

    @classmethod
    def outcomes(cls, position, move):
        total, to_beat, own, other = position
        lost = LOSS if other else Outcome((0, 0, own, 1), False)
        if not move:
            for die in DIE:
                yield lost if total + die > 15 else Outcome((total + die, *position[1:]), False)
        elif total and not to_beat:
            yield Outcome((0, total, other, own))
        elif total:
            yield lost if total <= to_beat else WIN if own else Outcome((0, 0, other, 1))


class ExactRace(DiceGame):
    """Throw a die of 2, 4, 6 or 10 sides, to land on 20 exactly. Too much bounces back."""

    starts, highest, moves = ((0, 0),), (19, 19), 4

    @classmethod
    def outcomes(cls, position, move):
        own, other = position
        for die in range(1, (2, 4, 6, 10)[move] + 1):
            place = 20 - abs(20 - own - die)
            yield WIN if place == 20 else Outcome((other, place))


class Duel(DiceGame):
    """Strike with one die, or with two that miss if either shows 1 or 2, or drink a potion."""

    starts, highest, moves = ((15, 15, 1, 1),), (15, 15, 1, 1), 3

    @classmethod
    def outcomes(cls, position, move):
        own, other, potion, other_potion = position
        if move == 2:
            yield from [
                Outcome((other, min(own + x + 2, 15), other_potion, 0)) for x in DIE
            ] * potion
            return
        for dice in itertools.product(DIE, repeat=move + 1):
            left = other - sum(dice) * (not move or min(dice) > 2)
            yield WIN if left <= 0 else Outcome((left, own, other_potion, potion))
