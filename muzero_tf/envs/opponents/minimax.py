"""Exact values of small games. OpenSpiel's own minimax keeps no table of positions."""

from typing import Any

from muzero_tf.errors import UserError

MAX_POSITIONS = 200_000
_MAX_DEPTH = 150


class Minimax:
    """Values to player 0 of all that is still to be won. Chance moves are averaged."""

    def __init__(self) -> None:
        self._values: dict[tuple[str, int], float] = {}

    def action_values(self, position: Any) -> dict[int, float]:
        """The value of each legal move to the player who makes it."""
        sign = 1 - 2 * position.current_player()
        return {
            action: sign * self._after(position, action, 0) for action in position.legal_actions()
        }

    def _after(self, position: Any, action: int, depth: int) -> float:
        child = position.clone()
        child.apply_action(action)
        return child.returns()[0] - position.returns()[0] + self._value(child, depth + 1)

    def _value(self, position: Any, depth: int) -> float:
        if position.is_terminal():
            return 0.0
        if position.is_chance_node():
            return sum(p * self._after(position, a, depth) for a, p in position.chance_outcomes())
        key = (str(position), position.current_player())
        if key not in self._values:
            if len(self._values) >= MAX_POSITIONS or depth > _MAX_DEPTH:
                raise UserError(
                    f"This game is too large for minimax: it has over {MAX_POSITIONS:,} positions, "
                    f"or lines of over {_MAX_DEPTH} moves, as when positions repeat. Use mcts:N."
                )
            best = min if position.current_player() else max
            self._values[key] = best(
                [self._after(position, a, depth) for a in position.legal_actions()]
            )
        return self._values[key]
