"""`load` gives the weights and the player that were asked for, or says why not."""

import errno
import shutil
import zipfile

import numpy as np
import pytest

import muzero_tf
from muzero_tf import UserError
from muzero_tf.storage.archive import read_archive, write_archive
from tests import runs
from tests.storage.releases import ENV_RUNS, EXPECTED, STORED, states

pytestmark = pytest.mark.usefixtures("without_xla")


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(STORED / "release_1/dqn", tmp_path / "run")


def test_a_damaged_best_checkpoint_is_never_passed_over(run, tmp_path):
    (run / "checkpoints/best.npz").write_bytes(b"PK")
    before = runs.contents(run)
    for use in (
        lambda: muzero_tf.load(run),
        lambda: muzero_tf.fit(run_dir=run, max_env_steps=999),
        lambda: muzero_tf.fit(init_from=run, run_dir=tmp_path / "new"),
    ):
        with pytest.raises(UserError, match=r"best.npz is damaged.*--checkpoint=latest"):
            use()
    assert runs.contents(run) == before
    assert muzero_tf.load(run, "latest").act(np.zeros(4)) in (0, 1)


def test_other_weights_never_go_by_the_name_that_was_asked_for(run, tmp_path):
    (run / "checkpoints/best.npz").unlink()
    with pytest.raises(UserError, match=r"best.npz is missing.*--checkpoint=latest"):
        muzero_tf.load(run)
    state = read_archive(path := next(run.glob("checkpoints/step-*")))
    state["progress"]["best_return"] = None  # As before the first evaluation.
    write_archive(path, state)
    assert muzero_tf.load(run).evaluate(episodes=1)["checkpoint"] == "latest"
    (run / "checkpoints/step-000000009999.npz").write_bytes(b"")
    with pytest.raises(UserError, match=r"9999.npz is damaged"):
        muzero_tf.load(run, "latest")


def test_a_failure_to_read_is_named(run, monkeypatch):
    def fail(*_):
        raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr(zipfile, "ZipFile", fail)
    with pytest.raises(UserError, match=r"best.npz cannot be read: Input/output error"):
        muzero_tf.load(run)


def test_an_agent_that_needs_its_simulator_acts_alone_only_if_asked():
    name = "release_2/simulator"
    agent, (observation, _, env) = muzero_tf.load(STORED / name), next(states(name))
    for call in (lambda: agent.act(observation), lambda: agent.act_batch([observation])):
        with pytest.raises(UserError, match=r"simulator=env.*num_simulations=0"):
            call()
    alone = muzero_tf.load(STORED / name, "latest", num_simulations=0)
    assert alone.act(observation) == EXPECTED[name]["first_move_of_the_policy_alone"]
    for call in (lambda: alone.plan(observation), lambda: alone.act(observation, simulator=env)):
        with pytest.raises(UserError, match="needs a search"):
            call()


@pytest.mark.slow
@pytest.mark.parametrize("name", [x for x in ENV_RUNS if not x.endswith(("dqn", "ppo"))])
def test_every_muzero_run_plays_by_its_policy_alone(name):
    agent = muzero_tf.load(STORED / name, num_simulations=0, allow_imports=True)
    observation, mask, _ = next(states(name))
    np.testing.assert_allclose(
        agent.act_batch([observation], None if mask is None else [mask])[0],
        agent.act(observation, mask),
    )
    agent.act(observation, mask, sample=True)
    assert len(agent.evaluate(episodes=2, max_episode_steps=9)["returns"]) == 2
