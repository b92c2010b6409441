"""DQN's settings."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from muzero_tf.config.options import option
from muzero_tf.core.config import ReplayConfig
from muzero_tf.envs.spec import EnvSpec


@dataclasses.dataclass(frozen=True)
class DqnConfig(ReplayConfig):
    """The network, exploration and targets."""

    RECIPES = ("dqn", "pixels", "scales")

    batch_size: int = ReplayConfig.with_default("batch_size", 64)
    td_steps: int = ReplayConfig.with_default("td_steps", 3)
    priority_alpha: float = ReplayConfig.with_default("priority_alpha", 0.0)

    network: str = option(
        "mlp",
        "Dense, or convolutional.",
        choices=("mlp", "conv"),
        fixed=True,
    )
    hidden_size: int = option(128, "Units of each dense layer.", at_least=2, fixed=True)
    dueling: bool = option(False, "Predict Q as a value plus advantages.", fixed=True)
    double_q: bool = option(True, "The online network picks the action that the target values.")
    huber_delta: float = option(
        1.0, "The loss is square up to this error, and linear beyond.", above=0
    )
    final_epsilon: float = option(
        0.05, "The chance of a random action, once it has fallen from 1.", at_least=0, at_most=1
    )
    epsilon_steps: int = option(
        10_000, "Environment steps after the warm-up over which it falls.", at_least=1
    )
    target_every_updates: int = option(
        50, "Updates between moves of the target network.", at_least=1
    )
    tau: float = option(1.0, "How far the target network then moves. 1 copies.", above=0, at_most=1)
    learning_rate: float = option(0.001, "Adam's first rate.", above=0)
    learning_rate_floor: float = option(
        0.1, "The share of it that linear decay reaches at the schedule's end.", above=0, at_most=1
    )
    conservatism: float = option(
        0.4,
        "With a --dataset, the weight of the loss that holds down Q of actions that it lacks.",
        at_least=0,
    )
    log_frames: bool = option(
        False, "With each histogram, show TensorBoard the stacked frames that the network saw."
    )

    def unmet_needs(self) -> dict[str, tuple[str, ...]]:
        needs = super().unmet_needs()
        return needs | (
            {} if self.dataset else {"--dataset": (*needs["--dataset"], "conservatism")}
        )

    @classmethod
    def for_warm_start(cls, inherited: Mapping[str, Any]) -> dict[str, Any]:
        """Long random play would undo what it knows."""
        return {"epsilon_steps": 1}

    @classmethod
    def choose_recipe(cls, spec: EnvSpec, given: Mapping[str, Any]) -> tuple[str, str]:
        """An image gets convolutions."""
        if spec.has_image:
            return "scales,pixels", "it sees an image"
        return "dqn", "it sees no image"
