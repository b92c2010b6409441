"""PPO's settings."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from muzero_tf.agents.actor_critic.config import ActorCriticConfig
from muzero_tf.config.options import option
from muzero_tf.core.config import Pacing
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.envs.survey import Survey

_OF_SELF_PLAY = ("magnet_weight", "magnet_tau", "kl_weight")
_TEAM_AND_CONTEST = {
    "magnet_weight": (0.0, 0.2),
    "kl_weight": (0.0, 1.0),
    "entropy_weight": (0.02, 0.15),
}


@dataclasses.dataclass(frozen=True)
class PpoConfig(ActorCriticConfig):
    """The magnet of self-play, and the exploration bonus."""

    RECIPES = (*ActorCriticConfig.RECIPES, "self_play")

    magnet_weight: float = option(
        0.0,
        "The coefficient of the KL to the magnet, an average of past weights. That is what ships.",
        at_least=0,
        fixed=True,
    )
    magnet_tau: float = option(
        0.02,
        "How far the magnet moves toward the policy after each segment.",
        at_least=0,
        at_most=1,
    )

    kl_weight: float = option(
        0.0, "The coefficient of the KL to the policy that acted.", at_least=0
    )
    rnd: bool = option(False, "Add the bonus of random network distillation.", fixed=True)
    rnd_features: int = option(512, "Outputs of the random network.", at_least=1, fixed=True)
    rnd_warmup_steps: int = option(
        2_000, "Steps of random play that only set the scale of the bonus's inputs.", at_least=0
    )
    rnd_train_share: float = option(
        0.25, "The share of each minibatch that the predictor trains on.", above=0, at_most=1
    )
    intrinsic_discount: float = option(
        0.99, "The bonus's gamma.", at_least=0, at_most=1, fixed=True
    )
    extrinsic_weight: float = option(
        2.0, "With the bonus, the coefficient of the reward's advantage.", at_least=0
    )
    intrinsic_weight: float = option(1.0, "The coefficient of the bonus's advantage.", at_least=0)

    @property
    def num_values(self) -> int:
        """The bonus has a value head of its own."""
        return 1 + self.rnd

    @property
    def pacing(self) -> Pacing:
        """No policy lag."""
        return Pacing(segments_ahead=0)

    def unmet_needs(self) -> dict[str, tuple[str, ...]]:
        """Every flag of its own belongs to the magnet or to the bonus."""
        own = self.options().keys() - ActorCriticConfig.options().keys()
        needs = (
            {} if self.rnd else {"--rnd": tuple(sorted(x for x in own if x not in _OF_SELF_PLAY))}
        )
        needs |= {} if self.magnet_weight else {"--magnet_weight above 0": ("magnet_tau",)}
        return super().unmet_needs() | needs

    @classmethod
    def choose_recipe(cls, spec: EnvSpec, given: Mapping[str, Any]) -> tuple[str, str]:
        if spec.multiplayer:
            return "self_play", "it is a game for several"
        return super().choose_recipe(spec, given)

    @classmethod
    def worked_out(cls, spec: EnvSpec) -> dict[str, Any]:
        return {"network": "conv"} if spec.multiplayer and spec.picture_side else {}

    @classmethod
    def fitted(cls, name: str, survey: Survey) -> Any:
        """`flags/recipes/self_play.flags` gives the reasons."""
        if name in _TEAM_AND_CONTEST:
            return _TEAM_AND_CONTEST[name][survey.spec.competitive]
        if name == "max_env_steps":
            return int(round(min(500_000 * max(survey.spec.random_game_length, 1), 2e6), -4))
        if name == "discount" and survey.spec.multiplayer and survey.always_terminates():
            return 1.0
        return super().fitted(name, survey)
