"""Checks a GPU's or a TPU's results against the CPU's, and prints both rates.

    python -m benchmarks.accelerator               # the first GPU
    python -m benchmarks.accelerator --tpu=local
    python -m benchmarks.accelerator --rehearse    # the same steps, with the CPU on both sides

It ends with status 1 if the results differ by more than rounding explains.
"""

import argparse
import functools
import os
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path
from unittest import mock

import numpy as np

from benchmarks import processes
from muzero_tf import UserError, tensorflow_setup
from muzero_tf.storage.run_directory import RunDirectory

STATES, ACTIONS, SIMULATIONS = 4096, 16, 50
SAME_TREES = 0.98  # Rounding may break a near tie the other way.
SAME_LOSS = 0.01  # Accelerators multiply matrices with fewer bits.
RUN = dict(env="CartPole-v1", max_env_steps=4096, log_every_steps=128, eval_episodes=1, seed=0)


def training(folder: Path, tpu: str) -> bool:
    """The first updates see the same experience and weights, and so must have the same loss."""
    there = dict(strategy="tpu", tpu=tpu) if tpu else {}
    sides = {"CPU": {}, "accelerator": there, "accelerator, --act_on_cpu": there}
    losses = []
    for place, (name, flags) in enumerate(sides.items()):
        run_dir, hidden = folder / str(place), {} if place else {"CUDA_VISIBLE_DEVICES": "-1"}
        with mock.patch.dict(os.environ, hidden):
            processes.train(run_dir, **RUN, **flags, act_on_cpu="act_on_cpu" in name)
        rows = [row for row in processes.metrics(run_dir) if "loss/total" in row]
        losses.append(rows[0]["loss/total"])
        weights = RunDirectory(run_dir).checkpoints.read_latest()["weights"]
        if not all(np.isfinite(x).all() for x in weights.values()):
            losses[-1] = np.nan
        middle, last = rows[len(rows) // 2], rows[-1]  # Compiling is over by then.
        steps, seconds = (last[key] - middle[key] for key in ("env_steps", "wall_seconds"))
        print(f"training, {name}: first loss {losses[-1]:.4f}, {steps / seconds:,.0f} steps/s")
    return np.allclose(losses, losses[0], rtol=SAME_LOSS)


def searching(device: str) -> bool:
    """The model is a table, so that only the search's own arithmetic can differ."""
    import tensorflow as tf

    from muzero_tf import search
    from tests.search.reference_cases import table_model

    rng, shape, agrees = np.random.default_rng(0), (STATES, ACTIONS), True
    tables = {name: rng.normal(size=shape) for name in ("reward", "prior_logits")}
    tables |= {"next_state": rng.integers(STATES, size=shape), "discount": np.full(shape, 0.97)}
    tables["value"] = rng.normal(size=STATES)
    searches = {
        "pUCT": functools.partial(search.puct, dirichlet_fraction=0.0, temperature=0.0),
        "Gumbel": functools.partial(search.gumbel, gumbel_scale=0.0),
    }

    def measure(policy, batch, where):
        @tf.function(jit_compile=True, autograph=False)
        def visits(states):
            model = table_model(tables, states)
            return policy(*model, num_simulations=SIMULATIONS, seed=[0, 0]).visit_counts

        with tf.device(where):
            states = tf.range(batch)
            counts = visits(states).numpy()
            seconds = min(timeit.repeat(lambda: visits(states).numpy(), number=1, repeat=5))
        return counts, f"{batch * SIMULATIONS / seconds:,.0f}"

    for name, policy in searches.items():
        for batch in (16, 256):
            expected, on_cpu = measure(policy, batch, "CPU:0")
            counts, there = measure(policy, batch, device)
            same = (counts == expected).all(axis=1)
            agrees &= (~same).sum() <= max(1, (1 - SAME_TREES) * batch)
            print(
                f"{name}, batch {batch}: {same.sum()} trees the same; simulations/s: CPU {on_cpu}, "
                f"{device} {there}"
            )
    return agrees


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tpu", default="", help="local on a TPU VM, or else the TPU's name")
    parser.add_argument("--rehearse", action="store_true")
    arguments = parser.parse_args()
    import tensorflow as tf

    from muzero_tf.training import devices
    from muzero_tf.training.config import RunConfig

    if not (arguments.tpu or arguments.rehearse or tf.config.list_physical_devices("GPU")):
        sys.exit("TensorFlow finds no GPU. Install the gpu extra, or give --tpu or --rehearse.")
    try:
        with tempfile.TemporaryDirectory() as folder:  # First, since a TPU serves one process.
            agrees = training(Path(folder), arguments.tpu)
        if arguments.tpu:
            devices.make_strategy(RunConfig(strategy="tpu", tpu=arguments.tpu))
    except (subprocess.CalledProcessError, UserError) as error:
        sys.exit(str(error))
    agrees &= searching("TPU:0" if arguments.tpu else "CPU:0" if arguments.rehearse else "GPU:0")
    print("The results agree." if agrees else "The results DIFFER.")
    sys.exit(not agrees)


if __name__ == "__main__":
    tensorflow_setup.start()
    main()
