"""Loose action bounds, large readings, and warm starts in other units, with no other settings.

    python -m benchmarks.units FOLDER bounds readings warm --seeds 0 1 2

FOLDER holds `messy_envs.py`, `silent_faults.py`, `stress.py` and `unsafe_defaults.py`. Each agent
is scored through `load().act`, and a warm start on the same episodes as its cold twin.
"""

import argparse
import functools
import importlib
import os
import sys
import tempfile

from gymnasium import spaces

import muzero_tf
from benchmarks import default_tasks

EPISODES = 200
# The bounds of `Order`, whose useful range is 50 to 150, and what is added to both.
ORDERS = {"low": (0, 2000, 0), "middle": (-4900, 5100, 4900), "top": (-9850, 150, 9850)}


def moved_order(low, high, shift):
    class Moved(importlib.import_module("messy_envs").Order):
        action_space = spaces.Box(low + shift, high + shift, (1,))

        def step(self, action):
            return super().step(action - shift)

    return Moved()


def named(name, **kwargs):
    module, _, attribute = name.partition(":")
    return functools.partial(getattr(importlib.import_module(module), attribute), **kwargs)


def trained(make, steps, flags, **more):
    """The run, and its score."""
    folder = tempfile.mkdtemp(dir=".")
    run = muzero_tf.fit(env=make, max_env_steps=steps, run_dir=folder, quiet=True, **flags, **more)
    return run, default_tasks.play(make(), EPISODES, muzero_tf.load(run).act)["score"]


def bounds(flags):
    yield "Trim, ±100", trained(named("silent_faults:Trim", bound=100), 10_000, flags)[1]
    for place, ends in ORDERS.items():
        yield f"Order, {place}", trained(functools.partial(moved_order, *ends), 10_000, flags)[1]


def readings(flags):
    for name in ("messy_envs:Clocks", "unsafe_defaults:Ticket"):
        yield name, trained(named(name), 4000, flags)[1]


def warm(flags):
    for name, steps, changes in [
        ("stress:Match", 3000, [dict(shift=273.15), dict(base=100, unit=-1)]),
        ("silent_faults:Stall", 6000, [dict(price=x, season=1) for x in (0.001, 1, 1000)]),
    ]:
        old = trained(named(name), steps, flags)[0]
        for change in changes:
            make = named(name, **change)
            yield f"{name} {change}, warm", trained(make, steps, flags, init_from=old)[1]
            yield f"{name} {change}, cold", trained(make, steps, flags)[1]


if __name__ == "__main__":
    parts = {part.__name__: part for part in (bounds, readings, warm)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--agent", default="lookahead")
    args = parser.parse_args()
    sys.path.append(os.path.abspath(args.folder))
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for part in args.parts:
            for seed in args.seeds:
                for label, score in parts[part](dict(seed=seed, agent=args.agent)):
                    print(f"{label}, seed {seed}: {score:.6g}", flush=True)
