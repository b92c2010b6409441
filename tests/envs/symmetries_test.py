"""The shipped symmetries hold, and wrong declarations are caught."""

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.classic_control import CartPoleEnv

from examples.take_away import TakeAway
from muzero_tf import UserError
from muzero_tf.checkup import report
from muzero_tf.checkup.config import CheckConfig
from muzero_tf.envs import source
from muzero_tf.envs.discovery import discover_spec
from muzero_tf.envs.symmetries.verification import verified


class Swapped(TakeAway):
    """Its heaps start equal, so that an episode's image can be played."""

    def __init__(self, actions=(3, 4, 5, 0, 1, 2)):
        self.actions = actions

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.heaps[:] = 6
        return self.heaps, self._info()

    def symmetries(self):
        return [(lambda heaps: heaps[::-1], self.actions)]


class Mirrored(CartPoleEnv):
    def __init__(self, function=lambda x: -x, actions=(1, 0)):
        super().__init__()
        self.symmetries = lambda: [(function, actions)]


def verify(env):
    found = source.find(env)
    return verified(found, discover_spec(found))


@pytest.mark.parametrize(
    ("env", "count"),
    [
        ("openspiel/tic_tac_toe", 7),
        ("openspiel/connect_four", 1),
        ("openspiel/connect_four(rows=5,columns=5)", 1),
        ("openspiel/othello", 3),
        ("pettingzoo.classic.tictactoe_v3:env", 7),
        ("pettingzoo.classic.connect_four_v3:env", 1),
        ("CartPole-v1", 0),
        (Swapped, 1),
        (Mirrored, 1),
    ],
)
def test_true_symmetries_pass(env, count):
    symmetries, doubts = verify(env)
    assert (len(symmetries), doubts) == (count, [])


def test_check_fails_on_a_wrong_one_and_shows_the_moves():
    config = dict(env=f"{__name__}:Swapped", env_kwargs='{"actions": [4, 3, 5, 1, 0, 2]}', steps=99)
    findings = report.check(CheckConfig.parse(config))["findings"]
    (finding,) = (x for x in findings if x["topic"] == "symmetries")
    assert finding["level"] == "error" and "their counterparts" in finding["message"]


def test_a_wrong_one_is_left_out_where_starts_are_random():
    kept, (doubt,) = verify(lambda: Mirrored(actions=(0, 1)))
    assert "probably wrong" in doubt and not kept


class Lopsided(gymnasium.Env):
    """A slippery corridor whose ends look alike in a mirror, and pay -1 and 1."""

    observation_space = gymnasium.spaces.MultiBinary(7)
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = 3
        return np.arange(7) == 3, {}

    def step(self, action):
        self.place += (2 * action - 1) * (self.np_random.random() < 0.8)
        reward = (self.place == 6) - float(self.place == 0)
        return np.arange(7) == self.place, reward, reward != 0, False, {}

    def symmetries(self):
        return [(lambda cells: cells[::-1], [1, 0])]


def test_rare_rewards_that_break_it_are_noticed_under_chance():
    kept, (doubt,) = verify(Lopsided)
    assert "its image always paid" in doubt and not kept


@pytest.mark.parametrize(
    ("declared", "cause"),
    [(dict(actions=(0, 0)), "each action once"), (dict(function=lambda x: 2 * x), "does more")],
)
def test_a_declaration_that_cannot_be_read_is_refused(declared, cause):
    with pytest.raises(UserError, match=cause):
        verify(lambda: Mirrored(**declared))
