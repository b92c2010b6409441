import contextlib
import dataclasses
import functools
import itertools

import gymnasium
import numpy as np
import pyspiel
import pytest
from gymnasium.utils import EzPickle
from open_spiel.python.algorithms import minimax as independent

from examples.take_away import TakeAway
from muzero_tf import UserError
from muzero_tf.core.acting import evaluator
from muzero_tf.core.contract import Decision, Policy
from muzero_tf.envs import source
from muzero_tf.envs.discovery import discover_spec
from muzero_tf.envs.environment import Environment
from muzero_tf.envs.opponents import matches, minimax, players
from muzero_tf.envs.vector.batch import SerialBatch
from tests import coins
from tests.tiny_envs import FULLY_OBSERVED


class FirstLegal(Policy):
    set_weights = value = serve = None

    def initial_memory(self, batch_size):
        return ()

    def step(self, observation, legal_actions, memory, seed, *, explore, env_steps=0):
        return Decision(legal_actions.argmax(axis=1), (), {}, {})


class Uncopyable(TakeAway):
    metadata = FULLY_OBSERVED

    def __deepcopy__(self, memo):
        raise TypeError("it holds a socket")


class Rebuilt(TakeAway, EzPickle):
    def __init__(self):
        EzPickle.__init__(self)


class OwnDice(TakeAway):
    """A generator that copies share bars one move at random."""

    metadata = FULLY_OBSERVED
    dice = np.random.default_rng(0)

    def step(self, action):
        assert self.mask[action], "illegal move"
        return super().step(action)

    def _info(self):
        info = super()._info()
        self.mask = info["action_mask"]
        if self.mask.sum() > 1:
            self.mask[self.dice.choice(np.flatnonzero(self.mask))] = False
        return info


def match(env, opponent, games):
    found, rng = source.find(env), np.random.default_rng(0)
    with contextlib.closing(SerialBatch(found, discover_spec(found), 3)) as envs:
        scoring = evaluator.play_episodes(FirstLegal(), envs, games, 100, rng, opponent)
        return evaluator.finish(scoring).returns


def test_returns_are_the_policy_s_in_both_seats():
    # Filling the board in order, player 0 wins on the diagonal.
    mirror = evaluator.as_opponent(FirstLegal(), 3)
    assert match("openspiel/tic_tac_toe", mirror, 7) == [1, -1, 1, -1, 1, -1, 1]


@pytest.mark.parametrize("env", ["openspiel/tic_tac_toe", TakeAway])
@pytest.mark.parametrize("opponent", ["minimax", "mcts:50"])
def test_searching_opponents_beat_a_naive_player_more_than_random_does(env, opponent):
    searched, random = (match(env, players.built_in(name), 30) for name in (opponent, "random"))
    assert np.mean(searched) < -0.6 < np.mean(random)


def test_minimax_agrees_with_open_spiel_s_across_extra_turns():
    game, solver, rng = (
        pyspiel.load_game("dots_and_boxes"),
        minimax.Minimax(),
        np.random.default_rng(0),
    )
    values = []
    for moves in [6, 7, 8, 9] * 10:
        state = game.new_initial_state()
        for _ in range(moves):
            state.apply_action(rng.choice(state.legal_actions()))
        values.append(max(solver.action_values(state).values()))
        assert values[-1] == independent.alpha_beta_search(game, state)[0]
    assert set(values) == {-1, 0, 1}


def test_minimax_refuses_a_large_game(monkeypatch):
    monkeypatch.setattr(minimax, "MAX_POSITIONS", 500)
    with pytest.raises(UserError, match="Use mcts:N"):
        match("openspiel/connect_four", players.built_in("minimax"), 2)


def test_searching_leaves_the_user_s_game_as_it_was():
    environment = Environment(source.find(TakeAway))
    heaps = environment.reset(0).observation[0].tolist()
    for name in ("minimax", "mcts:20"):
        players.built_in(name)([environment], np.random.default_rng(0))
    assert environment.env.heaps.tolist() == heaps


def test_mcts_keeps_to_legal_moves_when_copies_roll_differently():
    assert set(match(OwnDice, players.built_in("mcts:30"), 6)) <= {-1, 1}


def test_a_game_with_ezpickle_is_copied_in_its_position():
    assert match(Rebuilt, players.built_in("minimax"), 6) == match(
        TakeAway, players.built_in("minimax"), 6
    )


