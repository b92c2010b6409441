"""Games for two, from training to `evaluate` and `play`."""

import io
import shutil
from pathlib import Path

import gymnasium
import pyspiel
import pytest
import tensorflow as tf

import muzero_tf
from muzero_tf import UserError, play
from muzero_tf.inference.config import EvaluateConfig, UseConfig
from muzero_tf.inference.snapshot import open_snapshot
from tests import runs
from tests.tiny_envs import FULLY_OBSERVED

pytestmark = pytest.mark.slow

SMALL = dict(hidden_size=16, head_size=16, num_envs=8, batch_size=32, warmup_steps=64, quiet=True)


class KeepOrPass(gymnasium.Env):
    """Whoever moves in state 2 gets 1, and the game ends. One move leads there from 0 and from 1.

    In state 0 action 0 keeps the turn, and in state 1 nothing does.
    """

    metadata = FULLY_OBSERVED
    observation_space = gymnasium.spaces.Discrete(3)
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state, self.player = self.np_random.integers(2, size=2)
        return self.state, {"to_play": self.player}

    def step(self, action):
        done = self.state == 2
        if (self.state, action) != (0, 0):
            self.player = 1 - self.player
        self.state = 2
        return self.state, float(done), done, False, {"to_play": self.player}

    def render(self):
        return f"state {self.state}"


@pytest.fixture(scope="module")
def tictactoe(tmp_path_factory):
    flags = dict(max_env_steps=256, eval_episodes=4, num_simulations=8, eval_simulations=None)
    run_dir = tmp_path_factory.mktemp("tictactoe")
    return str(
        muzero_tf.fit(env="openspiel/tic_tac_toe", run_dir=run_dir, **SMALL, **flags).run_dir
    )


def test_values_and_moves_follow_who_moves_next(tmp_path, monkeypatch, capsys):
    flags = dict(discount=0.9, steps_per_update=4, max_env_steps=3000, eval_simulations=None)
    flags["chance_codes"] = 0  # So that one step of the model is one move.
    flags["replay_capacity"] = 1000  # A value is that of the play in replay, so early play must go.
    run = muzero_tf.fit(env=KeepOrPass, run_dir=tmp_path, learning_rate=0.01, **SMALL, **flags)
    agent = muzero_tf.load(run)
    assert [agent.value(state) for state in range(3)] == pytest.approx([0.9, -0.9, 1], abs=0.1)
    assert agent.act(0) == 0
    assert runs.metrics(run)[-1]["loss/turn"] > 0

    networks = open_snapshot(UseConfig(run_dir=str(tmp_path))).policy.model
    # Passing in state 0 has left replay by now, so the model is asked of moves that are played.
    start = networks.representation((tf.constant([[0], [1]]),), tf.zeros((2, 0), "int32"), ())
    middle = networks.recurrent_inference(start, tf.constant([0, agent.act(1)]))
    assert middle.discount.numpy() == pytest.approx([0.9, -0.9], abs=0.05)
    end = networks.recurrent_inference(middle.state, tf.range(2))
    assert end.discount.numpy() == pytest.approx([0, 0], abs=0.05)

    monkeypatch.setattr("sys.stdin", io.StringIO("1\n1\n"))
    play.main(dict(run_dir=run.run_dir))
    assert "state 2" in capsys.readouterr().out


def test_a_game_gets_suitable_defaults(tictactoe):
    stored = set((Path(tictactoe) / "config.flags").read_text().split())
    expected = "network=residual search=gumbel value_support=0.42 random_opening_moves=4"
    assert {f"--{flag}" for flag in [*expected.split(), "eval_opponent=mcts:20"]} <= stored


def test_a_loaded_agent_takes_the_state_itself(tictactoe):
    agent, state = muzero_tf.load(tictactoe), pyspiel.load_game("tic_tac_toe").new_initial_state()
    while not state.is_terminal():
        assert abs(agent.value(state)) <= 1
        action = agent.act(state)
        assert action in state.legal_actions()
        state.apply_action(action)
    with pytest.raises(UserError, match="game is over"):
        agent.act(state)
    with pytest.raises(UserError, match=r"pyspiel\.State of that game"):
        agent.act(pyspiel.load_game("connect_four").new_initial_state())


def test_a_run_against_its_own_copy_scores_exactly_half(tictactoe, tmp_path):
    shutil.copytree(tictactoe, tmp_path / "copy")
    config = dict(run_dir=tictactoe, episodes=20)
    result = runs.score(EvaluateConfig(**config, opponent=str(tmp_path / "copy")))
    assert result["score"] == 0.5 and result["wins"] == result["losses"] > 0
    assert len(set(result["returns"][::2])) > 1, "The openings should differ."
    with pytest.raises(UserError, match="random, mcts:N or minimax"):
        runs.score(EvaluateConfig(**config, opponent="mcts"))


def test_play_asks_again_and_shows_the_search(tictactoe):
    typed = "ten\n X(1, 1)\n4\n" + "".join(f"{move}\n" for move in range(9))
    game = runs.run_binary("play", run_dir=tictactoe, num_simulations=16, stdin=typed)
    assert game.returncode == 0, game.stderr
    assert "'ten' is not one of the legal moves" in game.stdout
    assert "...\n.x.\n..." in game.stdout and "'4' is not one" in game.stdout
    table = game.stdout.partition("Value to the agent\n")[2].partition("The agent plays")[0]
    assert sum(int(row.split()[1]) for row in table.splitlines()) == 16
    assert game.stdout.endswith(("You win.\n", "The agent wins.\n", "A draw.\n"))
