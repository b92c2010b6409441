"""A batch's boards, policies and actions are turned together."""

import numpy as np
import pytest

import muzero_tf
from muzero_tf.agents.muzero.targets import Targets
from tests import runs


@pytest.mark.slow
@pytest.mark.usefixtures("without_xla")
@pytest.mark.parametrize("model", ["learned", "simulator"])
def test_no_target_puts_a_move_on_a_taken_cell(model, tmp_path, monkeypatch):
    read, batches = Targets.read_batch, []
    monkeypatch.setattr(Targets, "read_batch", lambda *x: batches.append(read(*x)) or batches[-1])
    flags = runs.TINY_MUZERO | dict(max_env_steps=96)
    flags |= dict(env="openspiel/tic_tac_toe", eval_simulations=2, eval_opponent="random")
    muzero_tf.fit(**flags, model=model, symmetries=True, overlap=False, run_dir=tmp_path)
    boards = np.concatenate([batch.history.frames[0] for batch in batches])
    empty = boards.reshape(len(boards), 3, 9)[:, 0] > 0
    policies = np.concatenate([batch.policies[:, 0] for batch in batches])
    assert policies[empty].sum() == pytest.approx(len(boards))
    assert len(np.unique(empty, axis=0)) > 80  # More than replay's 96 steps hold.
    if model == "learned":
        actions = np.concatenate([batch.actions[:, 0] for batch in batches])
        assert empty[range(len(actions)), actions].all()
