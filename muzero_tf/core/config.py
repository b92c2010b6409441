"""The settings that agents share. An agent's own dataclass may change their defaults."""

import abc
import dataclasses
import inspect
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple

from muzero_tf.config.options import Options, flag_or_auto, option
from muzero_tf.config.references import Reference
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.envs.survey import Survey
from muzero_tf.errors import UserError


class Pacing(NamedTuple):
    """How a runner interleaves acting and learning.

    Attributes:
        warmup_steps: environment steps that earn no update.
        steps_per_update: None updates for as long as the learner can.
        weights_every_updates: 0 publishes weights after every segment.
        segments_ahead: how many segments each actor may have under way or waiting while the
            learner works. At 0 there is no policy lag: all actors play at once with the newest
            weights, and their segments arrive as one.
        dataset_updates: updates on a dataset before any play. None is all of them.
        max_updates: the run's last update, if it has one.
        overlap: whether a segment's updates are made on a second thread, while the next is played.
    """

    warmup_steps: int = 0
    steps_per_update: float | None = None
    weights_every_updates: int = 0
    segments_ahead: int = 1
    overlap: bool = False
    dataset_updates: int | None = 0
    max_updates: int | None = None


@dataclasses.dataclass(frozen=True)
class AgentConfig(Options, abc.ABC):
    """What every agent has."""

    RECIPES: ClassVar[tuple[str, ...]] = ()  # The files in `flags/recipes/` that suit the agent.
    # By a flag, another whose right value depends on it. No code changes that one, so a run warns.
    COMPANIONS: ClassVar[dict[str, str]] = {}

    max_env_steps: int = option(100_000, "Stop after this many environment steps.", at_least=1)
    eval_every_steps: int = option(2_000, "Environment steps between evaluations.", at_least=1)
    batch_size: int = option(128, "Steps in an update, over all devices.", at_least=1)
    max_grad_norm: float = option(5.0, "Gradients are clipped to this norm.", above=0)

    @property
    @abc.abstractmethod
    def pacing(self) -> Pacing:
        """What the learner needs of the runner."""

    @property
    @abc.abstractmethod
    def steps_per_segment(self) -> int:
        """The environment steps that one actor hands over at once."""

    def spent_budget(self, env_steps: int, updates: int) -> str | None:
        """The flag of a budget that a run with these counts has used up, if any."""
        return "max_env_steps" if env_steps >= self.max_env_steps else None

    @classmethod
    def for_warm_start(cls, inherited: Mapping[str, Any]) -> dict[str, Any]:
        """What a run with `--init_from` takes in place of the values that it inherits."""
        return {}

    @classmethod
    def own_defaults(cls) -> dict[str, Any]:
        """Those that a user's subclass declares. They win over a recipe."""
        outside = [base for base in cls.__mro__ if not base.__module__.startswith("muzero_tf.")]
        declared = {name for base in outside for name in inspect.get_annotations(base)}
        return {k: each.parse(each.default) for k, each in cls.options().items() if k in declared}

    def unmet_needs(self) -> dict[str, tuple[str, ...]]:
        """By a setting that this config lacks, the flags that do nothing without it."""
        return {}


@dataclasses.dataclass(frozen=True)
class TaskAgentConfig(AgentConfig):
    """Of an agent that brings its own tasks, and takes no `--env`."""


