"""The environment variables that TensorFlow and Keras read once.

`tf.function` takes no compiler options, so they are set here, when a binary, a run or a loaded
agent starts. Importing the package sets none. A variable that the user has set is kept.
"""

import atexit
import contextlib
import gc
import importlib.metadata
import os
import sys

from muzero_tf import garbage
from muzero_tf.errors import UserError

# Keras and TensorFlow import these if they are installed, for features that no agent uses.
_UNUSED_BY_AGENTS = ("scipy", "matplotlib", "pandas")
# XLA sizes a gather by its whole array. On a CPU it would split each small read of a large search
# tree between threads, at many times the cost. Matrix products and convolutions keep their threads.
UNSPLIT = "--xla_disable_hlo_passes=cpu-parallel-task-assigner"
# A loop that touches few bytes becomes one native function, in place of a call for each operation.
# XLA's own limit is 1 KB, and here too it counts a whole tree for each small read of it.
FUSED_LOOPS = "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=100000000"
_BUILDS = ("tensorflow", "tensorflow-cpu", "tensorflow-tpu", "tf-nightly", "tf-nightly-cpu")
_owns_process = False


def prepare_import() -> None:
    """Selects Keras's backend and quiets start-up. The user's modules may import both next."""
    os.environ.setdefault("KERAS_BACKEND", "tensorflow")
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # oneDNN announces itself whatever the log level, and XLA brings kernels of its own.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
    # Otherwise the first process to touch a GPU takes all of its memory.
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")


def take_over_process() -> None:
    """For a binary: shortens start-up and exit, in ways that a caller's program might mind."""
    global _owns_process
    _owns_process = True
    prepare_import()
    # Importing and tracing make a million objects that all live on, and that each pass would scan.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


def start(*, searches: bool = True, one_thread: bool = False) -> None:
    """Chooses the compiler's options and the thread pools, and imports TensorFlow.

    Args:
        searches: whether the agent builds search trees. Outside a binary, a later one may.
        one_thread: whether the process has been given one CPU.
    """
    prepare_import()
    if one_thread:
        os.environ.update(TF_NUM_INTRAOP_THREADS="1", TF_NUM_INTEROP_THREADS="1")
    given = os.environ.get("XLA_FLAGS", "").strip()
    # On 2.20, convolutions in a fused loop are ten times slower.
    wanted = UNSPLIT, *[FUSED_LOOPS] * is_recent()
    if (searches or not _owns_process) and given[:1] in "-":  # Otherwise it is a file's name.
        own = [x for x in wanted if x.split("=")[0] not in given]
        os.environ["XLA_FLAGS"] = " ".join([given, *own]).strip()
    is_first = "tensorflow" not in sys.modules
    hidden = [name for name in _UNUSED_BY_AGENTS if _owns_process and name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        with garbage.uncollected():
            import keras

            if is_first:
                garbage.promote_all()
    finally:
        for name in hidden:
            del sys.modules[name]
    if (backend := keras.config.backend()) != "tensorflow":
        raise UserError(f"Keras was imported with {backend}. Set KERAS_BACKEND=tensorflow.")


def fuses_loops() -> bool:
    """Whether XLA has been given `FUSED_LOOPS`."""
    return FUSED_LOOPS in os.environ.get("XLA_FLAGS", "").split()


def is_recent() -> bool:
    """Whether TensorFlow is one whose code for a CPU this package was tuned with."""
    return tuple(map(int, (tensorflow_version() or "0").split(".")[:2])) >= (2, 22)


def tensorflow_version() -> str | None:
    """Without importing it. None for a build that is installed under an unknown name."""
    for name in _BUILDS:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            return importlib.metadata.version(name)
    return None
