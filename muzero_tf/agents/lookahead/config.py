"""The lookahead agent's settings."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

from muzero_tf.config.options import option
from muzero_tf.core.config import PlanningConfig, ReplayConfig
from muzero_tf.envs import limits as observation_limits
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.envs.survey import Survey

HORIZONS = (0, 2, 4, 8)  # Those that a run tries before it closes.
_SIMULATED_HORIZONS = (1, 8, 100)  # A true model does not stray, however far it goes.
_MOST_MODELLED = 2048  # Inputs. Of a larger observation, imagining would cost too much.
_DISCRETE_AND_CONTINUOUS = {
    "num_envs": (32, 4),
    "max_env_steps": (200_000, 100_000),
    "warmup_steps": (1000, 2000),
    "eval_every_steps": (5000, 2500),
    "tau": (0.02, 0.01),
}


@dataclasses.dataclass(frozen=True)
class LookaheadConfig(PlanningConfig):
    """The networks, the world model, the planner and the optimiser.

    A subclass may replace a part by defining `make_actor`, `make_critic` or `make_dynamics`. Each
    returns a new Keras layer from `[B, inputs]` to `[B, features]`, which the agent's own outputs
    then read. With `make_planner(model)`, it replaces the planner.
    """

    RECIPES = ("lookahead",)

    robust_scales: bool = ReplayConfig.with_default("robust_scales", True)
    act_with_target: bool = ReplayConfig.with_default("act_with_target", True)
    max_grad_norm: float = ReplayConfig.with_default("max_grad_norm", 20.0)
    priority_floor: float = ReplayConfig.with_default("priority_floor", 2.0)
    td_steps: int = ReplayConfig.with_default("td_steps", 3)

    network: str = option(
        "mlp",
        "The encoder: dense; convolutions and then dense; or residual convolutions.",
        choices=("mlp", "conv", "residual"),
        fixed=True,
    )
    num_blocks: int = option(
        0,
        "Residual blocks in the encoder. With none, and no convolutions or --torso, the actor and "
        "the critic read the observation itself.",
        at_least=0,
        fixed=True,
    )
    hidden_size: int = option(
        128, "Units of the encoder, and of the first layer after it.", at_least=2, fixed=True
    )
    head_size: int = option(
        128, "Units of the actor's and the critic's last layer.", at_least=2, fixed=True
    )
    normalization: str = option(
        "batch",
        "How the critic's layers are normalised. With batch, their weights are too.",
        choices=("batch", "layer"),
        fixed=True,
    )
    value_points: int = option(
        1,
        "Points on the critic's support. With 1, it predicts the mean alone.",
        at_least=1,
        fixed=True,
    )
    paid_steps: int = option(
        1000,
        "About the most rewards that a value adds up. A number that is far too high makes values "
        "less precise.",
        at_least=1,
        fixed=True,
    )
    consistency_weight: float = option(
        5.0, "With an encoder, the weight of predicting its next features.", at_least=0
    )
    augment_shift: int = option(0, "Training moves images by up to so many pixels.", at_least=0)
    num_sampled_actions: int = option(
        8, "The choices of categories that an update or an exploring move compares.", at_least=1
    )
    temperature: float = option(1.0, "Scales the noise that explores categories.", at_least=0)
    random_move_share: float = option(
        0.0,
        "The share of exploring moves whose categories are random. It falls to a quarter of that.",
        at_least=0,
        at_most=1,
    )

    model: str = option(
        "learned",
        "Search through a model that is learned, or through copies of the environment.",
        choices=("learned", "simulator"),
        fixed=True,
    )
    members: int = option(
        3, "Networks in the world model. With 0, there is none.", at_least=0, at_most=16, fixed=True
    )
    cell_values: int = option(
        0,
        "For a board with two axes whose cells hold at most so many different numbers: predict it "
        "row by row and column by column, and value the prediction. It needs --members=1.",
        at_least=0,
        at_most=256,
        fixed=True,
    )
    model_size: int = option(128, "Units of each of their layers.", at_least=2, fixed=True)
    num_simulations: int = option(
        32, "The lines that a plan tries. With 0, the policy plays alone.", at_least=0
    )
    eval_simulations: int | None = option(
        None, "Plan with so many lines, even if the policy alone scored better.", at_least=1
    )
    horizon: int | None = option(
        None,
        "The steps that a plan imagines before the critic judges it. By default the run tries "
        f"{', '.join(map(str, HORIZONS))} and the policy alone, and ships the best.",
        at_least=0,
        at_most=100,
    )
    limits: str = option(
        "",
        f"{observation_limits.HELP} Exploring does too.",
        fixed=True,
        read=observation_limits.read,
    )
    doubt: float = option(
        0.5, "What a line loses, in standard deviations of the members' views of it.", at_least=0
    )

    tau: float = option(
        0.01, "How far the target network moves after each update.", above=0, at_most=1
    )
    learning_rate: float = option(0.001, "AdamW's first rate.", above=0)
    learning_rate_floor: float = option(
        0.3, "The share of it that linear decay reaches at the schedule's end.", above=0, at_most=1
    )
    weight_decay: float = option(0.01, "AdamW's, as a multiple of the rate.", at_least=0)

    @property
    def has_encoder(self) -> bool:
        """Whether the actor and the critic read learned features."""
        return bool(self.torso or self.num_blocks or self.network != "mlp")

    @property
    def plans_with_simulator(self) -> bool:
        return self.model == "simulator"

    @property
    def planned_lines(self) -> int:
        """How many lines a plan tries."""
        return self.eval_simulations or self.num_simulations

    @property
    def horizons(self) -> tuple[int, ...]:
        """Those that a plan may have."""
        if self.plans_with_simulator and self.horizon is None:
            return _SIMULATED_HORIZONS
        if not (self.members or self.plans_with_simulator):
            return (0,)
        return HORIZONS if self.horizon is None else (self.horizon,)

    def own_part(self, name: str) -> Callable[..., Any] | None:
        """A subclass's `make_<name>`, if it has one."""
        return getattr(self, f"make_{name}", None)

    def unmet_needs(self) -> dict[str, tuple[str, ...]]:
        needs = super().unmet_needs()
        if not self.members:
            needs["--members above 0"] = (
                "model_size",
                "doubt",
                *["horizon"] * (not self.plans_with_simulator),
            )
        if not self.has_encoder:
            needs["an encoder"] = ("consistency_weight", "mixed_precision")
        return needs

    @classmethod
    def for_warm_start(cls, inherited: Mapping[str, Any]) -> dict[str, Any]:
        """Three times the usual rate, where no weight is kept at a fixed length.

        Under layer normalisation, a step changes a layer less as its weights grow. At the usual
        rate, a trained agent keeps habits that a new one would never form.
        """
        is_usual = inherited.get("learning_rate") == cls.learning_rate
        grows = inherited.get("normalization") == "layer"
        return {"learning_rate": 3 * cls.learning_rate} if is_usual and grows else {}

    @classmethod
    def choose_recipe(cls, spec: EnvSpec, given: Mapping[str, Any]) -> tuple[str, str]:
        """One recipe serves every task."""
        return "lookahead", "it serves every task"

    @classmethod
    def fitted(cls, name: str, survey: Survey) -> Any:
        """`flags/recipes/lookahead.flags` gives the reason for each."""
        spec = survey.spec
        continuous = spec.action_dtype == "float32"

        def seeks_goal() -> bool:
            return not continuous and survey.seeks_goal()

        def can_fall() -> bool:
            return continuous and survey.can_terminate()

        if name == "discount" and (length := survey.timed_length()):
            return max(round(1 - 0.1 / length, 4), survey.discount())
        if name == "discount" and seeks_goal():
            return survey.discount_to_goal()
        if name == "discount":
            return survey.discount(share=0.5, longest=150 if can_fall() else 100)
        if name == "td_steps":
            is_steady = not (survey.can_terminate() or survey.has_sparse_rewards())
            if is_steady or seeks_goal() or survey.has_heavy_tail() or survey.brief_length():
                return 1
            share = 0.015 if can_fall() else 0.03  # Of the horizon.
            return max(3, round(share / (1 - cls.fitted("discount", survey))))
        if name == "steps_per_update":
            return 0.5 if can_fall() else 1.0 if continuous else 8.0
        if name == "paid_steps":
            return survey.brief_length() or survey.timed_length() or cls.paid_steps
        if name == "priority_alpha":
            return 0.5 if survey.has_sparse_rewards() else 0.0
        if name == "random_move_share":
            return 0.3 if seeks_goal() or (not continuous and survey.wanders()) else 0.0
        values: dict[str, Any] = {
            "num_blocks": int(spec.has_image or not continuous),
            "normalization": "batch" if continuous else "layer",
            "value_points": 101 if continuous else 1,
            "members": 0 if spec.has_image or spec.input_size > _MOST_MODELLED else cls.members,
        }
        values |= {name: pair[continuous] for name, pair in _DISCRETE_AND_CONTINUOUS.items()}
        return values[name] if name in values else super().fitted(name, survey)
