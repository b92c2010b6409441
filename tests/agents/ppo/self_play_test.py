from types import SimpleNamespace

import numpy as np
import pytest

from muzero_tf.agents.ppo.self_play import advantages_by_player


def one_by_one(segment, rewards, values, discount, lambda_, row, t):
    """The advantage of one step, found by walking forward to its player's next turn."""
    player, earned = segment.to_play[t, row], 0.0
    for later in range(t, len(rewards)):
        earned += rewards[later, row, player]
        if segment.terminated[later, row]:
            return earned - values[t, row]
        if segment.truncated[later, row]:
            return earned + (discount - 1) * values[t, row]
        if segment.to_play[later + 1, row] == player:
            rest = one_by_one(segment, rewards, values, discount, lambda_, row, later + 1)
            return earned + discount * (values[later + 1, row] + lambda_ * rest) - values[t, row]
    return 0.0


@pytest.mark.parametrize("players", [1, 2, 4])
def test_each_player_has_a_trajectory_of_its_own(players):
    rng = np.random.default_rng(players)
    ends = rng.choice(3, (20, 6), p=[0.8, 0.1, 0.1])
    to_play = rng.integers(players, size=(21, 6))
    segment = SimpleNamespace(terminated=ends == 1, truncated=ends == 2, to_play=to_play)
    given = segment, rng.normal(size=(20, 6, players)), rng.normal(size=(21, 6)), 0.9, 0.8
    wanted = [[one_by_one(*given, row, t) for row in range(6)] for t in range(20)]
    np.testing.assert_allclose(advantages_by_player(*given), wanted, atol=1e-5)
