"""All of MuZero's flags, and the recipe that a new run takes."""

import dataclasses
import math
from typing import Any, ClassVar

from muzero_tf.agents.muzero.config import PaperConfig
from muzero_tf.agents.muzero.extensions.augmentation import AugmentationConfig
from muzero_tf.agents.muzero.extensions.consistency import ConsistencyConfig
from muzero_tf.agents.muzero.extensions.custom import CustomConfig
from muzero_tf.agents.muzero.extensions.exploration import ExplorationConfig
from muzero_tf.agents.muzero.extensions.greedy_bootstrap import GreedyBootstrapConfig
from muzero_tf.agents.muzero.extensions.gumbel import GumbelConfig
from muzero_tf.agents.muzero.extensions.reanalyse import ReanalyseConfig
from muzero_tf.agents.muzero.extensions.reconstruction import ReconstructionConfig
from muzero_tf.agents.muzero.extensions.running_scales import RunningScalesConfig
from muzero_tf.agents.muzero.extensions.sampled_actions import SampledActionsConfig
from muzero_tf.agents.muzero.extensions.shared_bootstrap import SharedBootstrapConfig
from muzero_tf.envs.spec import EnvSpec

_LONGEST_OPENING = 40


@dataclasses.dataclass(frozen=True)
class MuZeroConfig(
    CustomConfig,
    ReanalyseConfig,
    ConsistencyConfig,
    ReconstructionConfig,
    AugmentationConfig,
    GreedyBootstrapConfig,
    SharedBootstrapConfig,
    RunningScalesConfig,
    SampledActionsConfig,
    ExplorationConfig,
    GumbelConfig,
):
    """The paper's flags and those of every extension. The defaults turn no extension on."""

    RECIPES = (
        "paper",
        "one_player",
        "discrete",
        "sampled",
        "chance",
        "discrete_chance",
        "pixels",
        "game",
        "board_game",
        "large_board_game",
    )
    COMPANIONS: ClassVar[dict[str, str]] = {"optimizer": "learning_rate"}
    WORKED_OUT: ClassVar[dict[str, str]] = PaperConfig.WORKED_OUT | {
        "network": "residual for an image, unless the recipe says otherwise",
        "random_opening_moves": "in a game for two, half of a random game's length",
        "value_support": "in a game for two, it fits the game's returns",
        "reward_support": "in a game for two, it fits the game's returns",
    }

    @classmethod
    def choose_recipe(cls, spec: EnvSpec) -> tuple[str, str]:
        """By the number of players, the kind of action, chance and images."""
        if spec.two_player:
            if not spec.has_image:
                return "game", "it is a game for two"
            name = "large_board_game" if spec.is_downsampled else "board_game"
            return name, "it is a game for two on a board"
        if spec.action_vector:
            chosen = {"sampled": "its actions are vectors"}
        else:
            chosen = {"discrete": "its actions are Discrete"}
        if spec.has_chance:
            chosen["chance" if spec.action_vector else "discrete_chance"] = "its steps are random"
        if spec.has_image:
            chosen["pixels"] = "it shows an image"
        return ",".join(chosen), " and ".join(chosen.values())

    @classmethod
    def worked_out(cls, spec: EnvSpec) -> dict[str, Any]:
        """The paper's network for an image, and what a game's length and returns call for."""
        values: dict[str, Any] = {"network": "residual"} if spec.has_image else {}
        if spec.two_player:
            # Without these, self-play narrows to a few lines, and never sees a mistake to punish.
            values["random_opening_moves"] = min(
                round(spec.random_game_length / 2), _LONGEST_OPENING
            )
            # A win is usually worth 1. Where points are counted, good play earns more than random.
            largest = 1.0 if spec.largest_return in (0, 1) else 4 * spec.largest_return
            end = math.ceil(100 * (math.sqrt(largest + 1) - 1 + 1e-3 * largest)) / 100
            values |= {"value_support": end, "reward_support": end}
        return values
