"""Large readings keep their last digits, and actions are explored where they are of use."""

import functools
import json

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from muzero_tf import UserError
from muzero_tf.envs import source
from muzero_tf.envs.discovery import discover_spec
from muzero_tf.envs.environment import Environment
from muzero_tf.envs.logs import episodes as logs
from muzero_tf.envs.probes import units
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.training import launch
from tests.habits import Stamped, Valve


def measured(env, budget=None):
    found = source.find(env)
    return units.found_by_play(found, discover_spec(found), budget)


def stored(spec):
    return EnvSpec.from_json(json.loads(json.dumps(spec.to_json())))


@pytest.mark.parametrize(
    ("base", "dtype"), [(2**24, np.int32), (2**61, np.int64), (2**61, np.uint64), (1e12, float)]
)
def test_neighbouring_readings_stay_apart(base, dtype):
    class Clock(Stamped):
        def __init__(self):
            self.base, self.dtype = base, dtype
            self.observation_space = spaces.Dict(stamp=spaces.Box(0, 2 * base, (1,), dtype))

    spec, readings = stored(measured(Clock)), np.array([[base + i] for i in range(3)], dtype)
    (encoded,) = spec.encode({"stamp": readings}, batch=(3,))
    assert encoded.dtype == np.float32 and np.diff(encoded.ravel()).tolist() == [1, 1]
    assert spec.leaves[0].decode(encoded).tolist() == readings.tolist()


@pytest.mark.parametrize(("base", "dtype"), [(10**6, np.int64), (50.5, float), (1e9, np.float32)])
def test_a_reading_that_float32_holds_has_no_origin(base, dtype):
    assert measured(functools.partial(Stamped, base, dtype)).leaves[0].origins is None


@pytest.mark.parametrize("stride", [1, 1000])
def test_a_late_jump_is_refused_only_if_it_hides_every_change(stride):
    class Late(Stamped):
        def show(self):
            return {"stamp": np.array([self.base + stride * self.cue])}

    make = functools.partial(Late, 0, np.int64)
    environment = Environment(source.find(make), measured(make))
    environment.env.base = 2 * 10**9
    if stride == 1:
        with pytest.raises(UserError, match=r"\['stamp'\] has jumped to .*2,000,000,00"):
            list(map(environment.reset, range(100)))
    else:
        assert len({environment.reset(i).observation[0].item() for i in range(100)}) == 3


def test_a_reading_given_as_float32_may_leave_its_origin():
    spec = measured(functools.partial(Stamped, 2 * 10**9, np.int64))
    environment = Environment(source.find(functools.partial(Stamped, 0, np.float32)), spec)
    seen = [environment.reset(i).observation[0].item() for i in range(100)]
    assert seen == pytest.approx([-2e9] * 100)


@pytest.mark.parametrize(
    "kwargs",
    [
        dict(low=0, high=500),
        dict(low=-470, high=30),
        dict(low=-500, high=540),
        dict(low=-1e9, high=1e9),
        dict(low=-130, high=400, flat=True),
    ],
)
@pytest.mark.parametrize("budget", [None, 1000])
def test_the_useful_range_is_found_wherever_it_lies(kwargs, budget):
    vector = stored(measured(functools.partial(Valve, **kwargs), budget)).action_vector
    np.testing.assert_allclose(vector.useful_ranges.ravel(), [15, 25], atol=2.5)
    evenly = np.linspace(0, 1, 101, dtype=np.float32)[:, None]
    actions = vector.decode(evenly)
    np.testing.assert_allclose(actions[[0, -1], 0], [kwargs["low"], kwargs["high"]], rtol=1e-6)
    assert np.count_nonzero(abs(actions - 20) < 5) >= 6
    np.testing.assert_allclose(vector.encode(actions, 101), evenly, atol=1e-5)


def test_each_entry_has_a_range_of_its_own_beside_categories():
    class Plant(Valve):
        def __init__(self):
            super().__init__(0, 900)
            self.action_space = spaces.Dict(
                a=spaces.Box(np.float32([0, 0]), np.float32([30, 900])), b=spaces.Discrete(3)
            )

        def step(self, action):
            first = -abs(action["a"][0] - self.demand[0])
            observation, second, *rest = super().step(action["a"][1:])
            return observation, first + second, *rest

    vector = measured(Plant).action_vector
    assert np.sign(vector.scales).tolist() == [0, 0, 1]
    action = vector.decode(np.float32([2, 0.5, 0.3]))
    assert (action["b"], action["a"][0]) == (2, 15) and 15 < action["a"][1] < 25


def test_one_value_that_is_always_best_gives_its_own_size():
    steady = functools.partial(Valve, 0, 5000, spread=0)
    ranges = measured(steady).action_vector.useful_ranges
    np.testing.assert_allclose(ranges.ravel(), [0, 40], atol=0.1)


def costly_throttle():
    """Doing nothing pays most at every step, though only full throttle reaches the goal."""
    car = gymnasium.make("MountainCarContinuous-v0")
    return gymnasium.wrappers.RescaleAction(car, np.float32(-64), np.float32(64))


@pytest.mark.parametrize(
    "env", ["Pendulum-v1", costly_throttle, functools.partial(Valve, low=0, high=50)]
)
def test_bounds_that_suit_the_task_are_left_alone(env):
    assert not measured(env).action_vector.scales


def test_a_run_on_logs_alone_finds_both_in_them():
    rng, stamps = np.random.default_rng(0), 10**12 + np.arange(41)[:, None]
    episode = dict(observations=stamps, actions=rng.uniform(15, 25, (40, 1)), rewards=np.ones(40))
    episode |= dict.fromkeys(("terminations", "truncations"), np.zeros(40, bool))

    class Spaces(gymnasium.Env):
        observation_space = spaces.Box(0, 2**62, (1,), np.int64)
        action_space = spaces.Box(-1e6, 1e6, (1,))

    passed = dict(env=Spaces, dataset=logs.Dataset(logs.listed([episode])))
    found = launch.new_run(dict(env="spaces", dataset="<logs>", max_env_steps=0), passed).inputs
    (logged,) = found.logs
    assert logged.observation[0].ravel().tolist() == list(range(41))
    np.testing.assert_allclose(found.spec.decode_actions(logged.action), episode["actions"], 1e-5)
    assert np.ptp(logged.action) > 0.05


@pytest.mark.parametrize("bound", [np.finfo(np.float32).max, 1e30])
def test_bounds_that_stand_for_any_are_refused(bound):
    with pytest.raises(UserError, match=r'only stands for "any".*spaces.Box\(-100, 100, \(1,\)\)'):
        launch.new_run(dict(env="valve"), {"env": functools.partial(Valve, -bound, bound)})
