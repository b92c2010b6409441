"""The share of mistakes that a Connect Four agent makes on Pascal Pons's six test sets.

    pip install ".[benchmarks]"
    python -m benchmarks.connect_four FOLDER RUN --simulations=600

`FOLDER` holds `Test_L1_R1` and the like. A line has the columns played so far, from 1 to 7, and the
position's score for the player to move. A mistake turns a win into a draw or a loss, or a draw into
a loss. A perfect solver judges each move. The run may be of any agent that plays OpenSpiel's game.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import bitbully
import numpy as np
import pyspiel

import muzero_tf
from muzero_tf.search.simulator import waves

SETS = ("Test_L3_R1", "Test_L2_R1", "Test_L2_R2", "Test_L1_R1", "Test_L1_R2", "Test_L1_R3")


def read(path: Path) -> list[tuple[list[int], int]]:
    """Each position's columns, from 0, and its score."""
    pairs = [line.split() for line in path.read_text().splitlines() if line.strip()]
    return [([int(x) - 1 for x in columns], int(score)) for columns, score in pairs]


def state_after(columns: list[int]) -> pyspiel.State:
    state = pyspiel.load_game("connect_four").new_initial_state()
    for column in columns:
        state.apply_action(column)
    return state


def mistakes(act: Callable[[pyspiel.State], int], positions: list[tuple[list[int], int]]) -> float:
    """A lost position allows none, so the agent is not asked. It still counts as a position."""
    solver, count = bitbully.BitBully(), 0
    for columns, score in positions:
        if score >= 0:
            kept = solver.score_all_moves(bitbully.Board(columns))[int(act(state_after(columns)))]
            count += np.sign(kept) < np.sign(score)
    return count / len(positions)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("run_dir")
    parser.add_argument("--checkpoint", default="best")
    parser.add_argument("--simulations", type=int, help="by default, the run's own number")
    parser.add_argument("--positions", type=int, help="take only the first so many of each set")
    parser.add_argument("--without_waves_too", action="store_true", help="then search one by one")
    args = parser.parse_args()
    agent = muzero_tf.load(args.run_dir, args.checkpoint, num_simulations=args.simulations)
    seconds = []

    def timed(state: pyspiel.State) -> int:
        began = time.process_time()
        action = agent.act(state)
        seconds.append(time.process_time() - began)
        return action

    for widest in [waves.WIDEST] + [1] * args.without_waves_too:
        waves.WIDEST, shares = widest, []
        seconds.clear()
        for name in SETS:
            shares.append(mistakes(timed, read(args.folder / name)[: args.positions]))
            print(f"{name}: {shares[-1]:.1%}", flush=True)
        move = statistics.median(seconds) * 1000
        print(f"Mean: {statistics.mean(shares):.2%}, with a median of {move:.0f} ms a move")
