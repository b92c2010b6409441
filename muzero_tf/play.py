"""Plays a game against a run's agent, in the terminal.

python -m muzero_tf.play --run_dir=runs/tictactoe --seat=1
"""

import contextlib
from typing import Any

from muzero_tf.cli import catalogue, command_line
from muzero_tf.cli.terminal_game import TerminalGame
from muzero_tf.inference.config import PlayConfig
from muzero_tf.reporting import console


def main(flags: dict[str, Any]) -> None:
    """Plays one game."""
    with console.showing_logs(), contextlib.closing(TerminalGame(PlayConfig.parse(flags))) as game:
        game.play()


if __name__ == "__main__":
    command_line.run(main, __doc__, catalogue.PLAY)
