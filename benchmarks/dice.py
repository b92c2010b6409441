"""Trains on games of dice with no preset, and scores each agent against the exact best reply.

    python -m benchmarks.dice Fifteen ExactRace Duel

The agent is asked for its move in every position, through `load().act`, and takes each seat in
turn. So perfect play wins half. Arguments that are not listed here go to `muzero_tf.train`.
"""

import argparse
import statistics
from collections.abc import Mapping
from pathlib import Path

import numpy as np

import muzero_tf
from benchmarks import dice_games, processes


def every_position(game: type[dice_games.DiceGame]) -> list[tuple[int, ...]]:
    found, queue = set(game.starts), list(game.starts)
    for position in queue:
        new = {x.position for counts in game.options(position).values() for x in counts}
        queue += sorted(new - found - {None})
        found |= new
    return queue


def against_best_reply(game: type[dice_games.DiceGame], moves: Mapping[tuple, int]) -> float:
    """The chance that an agent with these moves wins, by value iteration."""
    index = {position: i for i, position in enumerate(moves)}
    rows = [
        (index[position] * game.moves + move, index.get(x.position, 0), n / counts.total(), *x[1:])
        for position in moves
        for move, counts in game.options(position).items()
        for x, n in counts.items()
    ]
    edge, child, odds, passes, reward = map(np.array, zip(*rows, strict=True))

    def q(if_same: np.ndarray, if_passed: np.ndarray) -> np.ndarray:
        later = np.where(reward != 0, reward, np.where(passes, -if_passed[child], if_same[child]))
        total = np.bincount(edge, odds * later, len(moves) * game.moves)
        return np.where(np.isin(np.arange(len(total)), edge), total, -np.inf).reshape(
            len(moves), -1
        )

    # Each is the value to the player about to move: the agent, or its opponent.
    agent = reply = np.zeros(len(moves))
    for _ in range(1000):
        chosen = q(agent, reply)[np.arange(len(moves)), list(moves.values())]
        agent, reply = chosen, q(reply, agent).max(axis=1)
    first = [index[position] for position in game.starts]
    return 0.5 + float(np.mean(agent[first] - reply[first])) / 4


def score(game: type[dice_games.DiceGame], run_dir: Path, **options) -> float:
    agent, env = muzero_tf.load(run_dir, **options), game()
    moves = {x: int(agent.act(*env.shown(x))) for x in every_position(game)}
    return against_best_reply(game, moves)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("games", nargs="+")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--output", type=Path, default=Path("runs/dice"))
    arguments, others = parser.parse_known_args()
    flags = {"max_env_steps": 200_000} | dict(x[2:].split("=", 1) for x in others)
    for name in arguments.games:
        shares, seconds = [], []
        for seed in arguments.seeds:
            run_dir = arguments.output / f"{name}_{seed}"
            processes.train(run_dir, env=f"benchmarks.dice_games:{name}", seed=seed, **flags)
            shares.append(score(getattr(dice_games, name), run_dir))
            seconds.append(processes.summary(run_dir)["wall_seconds"])
        wins = ", ".join(f"{x:.1%}" for x in shares)
        print(f"{name}: wins {wins}, after {statistics.mean(seconds):.0f} s a run", flush=True)


if __name__ == "__main__":
    main()
