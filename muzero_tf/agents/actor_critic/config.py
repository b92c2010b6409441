"""The settings that PPO and APPO share."""

import dataclasses
from collections.abc import Mapping
from typing import Any, ClassVar

from muzero_tf.config import knots
from muzero_tf.config.options import option
from muzero_tf.core.config import EnvAgentConfig
from muzero_tf.envs.spec import EnvSpec

_SCHEDULES = {
    "learning_rate_schedule": ("learning_rate", "learning_rate_floor"),
    "entropy_schedule": ("entropy_weight", "entropy_weight_floor"),
}


@dataclasses.dataclass(frozen=True)
class ActorCriticConfig(EnvAgentConfig):
    """The networks, the normalisers and the clipped surrogate."""

    RECIPES: ClassVar[tuple[str, ...]] = ("actor_critic_pixels", "scales")

    segment_steps: int = EnvAgentConfig.with_default("segment_steps", 32)
    eval_every_steps: int = EnvAgentConfig.with_default("eval_every_steps", 5_000)
    max_grad_norm: float = EnvAgentConfig.with_default("max_grad_norm", 0.5)

    network: str = option(
        "mlp",
        "Dense, or convolutional.",
        choices=("mlp", "conv"),
        fixed=True,
    )
    hidden_size: int = option(64, "Units of each dense layer.", at_least=2, fixed=True)
    shared_torso: bool = option(False, "Policy and value share their layers.", fixed=True)
    normalize_observations: bool = option(
        True, "Standardise inputs by running statistics.", fixed=True
    )
    normalize_returns: bool = option(
        True, "Divide rewards by the running size of their discounted sum.", fixed=True
    )
    normalize_advantages: bool = option(True, "Standardise the advantages.")
    gae_lambda: float = option(0.95, "Lambda. 0 gives one-step advantages.", at_least=0, at_most=1)
    clip_ratio: float = option(0.2, "The probability ratio is clipped to 1 ± this.", above=0)
    epochs: int = option(8, "Passes over each segment.", at_least=1)
    value_loss_weight: float = option(0.5, "The value loss's coefficient.", at_least=0)
    entropy_weight: float = option(0.01, "The entropy bonus's first coefficient.", at_least=0)
    entropy_weight_floor: float = option(
        1.0,
        "The share of it that linear decay reaches at the schedule's end.",
        at_least=0,
        at_most=1,
    )
    entropy_schedule: str = option(
        "", "In place of those two, step:value pairs with straight lines between them."
    )
    optimizer: str = option(
        "adam", "The optimiser.", choices=("adam", "rmsprop", "sgd"), fixed=True
    )
    learning_rate: float = option(0.001, "The optimiser's first rate.", above=0)
    learning_rate_floor: float = option(
        0.1, "The share of it that linear decay reaches at the schedule's end.", above=0, at_most=1
    )
    learning_rate_schedule: str = option(
        "", "In place of those two, step:value pairs, as in 0:0.001,50000:0.0001."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for flag in _SCHEDULES:
            if text := getattr(self, flag):
                knots.parse(flag, text)

    def unmet_needs(self) -> dict[str, tuple[str, ...]]:
        """A schedule takes the place of two flags."""
        replaced = {
            f"dropping --{k}, which takes its place": x
            for k, x in _SCHEDULES.items()
            if getattr(self, k)
        }
        return super().unmet_needs() | replaced

    @property
    def memory_size(self) -> int:
        """Units of the recurrent layer. 0 if there is none."""
        return 0

    @property
    def num_values(self) -> int:
        """Value heads. The first is for the environment's reward."""
        return 1

    @classmethod
    def choose_recipe(cls, spec: EnvSpec, given: Mapping[str, Any]) -> tuple[str, str]:
        """An image gets convolutions."""
        if spec.has_image:
            return "scales,actor_critic_pixels", "it sees an image"
        return "scales", "it needs only the scaling that all agents share"
