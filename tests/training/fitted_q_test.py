import numpy as np
import pytest

from muzero_tf.training.estimation import fitted_q


@pytest.mark.parametrize(("ends", "expected"), [(False, 4.0), (True, 1.0)])
def test_it_values_the_policy_and_not_the_logs(ends, expected):
    """The action is the next state, and state 1 pays 1. The policy always takes action 1."""
    action = np.random.default_rng(0).integers(2, size=(400, 5))
    state = np.pad(action, [(0, 0), (1, 0)])[:, :-1]
    features = lambda s, a: np.eye(4, dtype="f")[np.ravel(2 * s + a)]  # noqa: E731
    found = fitted_q.estimates(
        *(features(state, action), features(action, 1), features(state[:, 0], 1)),
        reward=state.ravel() + 0.0,
        goes_on=~(ends & (state.ravel() == 1)),
        episode=np.repeat(np.arange(400), 5),
        horizons=np.full(400, 5),
    )
    np.testing.assert_allclose(found, expected, rtol=0.01)
