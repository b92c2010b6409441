"""How far a saved agent's forecasts and its novelty can be trusted, on fresh episodes.

    python -m benchmarks.forecasts RUN... --changed='{"g": 20}'

The agent plays, with a tenth of its moves random. From 200 of its states, `predict` is given the
eight actions that followed. Coverage is the share of readings within the 90% interval, over the
entries that are not whole numbers. With `--changed`, the environment is also made with those
arguments, and the area under the curve says how well `novelty` tells its states from the others.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from gymnasium import spaces

import muzero_tf
from muzero_tf.storage.run_directory import RunDirectory

STEPS, STARTS, AHEAD = 1500, 200, 8
LONGEST = 200


def play(agent, env) -> list[tuple[list, list]]:
    """Each episode's observations and actions."""
    rng, episodes = np.random.default_rng(0), []
    env.action_space.seed(0)
    while sum(len(actions) for _, actions in episodes) < STEPS:
        seen, actions, over = [env.reset(seed=5000 + len(episodes))[0]], [], False
        while not over and len(actions) < LONGEST:
            actions.append(env.action_space.sample() if rng.random() < 0.1 else agent.act(seen[-1]))
            observation, _, terminated, truncated, _ = env.step(actions[-1])
            seen += [observation] * (not terminated)
            over = terminated or truncated
        episodes.append((seen, actions))
    return episodes


def numbers(space, observation) -> np.ndarray:
    if isinstance(space, spaces.Dict):
        return np.concatenate([numbers(part, observation[key]) for key, part in space.items()])
    return np.ravel(observation) if isinstance(space, spaces.Box) else np.zeros(0)


def measure(run_dir: Path, changed: dict | None, shown: str | None) -> str:
    flags, agent = RunDirectory(run_dir).stored_flags(), muzero_tf.load(run_dir)
    kwargs = json.loads(flags["env_kwargs"] or "{}")
    env = muzero_tf.make_env(flags["env"], kwargs)
    episodes, space = play(agent, env), env.observation_space
    starts = [(seen, taken, t) for seen, taken in episodes for t in range(len(seen) - AHEAD)]
    real, low, high, errors = [], [], [], []
    for i in np.random.default_rng(0).permutation(len(starts))[:STARTS]:
        seen, taken, t = starts[i]
        future = agent.predict(seen[t], taken[t : t + AHEAD])
        for rows, steps in ((real, seen[t + 1 :][:AHEAD]), (low, future.low), (high, future.high)):
            rows.append([numbers(space, x) for x in steps])
        if shown:
            errors.append(np.abs(future.mean[3][shown] - seen[t + 4][shown]))
    real, low, high = map(np.array, (real, low, high))
    inside = ((low <= real) & (real <= high))[..., (real != real.round()).any(axis=(0, 1))]
    cells = [run_dir.name, *(f"{inside[:, step].mean():.1%}" for step in (0, AHEAD - 1))]
    cells.append(f"{np.mean(errors):.2f}" if shown else "")
    if changed:
        others = play(agent, muzero_tf.make_env(flags["env"], kwargs | changed))
        usual, strange = (
            np.array([agent.novelty(x) for seen, _ in each for x in seen[::4]])
            for each in (episodes, others)
        )
        cells.append(f"{np.mean(np.sign(strange[:, None] - usual) + 1) / 2:.3f}")
    return f"| {' | '.join(cells + [''] * (not changed))} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run_dirs", nargs="+", type=Path)
    parser.add_argument("--changed", type=json.loads)
    parser.add_argument("--error_of", help="a key, whose mean error four steps ahead is shown")
    args = parser.parse_args()
    for run_dir in args.run_dirs:
        print(measure(run_dir, args.changed, args.error_of), flush=True)
