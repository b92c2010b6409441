"""The steps of the algorithm, in one class. An extension overrides the steps that it changes."""

import dataclasses
from typing import Any

import numpy as np
import tensorflow as tf

from muzero_tf import search
from muzero_tf.agents.muzero import loss, mcts, networks, targets
from muzero_tf.agents.muzero.config import PaperConfig
from muzero_tf.agents.muzero.model import LearnedModel, MakeNetwork, Model
from muzero_tf.agents.muzero.targets import Batch
from muzero_tf.core import requirements
from muzero_tf.core.acting.history import History, merge_leading_axes
from muzero_tf.envs import features
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.replay.buffer import ReplayBuffer, Sample
from muzero_tf.replay.segment import Segment
from muzero_tf.replay.table import Column

Tensors = dict[str, tf.Tensor]


@dataclasses.dataclass(frozen=True)
class MuZero:
    """The paper's algorithm for one environment. It holds no weights and no experience."""

    config: PaperConfig
    spec: EnvSpec

    def check(self) -> None:
        """Raises `UserError` if the flags do not fit the environment."""
        requirements.no_history_in_games(self.config, self.spec)
        requirements.image_unless(self.config, self.spec, network="mlp")

    def network_makers(self) -> dict[str, MakeNetwork]:
        """What makes each of the model's networks."""
        return {
            "representation": networks.Representation,
            "dynamics": networks.Dynamics,
            "outcome": networks.Outcome,
            "prediction": networks.Prediction,
        }

    def model_type(self) -> type[LearnedModel]:
        """The class that joins them."""
        return LearnedModel

    def sizes(self) -> networks.Sizes:
        """A logit for each action, and for each point of a support."""
        bins = self.config.value_bins, self.config.reward_bins
        return networks.Sizes(features.action_size(self.spec), self.spec.num_actions, *bins)

    def make_model(self, rng: np.random.Generator) -> LearnedModel:
        """A model with initial weights."""
        blueprint = networks.Blueprint(self.config, self.spec, self.sizes(), rng)
        return self.model_type()(blueprint, self.network_makers())

    def plan(
        self, model: Model, history: History, legal: tf.Tensor, settings: mcts.SearchSettings
    ) -> tuple[search.Result, Tensors]:
        """Searches from each history. Returns the result, and what replay keeps of it."""
        root = model.initial_inference(history)._replace(legal_actions=legal)
        result = self.run_mcts(root, model.recurrent_inference, settings)
        return result, {"policy": result.action_weights}

    def run_mcts(
        self, root: search.Root, step: search.ModelStep, settings: mcts.SearchSettings
    ) -> search.Result:
        """The tree search."""
        return mcts.run_mcts(self.config, root, step, settings)

    def select_action(
        self, result: search.Result, legal: tf.Tensor, exploration: tf.Tensor, seed: tf.Tensor
    ) -> tf.Tensor:
        """The search's own draw. `exploration` falls from 1, and is 0 in an evaluation."""
        return result.action

    def columns(self) -> dict[str, Column]:
        """What replay keeps of each search."""
        return {"policy": Column((self.spec.num_actions,), np.float32)}

    def observe(self, model: LearnedModel, segment: Segment, is_target: bool) -> None:
        """Shows new experience to a model. The paper's has no use for that."""

    def find_window(
        self, replay: ReplayBuffer, sample: Sample, rng: np.random.Generator
    ) -> targets.Window:
        """Where the steps after each position are."""
        return targets.find_window(self.config, replay, sample, rng)

    def read_batch(self, window: targets.Window) -> Batch:
        """The arrays that a train step takes."""
        return targets.read_batch(self.config, self.spec, window)

    def make_targets(self, target: LearnedModel, batch: Batch) -> Batch:
        """Adds the value targets z."""
        values = self.bootstrap_value(target, merge_leading_axes(batch.bootstrap), batch)
        by_position = tf.reshape(values, batch.bootstrap.actions.shape[:2])
        return batch._replace(values=targets.value_targets(batch, by_position))

    def bootstrap_value(self, target: Any, history: History, batch: Batch) -> tf.Tensor:
        """What an n-step return ends with: the value network's estimate."""
        return target.initial_inference(history).value

    def encode(self, model: LearnedModel, history: History, batch: Batch, view: int) -> tf.Tensor:
        """h, as training applies it. `view` numbers its uses on one batch, for augmentation."""
        return model.representation(*model.preprocess(history))

    def unroll(self, model: LearnedModel, batch: Batch) -> loss.Unrolled:
        """The model's predictions along the actions that were taken."""
        root = self.encode(model, batch.history, batch, view=1)
        return loss.unroll(model, root, batch, model.dynamics)

    def log_policy(self, unrolled: loss.Unrolled) -> tf.Tensor:
        """log p of the actions that the batch's `policies` weigh."""
        return tf.nn.log_softmax(unrolled.policy_logits)

    def loss_terms(self, unrolled: loss.Unrolled, target: LearnedModel) -> dict[str, loss.Term]:
        """The parts of the loss, by name."""
        return loss.loss_terms(unrolled, self.log_policy(unrolled), self.config.value_loss_weight)

    def value_errors(self, unrolled: loss.Unrolled) -> tuple[tf.Tensor, tf.Tensor]:
        """`[B]` v - z at the root, and the error that gives a priority of 1 (appendix G)."""
        values = unrolled.model.value_support.decode(tf.nn.softmax(unrolled.value_logits))
        return values[:, 0] - unrolled.batch.values[:, 0], unrolled.model.reward_scale()

    def total_loss(self, unrolled: loss.Unrolled, terms: Tensors) -> tuple[tf.Tensor, Tensors]:
        """The `[B]` sum of the weighted terms and, by tag, anything more to log."""
        return sum(terms.values()), {}
