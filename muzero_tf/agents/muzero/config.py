"""The paper's hyperparameters: the pseudocode's `MuZeroConfig`."""

import dataclasses
from typing import Any, NamedTuple

from muzero_tf.config.options import option
from muzero_tf.core.config import PlanningConfig, ReplayConfig


class Sizes(NamedTuple):
    """The widths that the networks must fit."""

    action: int  # Of an action as g gets it: one-hot, or quantities from -1 to 1.
    policy: int  # Of the policy's logits.
    value: int  # Of the value's.
    reward: int  # Of the reward's.


@dataclasses.dataclass(frozen=True)
class PaperConfig(PlanningConfig):
    """Networks, search, targets and optimiser. Replay's settings are inherited."""

    network: str = option(
        "mlp",
        "Dense; convolutions into a dense model; or residual convolutions throughout.",
        choices=("mlp", "conv", "residual"),
        fixed=True,
    )
    hidden_size: int = option(64, "The hidden state's units or channels.", at_least=2, fixed=True)
    num_blocks: int = option(
        1, "Residual blocks in the representation, and in the dynamics.", at_least=1, fixed=True
    )
    head_size: int = option(64, "Hidden units of the heads.", at_least=1, fixed=True)
    value_support: float = option(
        20.0, "The value's support spans ± this, after the square root.", above=0, fixed=True
    )
    value_bins: int = option(41, "Points on the value's support.", at_least=2, fixed=True)
    reward_support: float = option(
        5.0, "The reward's support spans ± this, after the square root.", above=0, fixed=True
    )
    reward_bins: int = option(11, "Points on the reward's support.", at_least=2, fixed=True)

    normalize_rewards: bool = option(
        False, "Count rewards in their usual size, on supports that need no setting.", fixed=True
    )
    augment_shift: int = option(0, "Training moves images by up to so many pixels.", at_least=0)
    augment_intensity: float = option(
        0.0, "The deviation of training's random factor on images.", at_least=0, at_most=0.5
    )

    num_simulations: int = option(16, "Simulations for each move.", at_least=1)
    eval_simulations: int | None = option(
        None, "Simulations when evaluating and after loading, if not as many as that.", at_least=1
    )
    max_depth: int | None = option(None, "The search's depth limit.", at_least=1)
    q_normalization: str = option(
        "node",
        "Scale Q by each node's range, by the whole tree's, or by --q_min and --q_max.",
        choices=("node", "tree", "bounds"),
    )
    q_min: float = option(-1.0, "The lowest Q, for --q_normalization=bounds.")
    q_max: float = option(1.0, "The highest Q, for --q_normalization=bounds.")
    pb_c_init: float = option(1.25, "pUCT's c1.", at_least=0)
    pb_c_base: float = option(19652.0, "pUCT's c2.", above=0)
    dirichlet_alpha: float = option(0.25, "Concentration of the root's noise.", above=0)
    dirichlet_fraction: float = option(
        0.25, "The noise's share of the root's prior or samples.", at_least=0, at_most=1
    )
    temperature: float = option(
        1.0, "Of the actors' moves. It halves at 50% and at 75% of the schedule.", at_least=0
    )

    discount: float = ReplayConfig.with_default("discount", 0.997)
    unroll_steps: int = option(5, "K, the steps that the model is unrolled for.", at_least=1)
    target_network: bool = option(
        True, "Bootstrap from a target network, not from the online one.", fixed=True
    )
    tau: float = option(0.05, "How far the target network moves per update.", above=0, at_most=1)
    value_loss_weight: float = option(1.0, "The value loss's coefficient.", at_least=0)

    optimizer: str = option("sgdw", "The optimiser.", choices=("sgdw", "adamw"), fixed=True)
    learning_rate: float = option(
        0.05, "The first rate. About 0.05 suits sgdw, and about 0.002 suits adamw.", above=0
    )
    learning_rate_floor: float = option(
        0.1, "The share of it that exponential decay ends the schedule at.", above=0, at_most=1
    )
    momentum: float = option(0.9, "SGDW's momentum, or AdamW's beta 1.", at_least=0, at_most=0.9999)
    weight_decay: float = option(
        1e-4, "The share of each weight lost per update. AdamW scales it by the rate.", at_least=0
    )
    clip_per_tensor: bool = option(False, "Clip each tensor's norm, not the global one.")

    @property
    def planar(self) -> bool:
        """Whether the hidden state is a grid. A user's torso gives a vector."""
        return self.network == "residual" and not self.torso

    @property
    def puct_constants(self) -> dict[str, Any]:
        """The arguments that every pUCT search of the run is given."""
        bounded = self.q_normalization == "bounds"
        return {
            "dirichlet_alpha": self.dirichlet_alpha,
            "pb_c_init": self.pb_c_init,
            "pb_c_base": self.pb_c_base,
            "q_normalization": (self.q_min, self.q_max) if bounded else self.q_normalization,
        }

    @property
    def greedy_simulations(self) -> int:
        """Those of an evaluation, and of a loaded agent."""
        return self.eval_simulations or self.num_simulations
