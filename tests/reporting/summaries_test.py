"""Event files, as TensorBoard reads them."""

import contextlib
import os

from muzero_tf.reporting.summaries import Summaries
from tests import runs


def test_a_run_that_resumes_within_a_second_keeps_its_steps_in_order(tmp_path):
    folder, sizes = tmp_path / "tensorboard", {}
    for step in range(3):
        with contextlib.closing(Summaries(folder, sizes)) as summaries:
            summaries.scalars(step, {"loss": 1.0})
        # A file's name has the process's id after the time, and a later process may have any.
        (path,) = (x for x in folder.iterdir() if x.name not in sizes)
        path.rename(folder / path.name.replace(f".{os.getpid()}.", f".0{9 - step}."))
        sizes = summaries.sizes()
    assert runs.event_steps(tmp_path)["scalars", "loss"] == [0, 1, 2]
