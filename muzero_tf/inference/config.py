"""The flags of the binaries that use a saved agent."""

import dataclasses

from muzero_tf.config.options import Options, option
from muzero_tf.envs import arguments
from muzero_tf.training.config import ALLOW_IMPORTS_HELP, ENV_KWARGS_HELP


@dataclasses.dataclass(frozen=True)
class LoadConfig(Options):
    """Which saved agent to use."""

    run_dir: str = option("", "The run's folder.")
    checkpoint: str = option("best", "Which weights.", choices=("best", "latest"))
    num_simulations: int | None = option(
        None, "Search this far, not as in the run's evaluations.", at_least=1
    )
    allow_imports: bool = option(False, ALLOW_IMPORTS_HELP)


@dataclasses.dataclass(frozen=True)
class ExportConfig(LoadConfig):
    """Where to write a saved agent as a SavedModel."""

    output: str = option("", "The SavedModel's folder. By default, export/ in the run's.")
    xla: bool = option(
        False, "Compile with XLA: faster calls, after seconds of compiling for each batch size."
    )
    json: bool = option(False, "Print one JSON object.")


@dataclasses.dataclass(frozen=True)
class UseConfig(LoadConfig):
    """Where a saved agent plays."""

    env: str = option("", "Play this environment, not the run's. Its spaces must be the same.")
    env_kwargs: str | None = option(
        None,
        f"{ENV_KWARGS_HELP} By default the run's, unless --env names another.",
        read=lambda given: None if given is None else arguments.as_json(given),
    )
    seed: int = option(0, "Selects the episodes. None of them was used in training.", at_least=0)


@dataclasses.dataclass(frozen=True)
class EvaluateConfig(UseConfig):
    """How to score a saved agent."""

    episodes: int = option(
        100,
        "Episodes to play. In a game for two, half in each seat. For PRIMA, of each task.",
        at_least=1,
    )
    opponent: str = option(
        "", "random, mcts:N, minimax or another run's folder. By default, as in training."
    )
    opening_moves: int | None = option(
        None, "Random moves that open each game. By default 2 against a run, else 0.", at_least=0
    )
    tasks: str = option("", "For PRIMA: the tasks to score, if not all that the run learned.")
    nodes: int | None = option(None, "For PRIMA: nodes of a graph. By default 10.", at_least=2)
    people: int | None = option(None, "For PRIMA: people of a family. By default 20.", at_least=2)
    video: str = option("", "Also record episodes in this .gif, .webp, .mp4 or .webm file.")
    video_episodes: int = option(1, "The episodes to record.", at_least=1)
    explain: str = option(
        "", "For MuZero: also draw a search tree, and the model against an episode, in this folder."
    )
    explain_step: int = option(0, "The step of that episode whose search is drawn.", at_least=0)
    shown_steps: int = option(
        1000, "A recorded or explained episode is cut after this.", at_least=1
    )
    json: bool = option(False, "Print one JSON object.")


@dataclasses.dataclass(frozen=True)
class PlayConfig(UseConfig):
    """How to play against a saved agent."""

    seat: int = option(0, "Your seat. In most games, player 0 moves first.", at_least=0, at_most=1)
