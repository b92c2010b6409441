"""The model of a board."""

import numpy as np
import pytest
import tensorflow as tf
from gymnasium import spaces

from muzero_tf import UserError
from muzero_tf.agents.lookahead.agent import Lookahead
from muzero_tf.agents.lookahead.config import LookaheadConfig
from muzero_tf.networks.boards import Cells
from tests.agents.muzero.tiny import spec_of

BOARD = spec_of(spaces.Box(0, 64, (2, 3)))


def test_a_board_keeps_each_number_s_place_and_refuses_too_many():
    cells = Cells(4)
    cells.observe(np.array([8, 0, 8]))
    cells.observe(np.array([2, 0]))
    one_hot = cells((tf.constant([[[[0.0, 2, 8], [8, 64, 0]]]]),), tf.zeros((1, 0)))
    assert np.argmax(np.reshape(one_hot, (6, 4)), -1).tolist() == [0, 2, 1, 1, 1, 0]
    with pytest.raises(UserError, match="held 5 different numbers"):
        cells.observe(np.array([16, 32]))


@pytest.mark.parametrize(
    ("spec", "flags", "message"),
    [
        (spec_of(), {}, "one array with two axes"),
        (BOARD, dict(members=3, history=2), "needs --history=0 and --members=1"),
    ],
)
def test_what_a_board_model_cannot_take_is_named(spec, flags, message):
    flags = dict(cell_values=4, members=1, normalization="layer") | flags
    with pytest.raises(UserError, match=message):
        Lookahead(LookaheadConfig(**flags), spec)
