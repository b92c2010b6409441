"""`load` and the first `act`, against importing TensorFlow and Keras."""

import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import processes
from benchmarks.speed.pairs import heading, ratios, row, spread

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
    heading("Imports, s", "`load` and `act`, s", "Ratio")
    with tempfile.TemporaryDirectory() as scratch:
        processes.train(run_dir := Path(scratch, "run"), config="cartpole", max_env_steps=1024)
        commands = [[sys.executable, "-c", x, run_dir] for x in (IMPORTS, SCRIPT)]
        times = [[float(subprocess.check_output(x)) for x in commands] for _ in range(ROUNDS)]
    imports, acting = zip(*times, strict=True)
    row(spread(imports), spread(acting), spread(ratios(acting, imports)))
