"""What an agent of your own builds on. `docs/experiments.md` shows how."""

from muzero_tf.agents.appo.config import AppoConfig
from muzero_tf.agents.dqn.config import DqnConfig
from muzero_tf.agents.lookahead.config import LookaheadConfig
from muzero_tf.agents.muzero.config import Sizes
from muzero_tf.agents.muzero.variants.config import MuZeroConfig, Unroll
from muzero_tf.agents.ppo.config import PpoConfig
from muzero_tf.config.options import option

__all__ = [
    "AppoConfig",
    "DqnConfig",
    "LookaheadConfig",
    "MuZeroConfig",
    "PpoConfig",
    "Sizes",
    "Unroll",
    "option",
]