def test_a_game_that_cannot_be_copied_names_the_opponents_that_remain(caplog):
    found = source.find(Uncopyable)
    spec = discover_spec(found)
    with pytest.raises(UserError, match="remain are random and another run"):
        matches.training_opponent("mcts:5", found, spec)
    assert matches.training_opponent("", found, spec) == "random"
    assert "socket" in caplog.text


def test_the_tally_and_its_wilson_interval():
    tally = matches.tally([1, -1] * 2 + [1, 0] * 2 + [1, 1])
    assert (tally["wins"], tally["draws"], tally["losses"], tally["score"]) == (6, 2, 2, 0.7)
    assert tally["seats"] == [dict(wins=5, draws=0, losses=0), dict(wins=1, draws=2, losses=2)]
    assert tally["interval"] == pytest.approx([0.3968, 0.8922], abs=1e-4)


@pytest.mark.parametrize("opponent", ["mcts:20", "minimax"])
@pytest.mark.parametrize(
    "env",
    [
        *(functools.partial(coins.Calls, way) for way in ("np_random", "global_numpy", "closure")),
        coins.ReflippedCalls,
        coins.ZooCalls,
    ],
)
def test_no_opponent_foresees_a_coin_or_moves_the_real_dice(env, opponent):
    game, rng, won = Environment(source.find(env)), np.random.default_rng(0), []
    for seed in range(60):
        game.reset(seed), game.step(0)
        (move,) = players.built_in(opponent)([game], rng)
        won.append(game.step(move).reward)
        game.reset(seed), game.step(0)
        assert game.step(move).reward == won[-1]
    assert abs(np.mean(won)) < 0.45


def test_a_game_that_may_hide_something_is_not_searched(caplog):
    found = source.find(coins.SealedCalls)
    spec = discover_spec(found)
    for name in ("mcts:20", "minimax"):
        with pytest.raises(UserError, match="fully_observed"):
            matches.training_opponent(name, found, spec)
        assert matches.able_opponent("", name, found, spec) == "random"
    caplog.clear()
    assert matches.training_opponent("", found, spec) == "random"
    assert "random moves" in caplog.text and 'metadata = {"fully_observed": True}' in caplog.text


class Stalemate(gymnasium.Env):
    """Action 1 wins on the first move. After that nothing does, and no rule ends the game."""

    metadata = FULLY_OBSERVED
    observation_space = gymnasium.spaces.Box(0, np.inf, (1,))
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, shows_moves=False):
        self.shows_moves = shows_moves

    def reset(self, *, seed=None, options=None):
        self.moves = 0
        return np.float32([0]), {"to_play": 0}

    def step(self, action):
        won, self.moves = bool(action and not self.moves), self.moves + 1
        shown = np.float32([self.moves if self.shows_moves else 1])
        return shown, float(won), won, False, {"to_play": self.moves % 2}


@pytest.mark.parametrize("shows_moves", [False, True])
def test_an_opponent_spends_little_on_a_dead_position(shows_moves, monkeypatch):
    game = Environment(source.find(lambda: Stalemate(shows_moves)))
    opponent, rng, steps = players.built_in("mcts:3"), np.random.default_rng(0), itertools.count()
    step = Stalemate.step
    monkeypatch.setattr(Stalemate, "step", lambda *x: (next(steps), step(*x))[1])
    game.reset(0), game.step(0)
    for _ in range(90):
        game.step(opponent([game], rng)[0])
    assert next(steps) < (25_000 if shows_moves else 1000)
    game.reset(0)
    assert opponent([game], rng) == [1]


def test_a_game_that_goes_round_in_circles_is_a_draw():
    found, rng = source.find(Stalemate), np.random.default_rng(0)
    with contextlib.closing(SerialBatch(found, discover_spec(found), 1)) as envs:
        match = FirstLegal(), envs, 3, 10_000, rng, players.built_in("mcts:5")
        result = evaluator.finish(evaluator.play_episodes(*match))
    assert result.returns == [0, -1, 0] and result.env_steps == 200 + 1 + 200


def test_self_play_that_would_get_stuck_is_refused_for_want_of_a_limit():
    found = source.find(Stalemate)
    spec = discover_spec(found)
    with pytest.raises(UserError, match="--max_episode_steps="):
        matches.training_opponent("", found, spec)
    limited = dataclasses.replace(found, max_episode_steps=20)
    assert matches.training_opponent("", limited, spec) == "mcts:20"
