"""Sets estimates from logs against the truth, for families of rules from good to bad.

The logs are 300 episodes of a middling rule, with three tenths of its moves random, and a fifth of
them is held out, as in a run. The truth is the mean of 400 fresh episodes. A rule stands in for an
agent here, since it can be made as bad as one likes.
"""

import argparse
import functools
from types import SimpleNamespace

import gymnasium
import numpy as np

from examples.inventory import Inventory
from examples.reactor import Reactor
from muzero_tf import tensorflow_setup
from muzero_tf.envs import entries
from muzero_tf.envs.logs.episodes import Dataset, listed
from muzero_tf.envs.spec import EnvSpec


def thermostat(aim, seen):
    return np.float32(np.clip(aim - 20 + 3 * (aim - seen["temperature"]), 0, 100))


def reorder(point, seen):
    position = seen["stock"][0] + seen["on_order"].sum()
    return int(min(140 - position, 100)) * int(position <= point)


def balance(lean, seen):
    """A lean makes the cart drift off the track."""
    return int(seen[2] + 0.3 * seen[3] + 0.02 * seen[1] > lean)


def swing(gain, seen):
    angle, speed = np.arctan2(seen[1], seen[0]), seen[2]
    pump = gain * speed * (15 - 15 * seen[0] - speed**2 / 2)
    return np.float32([np.clip(-10 * angle - 2 * speed if seen[0] > 0.85 else pump, -2, 2)])


TASKS = {  # The environment, the rule, the logs' setting, and those of the rules that are judged.
    "Reactor": (Reactor, thermostat, 70, (55, 62, 66, 70, 75, 80, 90)),
    "Inventory": (Inventory, reorder, 40, (10, 20, 30, 40, 50, 60, 80)),
    "CartPole": (
        functools.partial(gymnasium.make, "CartPole-v1", max_episode_steps=100),
        *(balance, 0.05, (0, 0.2, 0.205, 0.21, 0.22, 0.24, 0.4)),
    ),
    "Pendulum": (
        functools.partial(gymnasium.make, "Pendulum-v1", max_episode_steps=100),
        *(swing, 0.03, (-0.01, 0, 0.005, 0.01, 0.02, 0.04, 0.2)),
    ),
}


def play(env, rule, seeds, random_share=0.0):
    for seed in seeds:
        rng, (seen, info), over = np.random.default_rng([seed, 1]), env.reset(seed=seed), False
        env.action_space.seed(seed)
        rows, observations, infos = [], [seen], [info]
        while not over:
            action = rule(seen)
            if rng.random() < random_share:
                mask = [np.int8(info["action_mask"])] if "action_mask" in info else []
                action = env.action_space.sample(*mask)
            seen, reward, terminated, truncated, info = env.step(action)
            rows.append((action, reward, terminated, truncated))
            observations.append(seen)
            infos.append(info)
            over = terminated or truncated
        columns = map(list, zip(*rows, strict=True))
        names = "actions", "rewards", "terminations", "truncations"
        yield dict(zip(names, columns, strict=True), observations=observations, infos=infos)


def as_policy(rule, spec):
    def step(observation, *_, **__):
        rows = entries.flat(spec.leaves, observation)
        chosen = [rule(entries.structured(spec.leaves, row)) for row in rows]
        return spec.encode_actions(np.array(chosen), len(rows)), ()

    return SimpleNamespace(step=step, initial_memory=lambda _: (), forget=lambda *_: ())


def judged(env, family, logged, settings, random_share=0.3):
    """Each rule's true return, and its estimate."""
    from muzero_tf.training.estimation import estimator, steps

    spec = EnvSpec.of(
        env.observation_space, env.action_space, "action_mask" in env.reset()[1], False
    )
    logs = play(env, functools.partial(family, logged), range(300), random_share)
    fitted = estimator.Estimator(steps.hold_out(Dataset(listed(logs)).encoded(spec), spec)[1], spec)
    for rule in (functools.partial(family, x) for x in settings):
        truth = np.mean([sum(x["rewards"]) for x in play(env, rule, range(1000, 1400))])
        yield truth, fitted.of(as_policy(rule, spec))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=list(TASKS))
    parser.add_argument("--verbose", action="store_true")
    arguments = parser.parse_args()
    tensorflow_setup.start()
    print("| Task | True returns | Told | Rank correlation | Held | Width | With no variation |")
    print("|---|---|---|---|---|---|---|")
    for name in arguments.tasks:
        make, family, logged, settings = TASKS[name]
        pairs = list(judged(make(), family, logged, settings))
        if arguments.verbose:
            print(*pairs, sep="\n")
        told = np.array(
            [(truth, x["estimate"], *x["interval"]) for truth, x in pairs if x["interval"]]
        )
        truth, estimate, low, high = told.reshape(-1, 4).T
        ranks = (x.argsort().argsort() for x in (truth, estimate))
        ((_, steady),) = judged(make(), family, logged, [logged], random_share=0)
        cells = [name, f"{min(x for x, _ in pairs):,.0f} to {max(x for x, _ in pairs):,.0f}"]
        cells += [f"{len(truth)} of {len(pairs)}", f"{np.corrcoef(*ranks)[0, 1]:.2f}"]
        cells += [f"{np.sum((low <= truth) & (truth <= high))}", f"{np.median(high - low):.3g}"]
        print(f"| {' | '.join(cells)} | {steady['estimate'] or 'cannot tell'} |", flush=True)


if __name__ == "__main__":
    main()
