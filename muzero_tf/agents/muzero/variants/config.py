"""The flags of the later papers, the checks on all flags, and what a subclass may override."""

import dataclasses
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from muzero_tf.agents.muzero.config import PaperConfig, Sizes
from muzero_tf.config.options import option
from muzero_tf.core import requirements
from muzero_tf.envs import limits as observation_limits
from muzero_tf.envs.adapters import openspiel
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.envs.survey import Survey
from muzero_tf.errors import UserError

if TYPE_CHECKING:  # `--help` reads this file, and must not wait for them.
    import keras
    import tensorflow as tf

_LONGEST_OPENING = 40
_CERTAIN = {"td_steps": 5, "shared_bootstrap": True}
_WITH_CHANCE = dict(chance_codes=16, act_with_target=True, tau=0.02, td_steps=1)
_MOST_BINS = 601
_SPARE_ROOM = 4  # Good play earns more than random play does.
_FOR_LEARNED_MODELS = (
    *("chance_codes", "unroll_steps", "reward_support", "reward_bins", "consistency_weight"),
    *("reconstruction_weight", "reanalyse_share", "shared_bootstrap"),
)


class Unroll(NamedTuple):
    """What a subclass's `loss` is given: the model, unrolled for K steps from B positions."""

    states: "tf.Tensor"  # `[B, K + 1, ...]` hidden states, the root's first.
    actions: "tf.Tensor"  # `[B, K, sizes.action]` what led from each to the next.
    real: "tf.Tensor"  # `[B, K + 1]` 1 where a real step was taken from the state, and else 0.
    policy_logits: "tf.Tensor"  # `[B, K + 1, sizes.policy]`
    policy_targets: "tf.Tensor"  # `[B, K + 1, A]` the search's weights.
    values: "tf.Tensor"  # `[B, K + 1]` predictions, in reward units.
    value_targets: "tf.Tensor"  # `[B, K + 1]`
    rewards: "tf.Tensor"  # `[B, K]` predictions.
    reward_targets: "tf.Tensor"  # `[B, K]`
    terms: "Mapping[str, tf.Tensor]"  # By name, MuZero's own `[B]` losses, times their weights.
    layers: "Mapping[str, keras.Layer]"  # By name, those that `make_layers` added.


