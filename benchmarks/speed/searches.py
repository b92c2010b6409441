"""The searches against mctx, against the model alone, and against their own length."""

import contextlib
import functools
import json
import os
import statistics
import subprocess
import sys

import numpy as np

from benchmarks.speed.pairs import heading, in_turn, ratios, row, spread
from muzero_tf import tensorflow_setup

KEYS = ("batch", "actions", "simulations", "hidden")
RANGES = ((1, 256), (2, 64), (8, 800), (32, 128))
SHAPES, SEED = 8, 0
SHORT = ((8, 3, 32, 64), (8, 4, 64, 64), (24, 4, 48, 64), (50, 3, 32, 64), (50, 4, 64, 64))
RULES = ("puct", "gumbel")
ROUNDS = 5
# What this package sets for itself. The peer gets none, the first or both, whichever is fastest.
SETTINGS = [
    "",
    tensorflow_setup.UNSPLIT,
    f"{tensorflow_setup.UNSPLIT} {tensorflow_setup.FUSED_LOOPS}",
]


def grid():
    """A Latin hypercube over the logarithms of `RANGES`, and one shape of a served agent."""
    rng = np.random.default_rng(SEED)
    places = [(rng.permutation(SHAPES) + rng.random(SHAPES)) / SHAPES for _ in RANGES]
    sizes = [low * (high / low) ** x for (low, high), x in zip(RANGES, places, strict=True)]
    return [(1, 2, 50, 64), *sorted(map(tuple, np.transpose(sizes).round().astype(int).tolist()))]


@contextlib.contextmanager
def server(python=sys.executable, module="benchmarks.speed.own_search", xla_flags="", *arguments):
    """A function from a task to its timer and the seconds that tracing and compiling it took."""
    env = os.environ | {"XLA_FLAGS": xla_flags}
    pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=env)
    with subprocess.Popen([python, "-m", module, *arguments], **pipes) as process:

        def ask(task):
            print(json.dumps(task), file=process.stdin, flush=True)
            return float(process.stdout.readline())

        yield lambda **task: (functools.partial(ask, task), ask(task))


def against_mctx(peer_python):
    """On the cores that this process may use, which `taskset` narrows."""
    columns = ["Thousand simulations/s", "mctx's", "Ratio", "First call, s", "mctx's"]
    heading("Rule", ", ".join(KEYS), *columns)
    with contextlib.ExitStack() as stack:
        ours = stack.enter_context(server())
        peers = [
            stack.enter_context(server(peer_python, "benchmarks.peers.mctx_search", flags))
            for flags in SETTINGS
        ]
        for side in (ours, *peers):  # Neither side's imports count towards a first call.
            side(rule="puct", **dict(zip(KEYS, (1, 2, 1, 4), strict=True)))
        for rule in (*RULES, "chance"):
            by_point = []
            for point in grid():
                task = dict(zip(KEYS, point, strict=True), rule=rule)
                fastest = min([peer(**task) for peer in peers], key=lambda x: min(x[0](), x[0]()))
                timers, firsts = zip(ours(**task), fastest, strict=True)
                own, peer = in_turn(ROUNDS, *timers)
                by_point.append(ratios(peer, own))
                work = task["batch"] * task["simulations"] / 1000
                rates = (f"{work / statistics.median(side):,.1f}" for side in (own, peer))
                firsts = (f"{x:.1f}" for x in firsts)
                row(rule, str(point)[1:-1], *rates, spread(by_point[-1]), *firsts)
            means = [statistics.geometric_mean(each) for each in zip(*by_point, strict=True)]
            row(rule, "geometric mean", "", "", spread(means), "", "")


def short_searches(peer_python):
    """Each side is in a compiled function of the user's own, and neither has any XLA setting."""
    heading(", ".join(KEYS), "A search, ms", "mctx's", "Ratio")
    with (
        server(sys.executable, "benchmarks.speed.own_search", "", "--plain") as ours,
        server(peer_python, "benchmarks.peers.mctx_search") as peer,
    ):
        for point in SHORT:
            task = dict(zip(KEYS, point, strict=True), rule="gumbel")
            own, other = in_turn(ROUNDS, ours(**task)[0], peer(**task)[0])
            row(str(point)[1:-1], spread(own, 1e3), spread(other, 1e3), spread(ratios(other, own)))


def tree_overhead(_):
    columns = ["Search, ms", "Model alone, ms", "Ratio"]
    heading("Rule", "Simulations", *columns)
    with server() as ours:
        for simulations in (16, 100):
            task = dict(preset="connect4", batch=64, simulations=simulations)
            *searches, alone = in_turn(
                3 * ROUNDS, *(ours(rule=rule, **task)[0] for rule in (*RULES, "none"))
            )
            for rule, times in zip(RULES, searches, strict=True):
                row(
                    rule,
                    simulations,
                    spread(times, 1e3),
                    spread(alone, 1e3),
                    spread(ratios(times, alone)),
                )


def long_searches(_):
    columns = ["µs a simulation at 50", "at 800", "Ratio"]
    heading("Rule", "batch, actions", *columns)
    with server() as ours:
        for rule in RULES:
            for batch, actions in [(1, 7), (32, 7), (64, 2), (64, 18)]:
                task = dict(rule=rule, batch=batch, actions=actions, hidden=64)
                short, long = in_turn(ROUNDS, *(ours(simulations=n, **task)[0] for n in (50, 800)))
                short, long = [x / 50 for x in short], [x / 800 for x in long]
                row(
                    rule,
                    f"{batch}, {actions}",
                    spread(short, 1e6),
                    spread(long, 1e6),
                    spread(ratios(long, short)),
                )
