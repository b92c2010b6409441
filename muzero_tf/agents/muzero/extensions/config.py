"""All of MuZero's flags, the checks on them, and the recipe that a new run takes."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any, ClassVar

from muzero_tf.agents.muzero.config import PaperConfig
from muzero_tf.agents.muzero.extensions.afterstates import AfterstatesConfig
from muzero_tf.agents.muzero.extensions.augmentation import AugmentationConfig
from muzero_tf.agents.muzero.extensions.board_model import BoardModelConfig
from muzero_tf.agents.muzero.extensions.chance_codes import ChanceCodesConfig
from muzero_tf.agents.muzero.extensions.consistency import ConsistencyConfig
from muzero_tf.agents.muzero.extensions.custom import CustomConfig
from muzero_tf.agents.muzero.extensions.exploration import ExplorationConfig
from muzero_tf.agents.muzero.extensions.greedy_bootstrap import GreedyBootstrapConfig
from muzero_tf.agents.muzero.extensions.gumbel import GumbelConfig
from muzero_tf.agents.muzero.extensions.reanalyse import ReanalyseConfig
from muzero_tf.agents.muzero.extensions.reconstruction import ReconstructionConfig
from muzero_tf.agents.muzero.extensions.rnd import RndConfig
from muzero_tf.agents.muzero.extensions.running_scales import RunningScalesConfig
from muzero_tf.agents.muzero.extensions.sampled_actions import SampledActionsConfig
from muzero_tf.agents.muzero.extensions.shared_bootstrap import SharedBootstrapConfig
from muzero_tf.agents.muzero.extensions.simulator import SimulatorConfig
from muzero_tf.agents.muzero.extensions.symmetries import SymmetriesConfig
from muzero_tf.envs.adapters import openspiel
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.envs.survey import Survey
from muzero_tf.errors import UserError

_LONGEST_OPENING = 40
_CHANCE_CODES = 16
_MOST_BINS = 601
_SPARE_ROOM = 4  # Good play earns more than random play does.
_USUAL_RATE = 0.001  # That of `one_player.flags`.
_DISCRETE_AND_CONTINUOUS = {
    "steps_per_update": (8.0, 1.0),
    "num_envs": (32, 4),
    "max_env_steps": (200_000, 100_000),
    "warmup_steps": (1000, 2000),
    "eval_every_steps": (5000, 2500),
    "tau": (0.02, 0.01),
    "learning_rate_floor": (0.3, 1.0),
}


@dataclasses.dataclass(frozen=True)
class MuZeroConfig(
    CustomConfig,
    SymmetriesConfig,
    SimulatorConfig,
    RndConfig,
    BoardModelConfig,
    AfterstatesConfig,
    ChanceCodesConfig,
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
        "state_values",
        "discrete",
        "sampled",
        "chance",
        "discrete_chance",
        "pixels",
        "game",
        "board_game",
        "large_board_game",
        "simulator",
        "simulator_game",
        "simulator_board_game",
    )
    COMPANIONS: ClassVar[dict[str, str]] = {"optimizer": "learning_rate"}
    WORKED_OUT: ClassVar[dict[str, str]] = PaperConfig.WORKED_OUT | {
        "eval_opponent": "in a game for two, mcts:20, or random if that cannot play",
        "network": "residual for an image, unless the recipe says otherwise",
        "random_opening_moves": "in a game for two, half of a random game's length",
        "value_support": "in a game for two, it fits the game's returns",
        "reward_support": "in a game for two, it fits the game's returns",
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.q_min >= self.q_max:
            raise UserError("--q_min must be below --q_max.")

    def unmet_needs(self) -> dict[str, tuple[str, ...]]:
        needs = super().unmet_needs()
        if self.q_normalization != "bounds":
            needs["--q_normalization=bounds"] = ("q_min", "q_max")
        if not self.target_network:
            needs["--target_network"] = ("tau", "act_with_target")
        return needs

    @classmethod
    def for_warm_start(cls, inherited: Mapping[str, Any]) -> dict[str, Any]:
        """With afterstates it starts at three times its usual rate, if that is going to fall.

        Its layers are normalised, so a step changes them less as their weights grow. At the usual
        rate, a trained agent keeps habits that a new one would never form.
        """
        is_usual = inherited.get("afterstates") and inherited.get("learning_rate") == _USUAL_RATE
        return (
            {"learning_rate": 3 * _USUAL_RATE}
            if is_usual and inherited["learning_rate_floor"] < 1
            else {}
        )

    @classmethod
    def recipe_for(cls, survey: Survey, given: Mapping[str, Any]) -> tuple[str, str]:
        if given.get("model", cls.model) != "simulator":
            return cls.choose_recipe(survey)
        if not survey.spec.two_player:
            return "simulator", "the simulator is the model, and there is one player"
        name = "simulator_board_game" if survey.spec.has_image else "simulator_game"
        return name, "the simulator is the model of a game for two"

    @classmethod
    def choose_recipe(cls, survey: Survey) -> tuple[str, str]:
        """One recipe serves every task for one player.

        A subclass's layers and loss are written for a deterministic model with a value head. It
        takes the first release's recipes, chosen as that release chose them.
        """
        spec = survey.spec
        if spec.two_player:
            if not spec.has_image:
                return "game", "it is a game for two"
            name = "large_board_game" if spec.is_downsampled else "board_game"
            return name, "it is a game for two on a board"
        if not cls.is_customized():
            return "one_player", "there is one player"
        if spec.action_vector:
            chosen = {"sampled": "its actions are vectors"}
        else:
            chosen = {"discrete": "its actions are Discrete"}
        if survey.has_chance():
            chosen["chance" if spec.action_vector else "discrete_chance"] = "its steps are random"
        if spec.has_image:
            chosen["pixels"] = "it shows an image"
        return ",".join(chosen), " and ".join(chosen.values())

    @classmethod
    def fitted(cls, name: str, survey: Survey) -> Any:
        """`one_player.flags` or `game.flags` in `flags/recipes/` gives the reason for each."""
        spec = survey.spec
        continuous = spec.action_dtype == "float32"
        if name == "discount":
            return survey.discount(longest=250 if continuous and survey.can_terminate() else 100)
        if name == "td_steps":
            one_step = survey.has_heavy_tail() or (continuous and not survey.can_terminate())
            one_step = one_step or survey.brief_length() > 0
            return 1 if one_step else max(3, round(0.03 / (1 - cls.fitted("discount", survey))))
        if name.endswith("_support"):
            return cls._support_end(name, survey)
        if name.endswith("_bins"):
            end = math.ceil(cls._support_end(name.replace("bins", "support"), survey))
            return min(max(2 * end + 1, getattr(cls, name)), _MOST_BINS)
        if name == "paid_steps":
            return survey.brief_length() or cls.paid_steps
        if spec.two_player and name in ("max_env_steps", "eval_every_steps"):
            budget = min(max(130 * spec.random_game_length**3, 50_000), 2_000_000)
            return int(round(budget if name == "max_env_steps" else max(budget / 15, 25_000), -3))
        if name == "chance_codes":  # Only a game's own word rules chance out.
            certain = spec.game and openspiel.is_deterministic(spec.game)
            return 0 if certain or cls.is_customized() else _CHANCE_CODES
        if name == "priority_alpha":
            return 0.5 if survey.has_sparse_rewards() else 0.0
        if name == "random_move_share":
            return 0.3 if not spec.action_vector and survey.wanders() else 0.0
        side = spec.picture_side
        values: dict[str, Any] = {
            "network": "conv" if spec.has_image else "mlp",
            "history": 3 if spec.shows_single_frames else 0,
            "augment_shift": max(side // 20, 1) if side >= 10 else 0,
            "num_simulations": 16 if spec.action_vector else 8,
            "replay_capacity": 100_000 if spec.has_image else 200_000,
            "max_eval_share": 0.15 if spec.has_image else 0.6,
            "updates_per_call": 4 if side >= 20 else 16,
        }
        values |= {name: pair[continuous] for name, pair in _DISCRETE_AND_CONTINUOUS.items()}
        return values[name] if name in values else super().fitted(name, survey)

    @classmethod
    def _support_end(cls, name: str, survey: Survey) -> float:
        """A game's follows from its returns. Else the largest reward may come at each step."""
        if survey.spec.two_player:
            return cls.worked_out(survey.spec)[name]
        steps = survey.horizon(cls.discount) if name == "value_support" else _SPARE_ROOM
        return float(max(math.ceil(_squashed(steps * survey.largest_reward())), getattr(cls, name)))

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
            largest = 1.0 if spec.largest_return in (0, 1) else _SPARE_ROOM * spec.largest_return
            end = math.ceil(100 * _squashed(largest)) / 100
            values |= {"value_support": end, "reward_support": end}
        return values


def _squashed(x: float) -> float:
    """The paper's transform h, without TensorFlow."""
    return math.sqrt(x + 1) - 1 + 1e-3 * x
