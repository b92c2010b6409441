"""How long a CSV file takes to become checked episodes, against `pandas.read_csv` alone.

Each size is read in a new process, whose peak memory includes Python and the imports.
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from muzero_tf.training.setup import inputs


def write(path: Path, rows: int) -> None:
    rng, numbers = np.random.default_rng(0), np.arange(rows)
    table = {"timestamp": pd.date_range("2025", periods=rows, freq="min"), "episode": numbers // 72}
    table |= {"hour": numbers % 24} | {f"sensor_{i}": rng.normal(size=rows) for i in range(5)}
    table |= {"action": rng.integers(11, size=rows), "reward": rng.normal(size=rows)}
    pd.DataFrame(table).round({f"sensor_{i}": 4 for i in range(5)}).to_csv(path, index=False)


def seconds(work) -> float:
    taken = []
    for _ in range(3):
        began = time.perf_counter()
        work()
        taken.append(time.perf_counter() - began)
    return float(np.median(taken))


def measure(path: str) -> list[float]:
    ours = seconds(lambda: inputs.for_new_run({"dataset": path, "max_env_steps": 0}, {}))
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    return [ours, seconds(lambda: pd.read_csv(path)), megabytes]


if __name__ == "__main__" and sys.argv[1:]:
    print(json.dumps(measure(sys.argv[1])))
elif __name__ == "__main__":
    print("| Rows | Seconds | Those of pandas | Ratio | Peak MB |\n|---|---|---|---|---|")
    for rows in (100_000, 1_000_000):
        with tempfile.TemporaryDirectory() as folder:
            write(path := Path(folder, "logs.csv"), rows)
            command = [sys.executable, "-m", "benchmarks.tables", str(path)]
            ours, theirs, peak = json.loads(subprocess.check_output(command))
        print(f"| {rows:,} | {ours:.2f} | {theirs:.2f} | {ours / theirs:.1f} | {peak:.0f} |")
