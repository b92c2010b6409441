"""An outside agent goes through the whole loop."""

import dataclasses

import keras
import numpy as np
import pytest
import tensorflow as tf

import muzero_tf
from muzero_tf import UserError, extend
from muzero_tf.training.launch import new_run
from muzero_tf.training.setup import request
from tests import runs
from tests.runs import TINY_MUZERO

EXAMPLE = "examples.gated_muzero:GatedMuZero"


@pytest.mark.slow
def test_the_example_trains_resumes_and_exports(tmp_path):
    assert len((runs.ROOT / "examples/gated_muzero.py").read_text().splitlines()) < 50
    flags = TINY_MUZERO | dict(agent=EXAMPLE, inverse_weight=2)
    whole = muzero_tf.fit(**flags, run_dir=tmp_path / "whole")
    halves = tmp_path / "halves"
    first = runs.run_binary("train", **flags | dict(run_dir=halves, max_env_steps=240))
    assert first.returncode == 0, first.stderr
    earlier = runs.latest_weights(halves)
    muzero_tf.fit(run_dir=halves, max_env_steps=480, inverse_weight=2, allow_imports=True)
    assert runs.same_weights(whole, halves)
    for path in ("inverse/0/kernel", "dynamics/1/recurrent_kernel"):
        assert (earlier[path] != runs.latest_weights(whole)[path]).any()
    assert ("scalars", "loss/inverse") in runs.event_steps(whole)
    assert request.read_config(whole.run_dir / "config.flags")["inverse_weight"] == 2

    with pytest.raises(UserError, match="allow_imports"):
        muzero_tf.load(whole)
    exported = runs.run_binary("export", "--allow_imports", run_dir=whole.run_dir)
    assert exported.returncode == 0, exported.stderr
    model = tf.saved_model.load(whole.run_dir / "export")
    agent = muzero_tf.load(whole, allow_imports=True)
    seen = np.random.default_rng(0).normal(size=(20, 2)).astype(np.float32)
    served = model.signatures["serving_default"](
        observation=seen, legal_actions=np.ones((20, 2), bool)
    )
    assert served["action"].numpy().tolist() == [agent.act(row) for row in seen]


class Heads(keras.Layer):
    def __init__(self, *widths):
        super().__init__()
        self.heads = [keras.layers.Dense(width) for width in widths]

    def call(self, state):
        return [head(state) for head in self.heads]


@dataclasses.dataclass(frozen=True)
class Replaced(extend.MuZeroConfig):
    """Its loss leaves the value's head without a gradient."""

    num_simulations: int = 3
    weight_decay: float = 0.0
    fault: str = ""

    def make_layers(self, sizes):
        heads = Heads(sizes.policy, sizes.value + (self.fault == "heads"))
        return {"representation": keras.layers.Dense(self.hidden_size), "prediction": heads}

    def loss(self, unroll):
        loss = tf.reduce_mean(unroll.values) if self.fault == "loss" else unroll.terms["policy"]
        return loss, {"own/error": tf.abs(unroll.values - unroll.value_targets)}


@pytest.mark.slow
def test_the_other_networks_and_the_whole_loss_are_replaced_on_ray_too(tmp_path):
    run = muzero_tf.fit(**TINY_MUZERO | dict(agent=Replaced), num_actors=1, run_dir=tmp_path)
    weights = runs.latest_weights(run)
    assert weights["representation/0/kernel"].shape == (2, TINY_MUZERO["hidden_size"])
    assert weights["prediction/1/bias"].any() and not weights["prediction/3/bias"].any()
    assert runs.metrics(run)[-1]["own/error"] > 0


def test_a_subclass_s_defaults_win_over_the_suited_ones_and_keep_their_checks():
    flags = dict(env="CartPole-v1", agent=f"{__name__}:Replaced")
    assert new_run(request.resolve(flags))[0].agent.num_simulations == 3
    with pytest.raises(UserError, match="at least 1"):
        request.resolve(flags | dict(num_simulations=0))


class Undecorated(extend.PpoConfig):
    epochs: int = 2


@dataclasses.dataclass(frozen=True)
class Untyped(extend.PpoConfig):
    epochs = 2


class Misspelt(extend.MuZeroConfig):
    def make_layers(self, sizes):
        return {"predictions": Heads(sizes.policy, sizes.value)}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (dict(agent="muzer"), "one of auto, lookahead, muzero"),
        (dict(agent=Heads), "subclass of a config"),
        (dict(agent=Undecorated), "needs @dataclasses.dataclass"),
        (dict(agent=Untyped), "epochs needs a type"),
        (dict(agent=Misspelt), "predictions, which nothing uses"),
        (dict(agent=EXAMPLE, inverse_wieght=1), "Did you mean --inverse_weight"),
        (dict(agent=Replaced, fault="heads"), "prediction must return logits"),
        (dict(agent=Replaced, fault="loss"), "one number for each of 8 positions"),
    ],
)
def test_a_mistake_is_named(flags, message, tmp_path):
    with pytest.raises(UserError, match=message):
        muzero_tf.fit(**TINY_MUZERO | flags, run_dir=tmp_path)
