"""A game in the terminal, between a person and a saved agent."""

import contextlib
import io
import sys
from typing import Any

import numpy as np

from muzero_tf import seeding
from muzero_tf.envs.adapters import openspiel
from muzero_tf.envs.environment import Environment
from muzero_tf.envs.vector import batch
from muzero_tf.errors import UserError
from muzero_tf.inference.config import PlayConfig
from muzero_tf.inference.snapshot import open_snapshot

_QUIT = ("q", "quit", "exit", "\x1a")  # The last is Ctrl-Z, which ends input on Windows.
_MOST_MOVES_SHOWN = 12


class TerminalGame:
    """Draws the board, asks for the person's moves, and shows what the agent's search found.

    In a game that a search cannot play, the person is shown only what their seat may see.
    """

    def __init__(self, config: PlayConfig) -> None:
        if isinstance(sys.stdin, io.TextIOWrapper) and not sys.stdin.isatty():
            sys.stdin.reconfigure(encoding="utf-8-sig", errors="replace")  # As PowerShell pipes it.
        self._seat = config.seat
        self._rng = seeding.stream(config.seed, "play")
        snapshot = open_snapshot(config)
        self._policy = snapshot.policy
        source, self._spec = snapshot.find_environment(config)
        if not self._spec.multiplayer:
            raise UserError(f"`play` needs a game for several, and {source.name} is not one.")
        if self._seat >= self._spec.players:
            raise UserError(f"--seat must be below {self._spec.players}, the number of players.")
        if self._spec.action_vector:
            raise UserError("`play` needs Discrete actions.")
        self._environment = Environment(source, self._spec)
        self._game: Any = self._environment.env.unwrapped
        modes = () if self._spec.unsearchable else self._game.metadata.get("render_modes", ())
        if "ansi" in modes:
            self._game.render_mode = "ansi"
        elif "human" in modes and self._game.render_mode is None:
            self._game.render_mode = "human"

    def play(self) -> None:
        """Plays one game, or until the person quits."""
        print(f"You are player {self._seat}. Type a move's number or name, or q to quit.")
        state, points = self._environment.reset(seeding.draw_seed(self._rng)), 0.0
        is_open = not self._spec.unsearchable
        while not (state.terminated or state.truncated):
            if (yours := state.to_play == self._seat) or is_open:
                self._draw()
            action = self._ask() if yours else self._search()
            if action is None:
                return
            state = self._environment.step(action)
            points += state.player_rewards[self._seat]
        if is_open or self._spec.game:  # Otherwise the last observation may be another's.
            self._draw()
        outcome = "You win." if points > 0 else "The agent wins." if points < 0 else "A draw."
        print(outcome if is_open else f"The game is over, and your return is {points:g}.")

    def close(self) -> None:
        """Closes the environment."""
        self._environment.close()

    def _draw(self) -> None:
        """Shows the text that `render` returns or prints, or else the observation."""
        picture, printed = None, io.StringIO()
        if not self._spec.unsearchable:
            with contextlib.suppress(NotImplementedError), contextlib.redirect_stdout(printed):
                picture = self._game.render()
        elif self._spec.game:
            picture = openspiel.view_as_text(self._game.state, self._seat)
            picture = picture or str(openspiel.view(self._game.state, self._seat)[0])
        text = picture if isinstance(picture, str) else printed.getvalue()
        text = text or "\n".join(map(str, self._environment.latest.observation))
        print("\n" + text.rstrip("\n"))

    def _moves(self) -> dict[int, tuple[str, ...]]:
        """By index, each legal move's number and, in OpenSpiel, its name."""
        moves: dict[int, tuple[str, ...]] = {}
        for action in np.flatnonzero(self._environment.latest.legal_actions).tolist():
            moves[action] = (str(action + self._spec.action_start),)
            if self._spec.game:
                name = self._game.state.action_to_string(action)
                moves[action] += (name,) if name not in moves[action] else ()
        return moves

    def _ask(self) -> int | None:
        moves = self._moves()
        print("Moves:", ", ".join("=".join(labels) for labels in moves.values()))
        # Numbers come last, so that one wins over a name that happens to be a number.
        typed_as = {_plain(labels[i]): move for i in (-1, 0) for move, labels in moves.items()}
        while True:
            try:
                typed = input("Your move: ")
            except EOFError:
                print()
                return None
            if _plain(typed) in typed_as:
                return typed_as[_plain(typed)]
            if _plain(typed) in _QUIT:
                return None
            print(f"{typed!r} is not one of the legal moves. Try again.")

    def _search(self) -> int:
        state, moves = batch.stack([self._environment.latest]), self._moves()
        seed = seeding.draw_stateless_seed(self._rng)
        seen = state.observation, state.legal_actions, self._policy.initial_memory(1)
        player = self._policy.with_simulators([self._environment], self._policy.mixes)
        decision = player.step(*seen, seed, explore=False)
        action = int(decision.action[0])
        if decision.analysis is not None:
            visits = np.asarray(decision.analysis.visit_counts)[0]
            values = np.asarray(decision.analysis.q_values)[0]
            ranked = sorted(moves, key=lambda move: (move != action, -visits[move], -values[move]))
            print(f"{'Move':<20}{'Visits':>7}  Value to the agent")
            for move in ranked[:_MOST_MOVES_SHOWN]:
                value = f"{values[move]:+.2f}" if visits[move] else "    -"
                print(f"{'='.join(moves[move]):<20}{visits[move]:>7}  {value}")
        if not self._spec.unsearchable:  # Otherwise a move may be a secret.
            print("The agent plays", "=".join(moves[action]))
        return action


def _plain(text: str) -> str:
    return "".join(text.lower().split())
