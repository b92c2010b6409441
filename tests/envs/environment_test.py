"""The conventions on ends, players and legal actions, and the messages when they are broken."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from muzero_tf.envs import source
from muzero_tf.envs.discovery import discover_spec
from muzero_tf.envs.environment import Environment
from muzero_tf.errors import EnvironmentCrash, NonFiniteError, UserError
from tests.envs.doubles import Clock, Scripted, Turn


def source_of(env):
    return source.EnvSource("Mine", lambda: env)


def play(env, steps=1):
    """The time steps of a reset and of `steps` steps."""
    environment = Environment(source_of(env))
    return [environment.reset(0)] + [environment.step(0) for _ in range(steps)]


def masked_by_info(first, second, **ending):
    return Scripted(Turn(info={"action_mask": first}), Turn(info={"action_mask": second}, **ending))


def masked_by_method(first, second, **ending):
    env = Scripted(Turn(), Turn(**ending))
    env.action_masks = lambda: second if env.actions else first
    return gymnasium.wrappers.TimeLimit(env, 100)


def masked_by_observation(first, second, **ending):
    space = spaces.Dict(action_mask=spaces.MultiBinary(3))
    turns = Turn({"action_mask": first}), Turn({"action_mask": second}, **ending)
    return Scripted(*turns, observation_space=space)


each_mask_source = pytest.mark.parametrize(
    "masked", [masked_by_info, masked_by_method, masked_by_observation]
)


def test_cartpole_plays_as_it_does_in_gymnasium():
    environment, plain = Environment(source.find("CartPole-v1")), gymnasium.make("CartPole-v1")
    np.testing.assert_array_equal(environment.reset(5).observation[0], plain.reset(seed=5)[0])
    terminated = False
    while not terminated:
        step = environment.step(1)
        observation, reward, terminated, truncated, _ = plain.step(1)
        np.testing.assert_equal(
            step, ((observation,), [True, True], 0, reward, terminated, truncated, (), ())
        )


@pytest.mark.parametrize(
    ("name", "sizes", "num_actions", "masked"),
    [
        ("CartPole-v1", [()], 2, False),
        ("FrozenLake-v1", [(16,)], 4, False),
        ("Blackjack-v1", [(32,), (11,), (2,)], 2, False),
        ("Taxi-v4", [(500,)], 6, True),
    ],
)
def test_the_specs_of_gymnasiums_own_environments(name, sizes, num_actions, masked):
    spec = discover_spec(source.find(name))
    assert [leaf.sizes for leaf in spec.leaves] == sizes
    assert (spec.num_actions, spec.masked, spec.multiplayer) == (num_actions, masked, False)


def test_discovery_closes_its_environment():
    env = Scripted()
    discover_spec(source_of(env))
    assert env.closed


def test_actions_are_counted_from_the_spaces_start():
    env = Scripted(Turn(), Turn(), Turn(), action_space=spaces.Discrete(3, start=-1))
    environment = Environment(source_of(env))
    environment.reset(0)
    environment.step(0)
    environment.step(2)
    assert env.actions == [-1, 1]


def test_a_reused_observation_array_is_copied():
    environment = Environment(source_of(Clock()))
    steps = [environment.reset(4), environment.step(1), environment.step(2)]
    assert [step.observation[0].tolist() for step in steps] == [[4, 0, 0], [4, 1, 1], [4, 2, 3]]


def test_a_reused_mask_array_is_copied():
    mask = np.array([True, False, True])
    (step,) = play(masked_by_info(mask, mask), steps=0)
    mask[:] = True
    assert step.legal_actions.tolist() == [True, False, True]


@pytest.mark.parametrize(
    ("terminated", "truncated", "expected"),
    [
        (False, False, (False, False)),
        (np.True_, 0, (True, False)),
        (0, np.True_, (False, True)),
        (True, True, (True, False)),
    ],
)
def test_termination_wins_over_a_time_limit(terminated, truncated, expected):
    _, step = play(Scripted(Turn(), Turn(terminated=terminated, truncated=truncated)))
    assert (step.terminated, step.truncated) == expected


@each_mask_source
def test_masks_are_read_at_reset_and_at_each_step(masked):
    steps = play(masked(np.int8([1, 0, 1]), [False, True, False]))
    assert [step.legal_actions.tolist() for step in steps] == [[1, 0, 1], [0, 1, 0]]
    assert all(step.legal_actions.dtype == bool for step in steps)


@each_mask_source
def test_an_empty_mask_in_a_live_state_is_an_error(masked):
    with pytest.raises(UserError, match=r"Mine, at step 1 .* allows no action"):
        play(masked([1, 1, 1], [0, 0, 0]))


@each_mask_source
@pytest.mark.parametrize("end", ["terminated", "truncated"])
def test_an_empty_mask_is_fine_at_an_episodes_end(masked, end):
    _, step = play(masked([1, 1, 1], [0, 0, 0], **{end: True}))
    assert step.legal_actions.all()


def test_the_mask_at_a_time_limit_is_kept():
    _, step = play(masked_by_info([1, 1, 1], [0, 1, 0], truncated=True))
    assert step.legal_actions.tolist() == [False, True, False]


@pytest.mark.parametrize("ids", [[0, 2], [1], [0, 1, 2], [], {0, 2}, [0.5, 0.5, 0]])
def test_anything_but_a_zero_or_one_per_action_is_refused(ids):
    with pytest.raises(UserError, match=r"Mine, at reset: .* not a list of action ids"):
        play(masked_by_info(ids, ids))


@pytest.mark.parametrize("info", [{"action_mask": [1, 1, 0]}, {"to_play": 0}])
@pytest.mark.parametrize("order", [1, -1])
def test_a_convention_must_hold_at_reset_and_at_step(info, order):
    with pytest.raises(UserError, match="only sometimes"):
        play(Scripted(*[Turn(info=info), Turn()][::order]))


def test_the_player_to_move_is_read():
    env = Scripted(*(Turn(info={"to_play": player}) for player in (1, 1, 0)))
    assert Environment(source_of(env)).spec.multiplayer
    assert [step.to_play for step in play(env, steps=2)] == [1, 1, 0]


def test_a_player_must_have_a_seat():
    with pytest.raises(UserError, match="must be from 0 to 1, not -1"):
        play(Scripted(Turn(info={"to_play": 1}), Turn(info={"to_play": -1})))


@pytest.mark.parametrize("reward", [2, np.float32(2), np.array(2.0), np.array([2.0])])
def test_a_reward_may_be_any_single_number(reward):
    _, step = play(Scripted(Turn(), Turn(reward=reward)))
    assert (step.reward, type(step.reward)) == (2.0, float)


@pytest.mark.parametrize(
    ("turn", "error", "message"),
    [
        (Turn(observation=[0, np.nan]), NonFiniteError, "observation holds a NaN"),
        (Turn(observation=[0, np.nan], terminated=True), NonFiniteError, "observation holds a NaN"),
        (Turn(reward=np.nan), NonFiniteError, "the reward is nan"),
        (Turn(reward=-np.inf), NonFiniteError, "the reward is -inf"),
        (Turn(reward=1e300), NonFiniteError, "the reward is 1e"),
        (Turn(reward=None), UserError, "the reward must be one number"),
        (Turn(reward=np.ones(2)), UserError, "the reward must be one number"),
    ],
)
def test_a_bad_number_names_the_environment_the_step_and_the_quantity(turn, error, message):
    with pytest.raises(error, match=f"Environment Mine, at step 2 of an episode: {message}"):
        play(Scripted(Turn(), Turn(), turn), steps=2)


def test_discovery_refuses_a_bad_first_observation():
    with pytest.raises(NonFiniteError, match="Mine, at reset: observation holds a NaN"):
        discover_spec(source_of(Scripted(Turn([np.nan, 0]))))


@pytest.mark.parametrize("good_turns", [0, 1])
def test_an_exception_in_the_environment_is_kept_as_the_cause(good_turns):
    error = ValueError("out of fuel")
    with pytest.raises(EnvironmentCrash, match=r"Mine raised .*out of fuel") as raised:
        play(Scripted(*[Turn()] * good_turns, error))
    assert raised.value.__cause__ is error


def test_an_exception_in_the_factory_is_kept_as_the_cause():
    with pytest.raises(EnvironmentCrash) as raised:
        Environment(source.EnvSource("Mine", lambda: 1 / 0))
    assert isinstance(raised.value.__cause__, ZeroDivisionError)


def test_a_missing_dependency_is_the_users_to_mend():
    with pytest.raises(UserError, match="Mine: install Box2D"):
        play(Scripted(gymnasium.error.DependencyNotInstalled("install Box2D")))


@pytest.mark.parametrize(
    ("attribute", "value", "message"),
    [
        ("action_space", spaces.Text(3), "its action space is Text.*not supported"),
        ("observation_space", spaces.Dict(note=spaces.Text(3)), r"observation\['note'\] is a Text"),
        ("reset", lambda seed: np.zeros(2), "reset must return"),
        ("step", lambda action: (np.zeros(2), 0.0, False, {}), "step must return"),
    ],
)
def test_an_environment_outside_the_contract_is_refused(attribute, value, message):
    env = Scripted()
    setattr(env, attribute, value)
    with pytest.raises(UserError, match=f"Mine: {message}"):
        play(env)


def test_a_factory_must_give_an_environment():
    with pytest.raises(UserError, match="Mine gave None"):
        play(None)
