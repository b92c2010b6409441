"""The flags of `check`."""

import dataclasses

from muzero_tf.config.options import Options, option
from muzero_tf.envs import arguments
from muzero_tf.envs.hangs import limits
from muzero_tf.envs.logs.tables.config import Columns
from muzero_tf.training.config import ENV_KWARGS_HELP


@dataclasses.dataclass(frozen=True)
class CheckConfig(Options):
    """Which environment to check, and for how long."""

    env: str = option("", "The environment, named as for `train`.")
    env_kwargs: str = option("", ENV_KWARGS_HELP, read=arguments.as_json)
    dataset: str = option("", "Check these logs, against the spaces of any --env.")
    observation_columns: str = Columns.flag("observation_columns")
    action_columns: str = Columns.flag("action_columns")
    reward_column: str = Columns.flag("reward_column")
    episode_column: str = Columns.flag("episode_column")
    time_column: str = Columns.flag("time_column")
    terminated_column: str = Columns.flag("terminated_column")
    action_repeat: int = option(1, "As for `train`.", at_least=1)
    max_episode_steps: int | None = option(None, "As for `train`.", at_least=1)
    steps: int = option(20_000, "Steps of random play, at most.", at_least=1)
    seconds: float = option(20.0, "Seconds of random play, at most.", above=0)
    env_timeout_seconds: float = option(limits.DEFAULT_SECONDS, limits.HELP, above=0)
    seed: int = option(0, "Selects the episodes and the actions.", at_least=0)
    json: bool = option(False, "Print one JSON object.")
