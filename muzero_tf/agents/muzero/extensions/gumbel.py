"""Gumbel MuZero (Danihelka et al., 2022): a search that improves the policy in few simulations."""

from __future__ import annotations

import dataclasses

from muzero_tf.agents.muzero.config import PaperConfig
from muzero_tf.agents.muzero.extensions.deferred import Extension, base
from muzero_tf.config.options import option
from muzero_tf.envs.spec import EnvSpec


@dataclasses.dataclass(frozen=True)
class GumbelConfig(PaperConfig):
    """The choice of search, and the constants of this one."""

    search: str = option("puct", "MuZero's search, or Gumbel MuZero's.", choices=("puct", "gumbel"))
    gumbel_actions: int = option(16, "Gumbel's m, the root actions considered.", at_least=1)
    gumbel_value_scale: float = option(0.1, "Gumbel's c_scale, the weight of Q.", above=0)

    def unmet_needs(self) -> dict[str, tuple[str, ...]]:
        if self.search == "gumbel":
            puct = ("pb_c_init", "pb_c_base", "dirichlet_alpha", "q_normalization")
            return super().unmet_needs() | {"--search=puct": puct}
        return super().unmet_needs() | {"--search=gumbel": ("gumbel_actions", "gumbel_value_scale")}


class Gumbel(Extension):
    """Sequential halving at the root, and completed Q-values as the policy target."""

    config: GumbelConfig

    @staticmethod
    def is_on(config: GumbelConfig, spec: EnvSpec) -> bool:
        return config.search == "gumbel"

    def run_mcts(
        self, root: base.Root, step: base.ModelStep, settings: base.SearchSettings
    ) -> base.Result:
        return base.search.gumbel(
            root,
            step,
            num_simulations=settings.simulations,
            seed=settings.seed,
            max_depth=self.config.max_depth,
            gumbel_scale=settings.temperature,
            max_considered_actions=self.config.gumbel_actions,
            value_scale=self.config.gumbel_value_scale,
        )
