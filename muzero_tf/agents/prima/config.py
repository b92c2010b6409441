"""PRIMA's settings."""

import dataclasses

from muzero_tf.agents.prima.operators import STEPS
from muzero_tf.agents.prima.tasks import FEWEST_PEOPLE, TASKS, Task, probabilities, tasks_named
from muzero_tf.config.options import option
from muzero_tf.core.config import Pacing, TaskAgentConfig


@dataclasses.dataclass(frozen=True)
class PrimaConfig(TaskAgentConfig):
    """Tasks, networks, warm-up, search and optimisers."""

    max_env_steps: int = TaskAgentConfig.with_default("max_env_steps", 1_000_000)
    eval_every_steps: int = TaskAgentConfig.with_default("eval_every_steps", 32_768)
    batch_size: int = option(4, "Instances in an update, over all devices.", at_least=2)
    max_grad_norm: float = TaskAgentConfig.with_default("max_grad_norm", 1.0)

    tasks: str = option("all", "The tasks to learn, by name and with commas between.", fixed=True)
    nodes: int = option(16, "Nodes of a graph in training.", at_least=3, at_most=64, fixed=True)
    people: int = option(
        16, "People of a family in training.", at_least=FEWEST_PEOPLE, at_most=64, fixed=True
    )
    excerpt_share: float = option(
        0.4,
        "The share of those that are cut out of a family three times the size.",
        at_least=0,
        at_most=1,
    )
    channels: int = option(16, "Predicates of each arity.", at_least=len(TASKS), fixed=True)
    reward: str = option(
        "balanced",
        "What an answer earns: up to 50 for being wholly right and 50 for recall times "
        "specificity; or 100 times accuracy^5.",
        choices=("balanced", "published"),
        fixed=True,
    )

    fresh_instances: int = option(
        16, "Instances of each task in a segment.", at_least=1, at_most=512
    )
    searched_episodes: int = option(
        2, "After the warm-up, how many of them are played with search.", at_least=1, at_most=16
    )
    steps_per_update: float = option(16.0, "Environment steps for each update.", above=0)
    solved_share: float = option(
        0.97,
        "The warm-up ends once this share is wholly right on every task.",
        at_least=0,
        at_most=1,
    )
    warmup_patience: int = option(
        6_000, "Updates after which an unfinished warm-up starts again.", at_least=1
    )

    task_probabilities: str = option(
        "",
        "How often updates take each task, as in uncle=0.3,has_father=0.05. A task that is not "
        "named keeps its published probability, and then all are scaled to sum to 1.",
    )
    priority_alpha: float = option(
        0.0, "The priorities' exponent. 0 samples uniformly.", at_least=0, at_most=2, fixed=True
    )
    priority_beta: float = option(1.0, "The importance weights' exponent.", at_least=0, at_most=1)
    priority_floor: float = option(0.01, "The lowest priority.", above=0)

    num_simulations: int = option(
        50,
        "Simulations for the first move. The root's candidates take 11, and the rest go deeper.",
        at_least=1,
    )
    temperature: float = option(0.5, "Of the planner's draws in searched episodes.", at_least=0)
    gain_scale: float = option(
        0.2, "An operator's logit moves by this times its gain in Q.", above=0
    )

    answer_loss_weight: float = option(1.0, "The answer loss's coefficient.", at_least=0)
    policy_loss_weight: float = option(1.0, "The policy loss's coefficient.", at_least=0)
    value_loss_weight: float = option(1.0, "The value loss's coefficient.", at_least=0)
    learning_rate: float = option(0.01, "The reasoner's first rate.", above=0)
    planner_learning_rate: float = option(0.02, "The planner's first rate.", above=0)
    value_learning_rate: float | None = option(
        None, "The value network's first rate, if not the reasoner's.", above=0, fixed=True
    )
    learning_rate_floor: float = option(
        0.1, "The share of each rate that linear decay reaches.", above=0, at_most=1
    )
    planning_updates: int = option(
        5_000,
        "Updates after the warm-up. The rates decay over them, and then the run ends.",
        at_least=1,
    )
    weight_decay: float = option(1e-3, "AdamW's decay, which it scales by the rate.", at_least=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        probabilities(self.task_probabilities, tasks_named(self.tasks))

    def unmet_needs(self) -> dict[str, tuple[str, ...]]:
        flags = ("priority_beta", "priority_floor")
        return {} if self.priority_alpha else {"--priority_alpha above 0": flags}

    @property
    def chosen_tasks(self) -> tuple[Task, ...]:
        """Those that `--tasks` names."""
        return tasks_named(self.tasks)

    def objects(self, task: Task) -> int:
        """The size of the task's instances in training."""
        return self.nodes if task.on_graphs else self.people

    @property
    def steps_per_segment(self) -> int:
        """An instance counts as the steps of one episode."""
        return STEPS * self.fresh_instances * len(self.chosen_tasks)

    @property
    def pacing(self) -> Pacing:
        """A fixed ratio of updates to steps, and new weights after every segment."""
        return Pacing(steps_per_update=self.steps_per_update)