@dataclasses.dataclass(frozen=True)
class MuZeroConfig(PaperConfig):
    """The paper's flags and the later ones, whose defaults turn nothing on."""

    RECIPES = ("one_player", "game", "simulator", "simulator_game", "paper")
    COMPANIONS: ClassVar[dict[str, str]] = {"optimizer": "learning_rate"}
    WORKED_OUT: ClassVar[dict[str, str]] = PaperConfig.WORKED_OUT | {
        "eval_opponent": "in a game for two, mcts:20, or random if that cannot play",
        "network": "residual for an image, unless the recipe says otherwise",
        "random_opening_moves": "in a game for two, half of a random game's length",
        "value_support": "in a game for two, it fits the game's returns",
        "reward_support": "in a game for two, it fits the game's returns",
    }

    search: str = option("puct", "MuZero's search, or Gumbel MuZero's.", choices=("puct", "gumbel"))
    gumbel_actions: int = option(16, "Gumbel's m, the root actions considered.", at_least=1)
    gumbel_value_scale: float = option(0.1, "Gumbel's c_scale, the weight of Q.", above=0)
    num_sampled_actions: int = option(
        8, "The actions that each node tries, unless they are Discrete.", at_least=2, fixed=True
    )
    uniform_prior_share: float = option(
        0.0,
        "The share of the root's prior over Discrete actions that is even.",
        at_least=0,
        at_most=1,
    )
    random_move_share: float = option(
        0.0,
        "The share of the actors' Discrete moves that are random. It halves as --temperature does.",
        at_least=0,
        at_most=1,
    )

    chance_codes: int = option(
        0,
        "The number of learned chance outcomes of a step. 0 makes the model deterministic.",
        at_least=0,
        at_most=256,
        fixed=True,
    )
    consistency_weight: float = option(
        0.0, "The weight of matching unrolled states to the real ones.", at_least=0, fixed=True
    )
    reconstruction_weight: float = option(
        0.0, "The weight of reading observations back from hidden states.", at_least=0, fixed=True
    )
    symmetries: bool = option(
        False,
        "Show each training position under one of the symmetries that the environment declares.",
        fixed=True,
    )

    shared_bootstrap: bool = option(
        False,
        "Bootstrap all unrolled steps from the one state K + n steps on, which saves K network "
        "calls a position.",
    )
    reanalyse_share: float = option(
        0.0,
        "The share of each batch, one row at least, that is searched again for targets.",
        at_least=0,
        at_most=1,
    )
    reanalyse_simulations: int | None = option(
        None, "Simulations of such a search, if not as many as for a move.", at_least=1
    )
    reanalyse_value_weight: float = option(
        0.5, "The share of its value in the target, beside the return.", at_least=0, at_most=1
    )

    model: str = option(
        "learned",
        "Search through a model that is learned, or through copies of the environment.",
        choices=("learned", "simulator"),
        fixed=True,
    )
    chance_outcomes: int = option(
        8,
        "The outcomes of one step of a simulator that the search keeps apart. 1 takes every step "
        "to be certain.",
        at_least=1,
    )
    eval_search: str = option(
        "same",
        "The search of a simulator when evaluating and after loading, if not that of --search.",
        choices=("same", "puct", "gumbel"),
    )
    search_value_share: float = option(
        0.5,
        "The share of a simulator search's own value in the target, beside the n-step return.",
        at_least=0,
        at_most=1,
    )
    limits: str = option(
        "",
        f"{observation_limits.HELP} Exploring does too.",
        fixed=True,
        read=observation_limits.read,
    )

    def make_layers(self, sizes: Sizes) -> "Mapping[str, keras.Layer]":
        """A subclass's new layers, by name. They are trained and saved with the others.

        `representation`, `dynamics` and `prediction` take the place of MuZero's own.
        """
        return {}

    def loss(self, unroll: Unroll) -> "tuple[tf.Tensor, Mapping[str, tf.Tensor]]":
        """Each position's `[B]` loss and, by tag, tensors whose means to log."""
        return sum(unroll.terms.values()), {}

    @property
    def plans_with_simulator(self) -> bool:
        return self.model == "simulator"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.q_min >= self.q_max:
            raise UserError("--q_min must be below --q_max.")
        if self.dataset and self.plans_with_simulator and self.search_value_share:
            raise UserError("A --dataset holds no values of searches. Give --search_value_share=0.")

    def check(self, spec: EnvSpec) -> None:
        """Raises `UserError` if the flags do not fit the environment."""
        requirements.searchable(spec)
        requirements.no_history_in_games(self, spec)
        requirements.image_unless(self, spec, network="mlp", augment_shift=0, augment_intensity=0)
        requirements.shift_within_image(self.augment_shift, spec)
        if observation_limits.Limits.of(spec, self.limits) and (
            spec.multiplayer or not self.plans_with_simulator
        ):
            who = observation_limits.WHO_FORECASTS
            raise UserError(f"--limits need one player, and a forecast of the observation. {who}")
        if self.memory and self.symmetries:
            raise UserError("--symmetries cannot turn what is remembered. Give --memory=false.")
        reads_back = self.reconstruction_weight and not self.plans_with_simulator
        if reads_back and self.planar and spec.is_downsampled:
            raise UserError("--reconstruction_weight must be 0 for an image that is downsampled.")

    def unmet_needs(self) -> dict[str, tuple[str, ...]]:
        needs, searches = super().unmet_needs(), {self.search}
        if self.plans_with_simulator:
            searches.add(self.eval_search)
            needs["--model=learned"] = _FOR_LEARNED_MODELS
        else:
            needs["--model=simulator"] = ("search_value_share",)
        if "puct" not in searches:
            needs["--search=puct"] = tuple(self.puct_constants)
        if "gumbel" not in searches:
            needs["--search=gumbel"] = ("gumbel_actions", "gumbel_value_scale")
        if self.q_normalization != "bounds":
            needs["--q_normalization=bounds"] = ("q_min", "q_max")
        if self.normalize_rewards:
            supports = ("value_support", "value_bins", "reward_support", "reward_bins")
            needs["--normalize_rewards=false"] = supports
        if not self.target_network:
            needs["--target_network"] = ("tau", "act_with_target")
        if not self.reanalyse_share:
            needs["--reanalyse_share"] = ("reanalyse_simulations", "reanalyse_value_weight")
        return needs

    @classmethod
    def choose_recipe(cls, spec: EnvSpec, given: Mapping[str, Any]) -> tuple[str, str]:
        players = "it is a game" if spec.multiplayer else "there is one player"
        if given.get("model", cls.model) == "simulator":
            name = "simulator_game" if spec.multiplayer else "simulator"
            return name, f"the simulator is the model, and {players}"
        return "game" if spec.multiplayer else "one_player", players

    @classmethod
    def fitted(cls, name: str, survey: Survey) -> Any:
        """The recipes in `flags/recipes/` give the reason for each."""
        spec = survey.spec
        if name.endswith("_support"):
            return cls._support_end(name, survey)
        if name.endswith("_bins"):
            end = math.ceil(cls._support_end(name.replace("bins", "support"), survey))
            return min(max(2 * end + 1, getattr(cls, name)), _MOST_BINS)
        if name in _WITH_CHANCE | _CERTAIN:  # Only a game's own word rules chance out.
            is_certain = spec.game and openspiel.is_deterministic(spec.game)
            return (_CERTAIN if is_certain else _WITH_CHANCE).get(name, getattr(cls, name))
        if name == "random_move_share":
            return 0.3 if not spec.action_vector and survey.wanders() else 0.0
        budget = min(max(130 * spec.random_game_length**3, 50_000), 2_000_000)
        for_games = {
            "hidden_size": 32 if spec.has_image else 128,
            "num_blocks": 1 if spec.has_image else 2,
            "reconstruction_weight": 0.0 if spec.has_image and spec.is_downsampled else 0.1,
            "max_env_steps": int(round(budget, -3)),
            "eval_every_steps": int(round(max(budget / 15, 25_000), -3)),
        }
        return for_games[name] if name in for_games else super().fitted(name, survey)

    @classmethod
    def _support_end(cls, name: str, survey: Survey) -> float:
        """A game's follows from its returns. Else the largest reward may come at each step."""
        if survey.spec.multiplayer:
            return cls.worked_out(survey.spec)[name]
        steps = survey.horizon(cls.discount) if name == "value_support" else _SPARE_ROOM
        return float(max(math.ceil(_squashed(steps * survey.largest_reward())), getattr(cls, name)))

    @classmethod
    def worked_out(cls, spec: EnvSpec) -> dict[str, Any]:
        """The paper's network for an image, and what a game's length and returns call for."""
        values: dict[str, Any] = {"network": "residual"} if spec.has_image else {}
        if spec.multiplayer:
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
