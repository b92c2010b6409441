"""`load` and the first `act`, against importing TensorFlow and Keras."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import processes
from benchmarks.speed.pairs import heading, ratios, row, spread
from muzero_tf import program_cache

ROUNDS = 5
# The yardstick has a process of its own, since the package imports them a little faster.
IMPORTS = """
import time
began = time.perf_counter()
import tensorflow, keras
print(time.perf_counter() - began)
"""
SCRIPT = """
import sys, time
from muzero_tf import tensorflow_setup
tensorflow_setup.start()
imported = time.perf_counter()
import muzero_tf
muzero_tf.load(sys.argv[1]).act([0.0] * 4)
print(time.perf_counter() - imported)
"""


def first_action(_):
    heading("Start", "Imports, s", "`load` and `act`, s", "Ratio")
    with tempfile.TemporaryDirectory() as scratch:
        processes.train(run_dir := Path(scratch, "run"), config="cartpole", max_env_steps=512)
        for name in ("the first", "a later one"):
            times = []
            for cache in range(ROUNDS):
                env = os.environ | {program_cache.VARIABLE: f"{scratch}/{cache}"}
                commands = ([sys.executable, "-c", x, run_dir] for x in (IMPORTS, SCRIPT))
                times.append([float(subprocess.check_output(x, env=env)) for x in commands])
            imports, acting = zip(*times, strict=True)
            row(name, spread(imports), spread(acting), spread(ratios(acting, imports)))
