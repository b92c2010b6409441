"""The settings of a run that do not depend on its agent."""

import dataclasses
import os
from collections.abc import Collection
from typing import Literal

from muzero_tf.agents import registry
from muzero_tf.config.options import Options, option
from muzero_tf.core.config import TaskAgentConfig
from muzero_tf.envs import arguments, info_metrics, rules
from muzero_tf.envs.hangs import limits
from muzero_tf.envs.logs.tables.config import Columns
from muzero_tf.envs.source import EnvSource
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.errors import UserError

ENV_KWARGS_HELP = "The environment's keyword arguments: a JSON object, or the path of a JSON file."
BASELINE_HELP = (
    "What plays the same episodes, to compare with: random, a run's folder, or module:name of a "
    "rule (observation, info) -> action, or of a class of such with a reset()."
)
ALLOW_IMPORTS_HELP = "Let a stored run that you trust import the code that it names."


def read_eval_env_kwargs(given: object) -> str:
    """As `--env_kwargs` is read, with its own name in an error."""
    try:
        return arguments.as_json(given)
    except UserError as error:
        raise UserError(str(error).replace("env_kwargs", "eval_env_kwargs")) from None


@dataclasses.dataclass(frozen=True)
class RunConfig(Options):
    """What to train, where, for how long, and how often to look."""

    agent: str = option(
        registry.AUTO,
        f"One of {', '.join(registry.CONFIGS)}; or module:name of your own agent's config. auto "
        "takes lookahead for one player, muzero for a game that a search can play and for flags "
        "that only it has, and ppo for other games.",
        fixed=True,
        read=registry.read_name,
    )
    env: str = option(
        "",
        "A Gymnasium id; module:name for a class, a factory or an id that the module registers; "
        "openspiel/<game>; pettingzoo/<id>; atari/<game>; or gym/<id>.",
        fixed=True,
    )
    env_kwargs: str = option("", ENV_KWARGS_HELP, fixed=True, read=arguments.as_json)
    action_repeat: int = option(
        1,
        "Each action is taken this many times, as one step with the sum of the rewards.",
        at_least=1,
        fixed=True,
    )
    max_episode_steps: int | None = option(
        None, "Cut every episode after this many steps, as a time limit.", at_least=1, fixed=True
    )
    init_from: str = option(
        "",
        "A run whose best weights and scales a new run starts from. The new one also takes its "
        "agent, environment and flags, but for budgets, wherever none are given. Or module:name "
        "of a rule, which the run first learns to play as.",
        fixed=True,
        read=rules.read,
    )
    baseline: str = option("", BASELINE_HELP, read=rules.read)
    observation_columns: str = Columns.flag("observation_columns")
    action_columns: str = Columns.flag("action_columns")
    reward_column: str = Columns.flag("reward_column")
    episode_column: str = Columns.flag("episode_column")
    time_column: str = Columns.flag("time_column")
    terminated_column: str = Columns.flag("terminated_column")
    recipe: str = option(
        "auto",
        "The file in flags/recipes/ whose flags a new run starts from, or several with commas "
        "between. auto picks by the environment; paper is MuZero as published. --config and the "
        "command line win over it.",
        fixed=True,
    )
    allow_imports: bool = option(False, ALLOW_IMPORTS_HELP)
    run_dir: str = option(
        "",
        "The run's folder, or a URL such as gs://bucket/run; by default a new folder under runs/. "
        "A run found there is resumed.",
    )
    resume_without_replay: bool = option(
        False, "If files of a run's replay are missing, go on from its weights without them."
    )
    seed: int = option(0, "Every random stream derives from it.", at_least=0, fixed=True)
    max_minutes: float | None = option(
        None, "Train for this long, summed over resumes. The closing scores come on top.", above=0
    )
    stop_at_return: float | None = option(None, "Stop once an evaluation scores this much.")

    eval_env: str = option(
        "",
        "The environment that scores the run and picks its best checkpoint, if not --env.",
        fixed=True,
    )
    eval_env_kwargs: str = option(
        "",
        "Its keyword arguments. Without --eval_env, they are laid over --env_kwargs.",
        fixed=True,
        read=read_eval_env_kwargs,
    )
    info_metrics: str = option("", info_metrics.HELP, read=info_metrics.read)
    eval_sample: bool = option(
        False, "Evaluations draw actions from the policy, as act(sample=True) does.", fixed=True
    )
    eval_episodes: int = option(
        16, "Episodes in an evaluation; for PRIMA, of each task.", at_least=1
    )
    eval_min_steps: int = option(
        0,
        "An evaluation starts more episodes until it has taken this many steps, so that short ones "
        "are scored in numbers.",
        at_least=0,
    )
    eval_same_episodes: bool = option(
        False, "Play the same episodes in every evaluation, so that checkpoints compare in pairs."
    )
    eval_opponent: str = option(
        "", "In a game, whom evaluations play: random, mcts:N or minimax.", fixed=True
    )
    max_eval_episode_steps: int = option(
        10_000,
        "An evaluation episode is cut short after this many steps. The default gives way to the "
        "environment's own time limit, and to --max_episode_steps.",
        at_least=1,
    )
    max_eval_share: float = option(
        0.25,
        "Skip evaluations while they have taken more than this share of all steps.",
        above=0,
        at_most=1,
    )
    log_every_steps: int = option(1_000, "Environment steps between reports.", at_least=1)
    histogram_every_steps: int = option(10_000, "Environment steps between histograms.", at_least=1)
    checkpoint_every_steps: int | None = option(
        None, "Environment steps between checkpoints.", at_least=1
    )
    checkpoint_every_minutes: float = option(2.0, "Minutes between checkpoints, at most.", above=0)
    keep_checkpoints: int = option(
        2, "The newest checkpoints that are kept, beside the best weights.", at_least=1
    )
    log_episodes: bool = option(
        False, "Print a line for each training episode, and write it to episodes.jsonl."
    )
    quiet: bool = option(False, "Print warnings only: no progress bar and no closing lines.")

    num_actors: int = option(0, "Ray actors that collect. 0 runs in one process.", at_least=0)
    ray_address: str = option(
        "",
        "host:port of a cluster's head; auto for this machine's cluster; or local for a private "
        "Ray. By default RAY_ADDRESS, or else local.",
    )
    max_wait_minutes: float | None = option(
        None, "Give up if the cluster has no room for all actors after this long.", above=0
    )
    actor_gpus: float = option(0.0, "Each actor's share of a GPU.", at_least=0, at_most=1)
    actor_timeout_seconds: float = option(
        300.0, "An actor that takes longer over one segment is replaced.", above=0
    )
    max_failures: int = option(
        3,
        "Exceptions from the environment that any 100,000 steps may have, and times in a row that "
        "an actor may be lost without a result. One more ends the run.",
        at_least=0,
    )
    env_timeout_seconds: float = option(limits.DEFAULT_SECONDS, limits.HELP, above=0)
    env_processes: int = option(
        0, "Subprocesses that step each batch of environments. 0 steps them in turn.", at_least=0
    )

    strategy: str = option(
        "auto",
        "The learner's devices: one, every GPU, or a TPU.",
        choices=("auto", "mirrored", "tpu"),
    )
    act_on_cpu: bool = option(
        False, "Play and evaluate on the CPU, though the learner has an accelerator."
    )
    tpu: str = option("", "For --strategy=tpu: local on a TPU VM, or else the TPU's name.")
    cpu_replicas: int | None = option(
        None, "For --strategy=mirrored: mirror on this many logical CPUs, not GPUs.", at_least=1
    )
    check_memory: bool = option(
        True, "Refuse to start if replay, a batch or the search would not fit in memory."
    )
    profile_at_step: int | None = option(
        None, "Capture a TensorBoard profile of one segment and its updates here.", at_least=0
    )

    @property
    def has_own_tasks(self) -> bool:
        """Whether the agent takes no environment."""
        return self.agent != registry.AUTO and issubclass(
            registry.config_type(self.agent), TaskAgentConfig
        )

    @property
    def cluster(self) -> str:
        """The address of the cluster to join, as `ray job submit` may give it. Empty for none."""
        address = self.ray_address or os.environ.get("RAY_ADDRESS", "")
        return "" if address == "local" else address

    @property
    def eval_acting(self) -> Literal["greedy", "sampled"]:
        """How evaluations choose actions."""
        return "sampled" if self.eval_sample else "greedy"

    @property
    def scoring_kwargs(self) -> str:
        """The keyword arguments of the environment that scores the run."""
        if self.eval_env:
            return self.eval_env_kwargs
        return arguments.overlaid(self.env_kwargs, self.eval_env_kwargs)

    def known_step_limit(self, source: EnvSource, spec: EnvSpec) -> int | None:
        """Where evaluations cut an episode, or None if only playing can tell."""
        if self.max_eval_episode_steps != RunConfig.max_eval_episode_steps:
            return self.max_eval_episode_steps
        return source.max_episode_steps or spec.time_limit or None

    def paced(self, source: EnvSource) -> EnvSource:
        """The source, with this run's action repeat and step limit."""
        return dataclasses.replace(
            source, action_repeat=self.action_repeat, max_episode_steps=self.max_episode_steps
        )

    def call_limits(self, seconds_spent: float = 0) -> limits.Limits:
        """Those on a call to the environment, in a run that has lasted so long."""
        left = None if self.max_minutes is None else 60 * self.max_minutes - seconds_spent
        return limits.Limits.from_now(self.env_timeout_seconds, left, "--max_minutes")

    def check_request(self, given: Collection[str]) -> None:
        """Refuses a flag that was given and would do nothing, or that lacks its companion."""
        if self.strategy == "tpu" and not self.tpu:
            raise UserError("--strategy=tpu needs --tpu: local on a TPU VM, or the TPU's name.")
        plays = f"an agent that plays an environment, and not --agent={self.agent}"
        for name, needed, holds in [
            *(
                (flag, plays, not self.has_own_tasks)
                for flag in (
                    "env",
                    "env_kwargs",
                    "max_episode_steps",
                    "eval_env",
                    "eval_env_kwargs",
                    "info_metrics",
                    "eval_sample",
                    "eval_opponent",
                    "eval_min_steps",
                    "env_processes",
                    "baseline",
                )
            ),
            ("action_repeat", plays, not self.has_own_tasks or self.action_repeat == 1),
            ("eval_env_kwargs", "--env or --eval_env", bool(self.env or self.eval_env)),
            ("ray_address", "--num_actors of 1 or more", self.num_actors > 0),
            ("actor_gpus", "--num_actors of 1 or more", self.num_actors > 0),
            ("max_wait_minutes", "--num_actors of 1 or more", self.num_actors > 0),
            ("act_on_cpu", "--actor_gpus=0", not self.actor_gpus),
            ("tpu", "--strategy=tpu", self.strategy == "tpu"),
            ("cpu_replicas", "--strategy=mirrored", self.strategy == "mirrored"),
        ]:
            if name in given and getattr(self, name) and not holds:
                raise UserError(f"--{name} needs {needed}.")
