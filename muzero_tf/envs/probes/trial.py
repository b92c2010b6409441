"""A record of all that random play showed, failures included."""

import contextlib
import dataclasses
import itertools
import time
import traceback
from collections.abc import Iterator
from typing import Any

import numpy as np

from muzero_tf import seeding
from muzero_tf.envs import random_play
from muzero_tf.envs.discovery import declared_limit
from muzero_tf.envs.environment import Environment
from muzero_tf.envs.random_play import Episode, Transition
from muzero_tf.envs.source import EnvSource
from muzero_tf.envs.spaces import Path, by_path
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.errors import EnvironmentCrash, UserError

_REPEATED_STEPS = 200
_SEEDS_COMPARED = 4
_MOST_FAILURES = 20
_KEPT_STEPS, _KEPT_ENTRIES = 400, 4096  # Larger observations are pictures.


@dataclasses.dataclass
class Trial:
    """What was seen.

    Attributes:
        spec: the spaces, unless the environment could not be made or reset.
        failures: what would have ended a run, each kind once.
        episodes: the first also keep their states and actions, if those are small.
        lowest: per leaf, each entry's lowest value.
        highest: its highest.
        spaces: by path, the parts of the observation space.
        time_limit: that of its registration, its wrapper or the flag, or 0.
        metadata: the environment's own.
        left_out: the normalising wrappers that were taken off.
        steps: those of all episodes.
        seconds: spent in playing them.
        repeats: whether a seed and the actions decide an episode. None if it could not be tried.
        seeds_differ: whether other seeds gave other episodes.
    """

    spec: EnvSpec | None = None
    failures: dict[str, str] = dataclasses.field(default_factory=dict)
    episodes: list[Episode] = dataclasses.field(default_factory=list)
    lowest: list[np.ndarray] = dataclasses.field(default_factory=list)
    highest: list[np.ndarray] = dataclasses.field(default_factory=list)
    spaces: dict[Path, Any] = dataclasses.field(default_factory=dict)
    time_limit: int = 0
    metadata: dict[str, Any] = dataclasses.field(default_factory=dict)
    left_out: list[str] = dataclasses.field(default_factory=list)
    steps: int = 0
    seconds: float = 0.0
    repeats: bool | None = None
    seeds_differ: bool = True


def play(
    source: EnvSource, steps: int, seconds: float, seed: int = 0, spec: EnvSpec | None = None
) -> Trial:
    """Plays until either budget ends. A failure is noted, and the next episode is tried."""
    trial, rng = Trial(), seeding.stream(seed, "check")
    with noting_failure(trial), Environment(source, spec) as environment:
        trial.spec = environment.spec
        trial.spaces = by_path(environment.env.observation_space)
        trial.time_limit = source.max_episode_steps or declared_limit(environment.env)
        trial.left_out, trial.metadata = environment.left_out, environment.env.metadata
        deadline = time.monotonic() + seconds
        seeds = (seeding.draw_seed(rng) for _ in itertools.count())
        for _ in range(_MOST_FAILURES):
            with noting_failure(trial):
                if (left := deadline - time.monotonic()) > 0:
                    _record(
                        trial, random_play.play(environment, steps - trial.steps, left, seeds, rng)
                    )
                break
        _try_seeds(source, environment, trial, rng)
    return trial


def _record(trial: Trial, played: Iterator[Transition]) -> None:
    began = time.perf_counter()
    for step in played:
        trial.seconds += time.perf_counter() - began
        if step.is_first:
            trial.episodes.append(Episode())
        trial.episodes[-1].add(step, _KEPT_ENTRIES if trial.steps < _KEPT_STEPS else -1)
        trial.steps += 1
        for state in (step.before, step.after) if step.is_first else (step.after,):
            seen = state.observation
            trial.lowest = list(map(np.minimum, trial.lowest or seen, seen))
            trial.highest = list(map(np.maximum, trial.highest or seen, seen))
        began = time.perf_counter()


def _try_seeds(
    source: EnvSource, used: Environment, trial: Trial, rng: np.random.Generator
) -> None:
    """Plays each seed in a used copy and in a new one, as a resumed run does."""
    # A slow environment gets about a second for each episode.
    length = int(np.clip(trial.steps / max(trial.seconds, 1e-9), 3, _REPEATED_STEPS))

    def record(environment: Environment, seed: int) -> list[tuple]:
        return random_play.trace(random_play.play(environment, length, seeds=[seed]))

    seeds = [seeding.draw_seed(rng) for _ in range(_SEEDS_COMPARED)]
    records = [record(used, seed) for seed in seeds]
    used.close()  # Perhaps only one copy may be open.
    with Environment(source, used.spec) as fresh:
        if fresh.env.unwrapped is used.env.unwrapped and not source.is_one_object:
            raise UserError(f"{source.name} must make a new environment each time it is called.")
        trial.repeats = records[::-1] == [record(fresh, seed) for seed in seeds[::-1]]
        trial.seeds_differ = any(other != records[0] for other in records)


@contextlib.contextmanager
def noting_failure(trial: Trial) -> Iterator[None]:
    """Keeps what would have ended a run in `trial.failures`."""
    try:
        yield
    except UserError as error:
        kind = "".join(c for c in str(error).partition(": ")[2] if c.isalpha())[:40]
        trial.failures.setdefault(kind, str(error))
    except EnvironmentCrash as crash:
        frames = traceback.format_exception(cause := crash.__cause__)
        trial.failures.setdefault(type(cause).__name__, f"{crash}\n{''.join(frames).rstrip()}")