@dataclasses.dataclass(frozen=True)
class EnvAgentConfig(AgentConfig):
    """What the agents that play an environment have."""

    WORKED_OUT: ClassVar[dict[str, str]] = {  # For `--help`: how a new run sets these flags.
        "schedule_steps": "a new run takes its --max_env_steps"
    }

    schedule_steps: int = option(
        100_000,
        "Environment steps that the schedules span.",
        at_least=1,
        fixed=True,
    )
    num_envs: int = option(16, "Environments in each actor's batch.", at_least=1)
    segment_steps: int = option(
        4, "Steps of each environment that an actor hands over at once.", at_least=1
    )
    random_opening_moves: int = option(
        0, "A training episode starts after up to this many random moves.", at_least=0
    )
    reward_clip: float | None = option(
        None, "Learn from rewards clipped to ± this. Scores are never clipped.", above=0, fixed=True
    )
    torso: str = option(
        "",
        "module:name of a class or a function that makes your own Keras layer, to encode "
        "observations.",
        fixed=True,
    )
    history: int = option(0, "Past steps that the network also sees.", at_least=0, fixed=True)
    discount: float = option(0.99, "Gamma.", at_least=0, at_most=1, fixed=True)
    robust_scales: bool = option(
        False,
        "Scale observations and rewards by statistics that no outlier can upset, and warn of one.",
        fixed=True,
    )
    reward_offset: float = option(
        0.0,
        "Learn from rewards less this, in a way that leaves the best policy as it is.",
        fixed=True,
    )
    offset_steps: int = option(
        0,
        "The steps of an episode that --reward_offset is taken from. 0 is all.",
        at_least=0,
        fixed=True,
    )
    mixed_precision: bool = option(
        False,
        "Compute in bfloat16. Weights, supports and search statistics stay float32.",
    )

    @property
    def steps_per_segment(self) -> int:
        """Those of all its environments."""
        return self.num_envs * self.segment_steps

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.torso:
            object.__setattr__(self, "torso", Reference.resolve("torso", self.torso))

    @property
    def make_torso(self) -> Callable[[], Any] | None:
        """What `--torso` names, if anything."""
        return self.torso.target if isinstance(self.torso, Reference) else None

    @classmethod
    @abc.abstractmethod
    def choose_recipe(cls, spec: EnvSpec, given: Mapping[str, Any]) -> tuple[str, str]:
        """What `--recipe=auto` stands for beside the flags that were given, and the reason."""

    @property
    def plans_with_simulator(self) -> bool:
        """Whether acting steps copies of the environment."""
        return False

    @property
    def belief_size(self) -> int:
        """The units of `--memory`, or 0 without it."""
        return 0

    @property
    def value_offset(self) -> float:
        """What `--reward_offset` takes from a value. It is an average over an episode's steps."""
        going_on = 1 - 1 / self.offset_steps if self.offset_steps else 1
        return self.reward_offset / max(1 - self.discount * going_on, 1e-3)

    @classmethod
    def fitted(cls, name: str, survey: Survey) -> Any:
        """What a recipe means by `--name=auto`."""
        spec, side = survey.spec, survey.spec.picture_side
        for_pictures = {
            "network": "conv" if spec.has_image else "mlp",
            "history": 3 if spec.shows_single_frames else 0,
            "augment_shift": max(side // 20, 1) if side >= 10 else 0,
            "replay_capacity": 100_000 if spec.has_image else 200_000,
            "max_eval_share": 0.15 if spec.has_image else 0.6,
            "updates_per_call": 4 if side >= 20 else 16,
        }
        return for_pictures[name] if name in for_pictures else getattr(survey, name)()

    @classmethod
    def worked_out(cls, spec: EnvSpec) -> dict[str, Any]:
        """The defaults that depend on the environment's sizes."""
        return {}


@dataclasses.dataclass(frozen=True)
class ReplayConfig(EnvAgentConfig):
    """What the agents that learn from replay have."""

    max_env_steps: int = option(
        100_000,
        "Stop after this many environment steps. 0 learns from the --dataset alone.",
        at_least=0,
    )
    max_updates: int | None = option(None, "Stop after this many updates.", at_least=1)
    dataset: str = option(
        "",
        "Logs to learn from: a CSV or Parquet file, a folder of them, or a Minari dataset.",
        fixed=True,
    )
    dataset_updates: int = option(
        0,
        "Updates on the dataset before play begins, or without play and --max_updates, all of "
        "them. A new run works it out from the dataset's size.",
        at_least=0,
    )
    warmup_steps: int = option(500, "Environment steps before the first update.", at_least=0)
    steps_per_update: float = option(4.0, "Environment steps for each update.", above=0)
    updates_per_call: int = option(
        1,
        "Updates that are sampled together and made in one compiled call, which is faster for a "
        "small network.",
        at_least=1,
    )
    overlap: bool = option(
        False,
        "Make a segment's updates on a second thread while the next segment is played, with "
        "weights that are a segment older. Runs still repeat exactly.",
    )
    weights_every_updates: int = option(
        16, "Updates between new weights for the actors.", at_least=1
    )
    act_with_target: bool = option(
        False,
        "Play, evaluate and ship the target network, whose weights are steadier than the newest.",
    )
    td_steps: int = option(30, "n, the rewards in a value target.", at_least=1)
    replay_capacity: int = option(100_000, "Steps that replay holds.", at_least=2, fixed=True)
    priority_alpha: float = option(
        0.5, "The priorities' exponent. 0 samples uniformly.", at_least=0, at_most=2, fixed=True
    )
    priority_beta: float = option(1.0, "The importance weights' exponent.", at_least=0, at_most=1)
    priority_floor: float = option(0.01, "The lowest priority.", above=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.max_env_steps or self.dataset):
            raise UserError("--max_env_steps must be at least 1, unless there is a --dataset.")
        # Every step of a segment could hit a time limit, and then takes two rows.
        if self.replay_capacity < (least := 2 * self.steps_per_segment):
            raise UserError(
                f"--replay_capacity must be at least {least}: twice --num_envs times "
                "--segment_steps."
            )

    @property
    def pacing(self) -> Pacing:
        """A fixed ratio of updates to steps."""
        return Pacing(
            self.warmup_steps,
            self.steps_per_update,
            self.weights_every_updates,
            overlap=self.overlap,
            dataset_updates=bool(self.dataset) * self.dataset_updates
            if self.max_env_steps
            else None,
            max_updates=self.max_updates,
        )

    def spent_budget(self, env_steps: int, updates: int) -> str | None:
        if self.max_updates is not None and updates >= self.max_updates:
            return "max_updates"
        if self.max_env_steps:
            return super().spent_budget(env_steps, updates)
        return (
            "dataset_updates" if not self.max_updates and updates >= self.dataset_updates else None
        )

    def caution(self, env_steps: Any) -> Any:
        """The weight of what keeps a learner to the dataset's actions, for a tensor of steps.

        It is 1 until play can correct a wrong guess, and then falls to 0 over a tenth of the
        schedule.
        """
        from muzero_tf.ops import linear_decay  # It imports TensorFlow.

        return linear_decay(env_steps - self.warmup_steps, 1.0, 0.0, self.schedule_steps // 10 + 1)

    def unmet_needs(self) -> dict[str, tuple[str, ...]]:
        flags = ("priority_beta", "priority_floor")
        needs = {} if self.priority_alpha else {"--priority_alpha above 0": flags}
        return needs | ({} if self.dataset else {"--dataset": ("dataset_updates",)})


@dataclasses.dataclass(frozen=True)
class PlanningConfig(ReplayConfig):
    """What both agents that plan have: a memory of the episode."""

    memory: bool = option(
        False,
        "Remember the episode in a GRU. auto does so if the past helps to predict the next step.",
        fixed=True,
        read=flag_or_auto("memory"),
    )
    memory_size: int = option(64, "The GRU's units.", at_least=1, at_most=4096, fixed=True)
    memory_steps: int = option(
        32, "How far back it learns what to keep. Updates slow with it.", at_least=1, at_most=4096
    )

    @property
    def belief_size(self) -> int:
        return self.memory_size * self.memory

    def unmet_needs(self) -> dict[str, tuple[str, ...]]:
        needs = {} if self.memory else {"--memory": ("memory_size", "memory_steps")}
        return super().unmet_needs() | needs
