"""Checks a trained run of a small game against the exact solution.

`lines` walks every reply of the opponent in tic-tac-toe, from both seats, and counts the agent's
losses. `pettingzoo_lines` does the same for a run of PettingZoo's `tictactoe_v3`.
`signs` compares the value's sign with minimax in dots and boxes, on positions of the agent's own
games against random play.
"""

import argparse
import collections
from pathlib import Path

import numpy as np
import pyspiel

import muzero_tf
from muzero_tf.envs.opponents.minimax import Minimax


def lines(agent, game, act=None) -> None:
    act = act or agent.act

    def endings(state, seat: int) -> collections.Counter:
        if state.is_terminal():
            return collections.Counter([state.player_return(seat)])
        moves = [act(state)] if state.current_player() == seat else state.legal_actions()
        return sum((endings(state.child(move), seat) for move in moves), collections.Counter())

    for seat in (0, 1):
        count = endings(game.new_initial_state(), seat)
        print(f"seat {seat}: {count[1]} lines won, {count[0]} drawn, {count[-1]} lost")


def pettingzoo_lines(agent, game, with_simulator: bool) -> None:
    """The two libraries number the cells alike, up to a symmetry, so OpenSpiel can keep score."""
    from pettingzoo.classic import tictactoe_v3

    env, known = tictactoe_v3.env(), {}

    def act(state) -> int:
        if (board := str(state)) not in known:  # A move depends on the position alone.
            env.reset()
            for move in state.history():
                env.step(move)
            known[board] = agent.act(env.last()[0], simulator=env if with_simulator else None)
        return known[board]

    lines(agent, game, act)


def signs(agent, game, games: int = 300) -> None:
    solver, rng = Minimax(), np.random.default_rng(0)
    agrees = collections.defaultdict(list)
    for index in range(games):
        state = game.new_initial_state()
        while not state.is_terminal():
            mover, moves = state.current_player(), state.legal_actions()
            if truth := max(solver.action_values(state).values()):
                extra_turn = any(state.child(move).current_player() == mover for move in moves)
                agrees[extra_turn].append(np.sign(agent.value(state)) == np.sign(truth))
            state.apply_action(agent.act(state) if mover == index % 2 else rng.choice(moves))
    for extra_turn, label in [(True, "an extra turn on offer"), (False, "none on offer")]:
        print(f"{label}: {np.mean(agrees[extra_turn]):.1%} of {len(agrees[extra_turn])} positions")


if __name__ == "__main__":
    checks = {
        "lines": (lines, "tic_tac_toe"),
        "pettingzoo_lines": (pettingzoo_lines, "tic_tac_toe"),
        "signs": (signs, "dots_and_boxes"),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=checks)
    parser.add_argument("run_dirs", nargs="+")
    arguments = parser.parse_args()
    (check, name), options = checks[arguments.check], {}
    for run_dir in arguments.run_dirs:
        print(run_dir)
        if check is pettingzoo_lines:
            flags = (Path(run_dir) / "config.flags").read_text().split()
            options["with_simulator"] = "--model=simulator" in flags
        check(muzero_tf.load(run_dir), pyspiel.load_game(name), **options)
