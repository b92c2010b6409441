"""Whether a converted model answers as the agent does."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import tensorflow as tf

from muzero_tf.compat.tracing import traced
from muzero_tf.core.contract import Signature
from muzero_tf.inference.exporting import observations, serving
from muzero_tf.inference.snapshot import EnvSnapshot

Arrays = Mapping[str, np.ndarray]
ROWS = 200
_TOLERANCE = 5e-3  # Of an output, as a share of the spread of all.
_ROUNDINGS = (1e-6,) * 16 + (1e-5,) * 16  # Relative errors, as from another order of summing.


class ParityCheck:
    """A batch of requests, with TensorFlow's answers.

    Attributes:
        requests: the model's inputs.
        real_rows: how many of them hold an observation that the run stored.
    """

    def __init__(self, signature: Signature, snapshot: EnvSnapshot) -> None:
        self._function, self._variables = traced(signature.function), snapshot.variables
        leaves, legal, self.real_rows = observations.sample_batch(snapshot, ROWS)
        self.requests = serving.requests(signature, snapshot.spec, leaves, legal)
        # Every other row remembers the one before it, so that the memory is tried too.
        if states := [name for name in self.requests if name.startswith("state_")]:
            after = self._answers()
            for name in states:
                self.requests[name][1::2] = after[name][::2]
        self._expected = self._answers()

    def differences(self, answers: Arrays) -> tuple[int, int]:
        """How many rows a runtime answers wrongly, and how many others differ by a near-tie.

        In a near-tie, TensorFlow's own answer changes too if the weights are rounded another way.
        """
        answers = {name.removeprefix("next_"): x for name, x in answers.items()}
        differing = wrong = self._differing(answers)
        rng = np.random.default_rng(0)
        for error in _ROUNDINGS:
            if wrong.any():
                with _perturbed(self._variables, error, rng):
                    wrong = wrong & ~self._differing(self._answers())
        count = int(wrong.any(axis=0).sum())
        return count, int(differing.any(axis=0).sum()) - count

    def _answers(self) -> dict[str, np.ndarray]:
        return {name: x.numpy() for name, x in self._function(**self.requests).items()}

    def _differing(self, answers: Arrays) -> np.ndarray:
        """`[outputs, ROWS]` for the action, the value and the state."""
        differing = []
        for name, values in self._expected.items():
            if name != "policy":
                slack = _TOLERANCE * (np.ptp(values) + 1e-3) if values.dtype.kind == "f" else 0
                close = np.isclose(answers[name], values, rtol=1e-4 * bool(slack), atol=slack)
                differing.append(~close.reshape(ROWS, -1).all(axis=1))
        return np.array(differing)


@contextlib.contextmanager
def _perturbed(
    variables: Sequence[tf.Variable], error: float, rng: np.random.Generator
) -> Iterator[None]:
    before = [(x, x.numpy()) for x in variables if x.dtype == tf.float32]
    try:
        for variable, values in before:
            variable.assign(np.float32(values * (1 + error * rng.uniform(-1, 1, values.shape))))
        yield
    finally:
        for variable, values in before:
            variable.assign(values)
