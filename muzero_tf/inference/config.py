"""The flags of the binaries that use a saved agent."""

import dataclasses
from typing import Any, Literal, Self

from muzero_tf.config.options import Options, option, unknown_flag
from muzero_tf.envs import arguments, info_metrics, rules
from muzero_tf.envs import limits as observation_limits
from muzero_tf.envs.hangs import limits
from muzero_tf.envs.logs.tables.config import Columns
from muzero_tf.errors import UserError
from muzero_tf.training.config import (
    ALLOW_IMPORTS_HELP,
    BASELINE_HELP,
    ENV_KWARGS_HELP,
    read_eval_env_kwargs,
)

_LIMITS_HELP = f"{observation_limits.HELP} They are laid over the run's."
_MIXED = "By default, only PPO does, in a game for several."
_ON_LOGS = (
    *("run_dir", "checkpoint", "num_simulations", "allow_imports", "milliseconds"),
    *("dataset", "seed", "limits", "json"),
)


@dataclasses.dataclass(frozen=True)
class LoadConfig(Options):
    """Which saved agent to use."""

    run_dir: str = option("", "The run's folder, or its URL.")
    checkpoint: str = option("best", "Which weights.", choices=("best", "latest"))
    num_simulations: int | None = option(
        None,
        "The simulations of a search, or the lines of a plan, in place of the run's own. With 0, "
        "the policy moves alone.",
        at_least=0,
    )
    allow_imports: bool = option(False, ALLOW_IMPORTS_HELP)
    milliseconds: float | None = option(
        None, "Take the largest plan that this machine makes in so long, found once.", above=0
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.milliseconds and self.num_simulations is not None:
            raise UserError("--milliseconds chooses --num_simulations. Give one of them.")

    def sampling_if(self, mixes: bool) -> Self:
        """These flags, with a `--sample` that was left out decided by the agent."""
        is_open = getattr(self, "sample", False) is None
        return dataclasses.replace(self, sample=mixes) if is_open else self  # type: ignore[call-arg]

    @classmethod
    def beside(cls, loaded: "LoadConfig", **flags: Any) -> Self:
        """These flags, for an agent that has been loaded already."""
        own = cls.options().keys() - LoadConfig.options().keys()
        if unknown := sorted(flags.keys() - own):
            raise UserError(unknown_flag(unknown[0], own))
        return cls.parse({name: getattr(loaded, name) for name in LoadConfig.options()} | flags)


@dataclasses.dataclass(frozen=True)
class ExportConfig(LoadConfig):
    """Where to write a saved agent as a model that needs no part of this package."""

    format: str = option(
        "saved_model",
        "TensorFlow's own, LiteRT's for phones, or ONNX.",
        choices=("saved_model", "litert", "onnx"),
    )
    output: str = option(
        "",
        "The model's folder, or for LiteRT and ONNX a .tflite or .onnx file if you prefer. By "
        "default it goes in the run's folder.",
    )
    limits: str = option("", _LIMITS_HELP, read=observation_limits.read)
    sample: bool | None = option(
        None, f"Draw each action, by uniform numbers in one more input, `noise`. {_MIXED}"
    )
    search: bool = option(True, "Put the search or the plan inside. --nosearch leaves it out.")
    episodes: int = option(
        32,
        "With --nosearch, episodes that show what that costs. 0 plays none.",
        at_least=0,
    )
    xla: bool = option(
        False, "Compile with XLA: faster calls, after seconds of compiling for each batch size."
    )
    json: bool = option(False, "Print one JSON object.")


@dataclasses.dataclass(frozen=True)
class ServeConfig(LoadConfig):
    """Where a saved agent answers requests."""

    host: str = option("127.0.0.1", "The address to listen on. The service asks for no password.")
    port: int = option(8000, "With 0, any that is free.", at_least=0, at_most=65_535)
    limits: str = option("", _LIMITS_HELP, read=observation_limits.read)


@dataclasses.dataclass(frozen=True)
class UseConfig(LoadConfig):
    """Where a saved agent plays."""

    env: str = option(
        "", "Play this environment, not the one that scored the run. Its spaces must be the same."
    )
    env_kwargs: str | None = option(
        None,
        f"{ENV_KWARGS_HELP} By default the run's, unless --env names another.",
        read=lambda given: None if given is None else arguments.as_json(given),
    )
    eval_env: str = option("", "Another name for --env.")
    eval_env_kwargs: str = option(
        "", "Keyword arguments to lay over those of --env_kwargs.", read=read_eval_env_kwargs
    )
    seed: int = option(0, "Selects the episodes. None of them was used in training.", at_least=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.eval_env and self.env not in ("", self.eval_env):
            raise UserError("--eval_env is another name for --env here. Give one of them.")
        object.__setattr__(self, "env", self.env or self.eval_env)


@dataclasses.dataclass(frozen=True)
class EvaluateConfig(UseConfig):
    """How to score a saved agent."""

    episodes: int = option(
        100,
        "Episodes to play. Against an opponent, in each seat in turn. For PRIMA, of each task.",
        at_least=1,
    )
    max_episode_steps: int | None = option(
        None, "Cut episodes after this many steps. By default, as in training.", at_least=1
    )
    env_timeout_seconds: float | None = option(
        None, f"{limits.HELP} By default, as in training.", above=0
    )
    limits: str = option("", _LIMITS_HELP, read=observation_limits.read)
    sample: bool | None = option(None, f"Draw actions, as act(sample=True) does. {_MIXED}")
    info_metrics: str | None = option(
        None,
        f"{info_metrics.HELP} By default, the run's.",
        read=lambda given: None if given is None else info_metrics.read(given),
    )
    record: str = option(
        "", "Also write the episodes to a .csv or .parquet file, or as a Minari dataset."
    )
    baseline: str = option("", BASELINE_HELP, read=rules.read)
    dataset: str = option("", "Play nothing, and estimate the score from these logs.")
    observation_columns: str = Columns.flag("observation_columns")
    action_columns: str = Columns.flag("action_columns")
    reward_column: str = Columns.flag("reward_column")
    episode_column: str = Columns.flag("episode_column")
    time_column: str = Columns.flag("time_column")
    terminated_column: str = Columns.flag("terminated_column")
    opponent: str = option(
        "", "random, mcts:N, minimax or another run's folder. By default, as in training."
    )
    opening_moves: int | None = option(
        None, "Random moves that open each game. By default 2 against a greedy run.", at_least=0
    )
    tasks: str = option("", "For PRIMA: the tasks to score, if not all that the run learned.")
    nodes: int | None = option(None, "For PRIMA: nodes of a graph. By default 10.", at_least=2)
    people: int | None = option(None, "For PRIMA: people of a family. By default 20.", at_least=2)
    video: str = option("", "Also record episodes in this .gif, .webp, .mp4 or .webm file.")
    render: bool = option(False, "Also show episodes in a window as they are played.")
    video_episodes: int = option(1, "The episodes to record or to render.", at_least=1)
    explain: str = option(
        "", "Also draw a plan, and the model and its forecasts against an episode, in this folder."
    )
    explain_step: int = option(0, "The step of that episode whose search is drawn.", at_least=0)
    shown_steps: int = option(
        1000, "A recorded, rendered or explained episode is cut after this.", at_least=1
    )
    json: bool = option(False, "Print one JSON object.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.dataset:
            for name, each in self.options().items():
                if (
                    name not in _ON_LOGS
                    and name not in Columns.options()
                    and getattr(self, name) != each.default
                ):
                    raise UserError(f"--dataset plays no episodes, so it cannot take --{name}.")
        if self.explain and self.num_simulations == 0:
            raise UserError("--explain draws a search, so it needs --num_simulations above 0.")

    @property
    def acting(self) -> Literal["greedy", "sampled"]:
        """How the agent chooses actions."""
        return "sampled" if self.sample else "greedy"


@dataclasses.dataclass(frozen=True)
class PlayConfig(UseConfig):
    """How to play against a saved agent."""

    seat: int = option(0, "Your seat. In most games, player 0 moves first.", at_least=0)
