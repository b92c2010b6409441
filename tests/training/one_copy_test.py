"""An environment that allows only one copy at a time."""

import pytest

import muzero_tf
from tests import habits


def test_several_copies_of_one_shared_simulator_are_refused():
    with pytest.raises(muzero_tf.UserError, match=r"share one simulator.*--num_envs=1"):
        muzero_tf.fit(env=habits.OneBench, num_envs=32, print_config=True)
