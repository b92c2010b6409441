"""One bootstrap value for all the unrolled steps of a position."""

from __future__ import annotations

import dataclasses
from typing import Any

from muzero_tf.agents.muzero.config import PaperConfig
from muzero_tf.agents.muzero.extensions.deferred import Extension, base
from muzero_tf.config.options import option
from muzero_tf.envs.spec import EnvSpec


@dataclasses.dataclass(frozen=True)
class SharedBootstrapConfig(PaperConfig):
    """Whether to share it."""

    shared_bootstrap: bool = option(
        False,
        "Bootstrap all unrolled steps from the one state K + n steps on, which saves K network "
        "calls a position.",
    )


class SharedBootstrap(Extension):
    """Step k gets a return of K + n - k rewards, so that every return ends in the same state."""

    config: SharedBootstrapConfig

    @staticmethod
    def is_on(config: SharedBootstrapConfig, spec: EnvSpec) -> bool:
        return config.shared_bootstrap

    def find_window(self, *arguments: Any) -> base.Window:
        window = super().find_window(*arguments)
        return window._replace(bootstrap=window.bootstrap[:, -1:])
