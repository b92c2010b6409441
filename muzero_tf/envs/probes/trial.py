"""Random play, and a record of all that it showed."""

import contextlib
import dataclasses
import time
import traceback
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from muzero_tf import seeding
from muzero_tf.envs.discovery import declared_limit
from muzero_tf.envs.environment import Environment, TimeStep
from muzero_tf.envs.source import EnvSource
from muzero_tf.envs.spaces import Observation, space_at
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.errors import EnvironmentCrash, UserError

_REPEATED_STEPS = 200
_SEEDS_COMPARED = 4
_MOST_FAILURES = 20
_KEPT_STEPS, _KEPT_ENTRIES = 400, 4096  # Larger observations are pictures.


class Episode(NamedTuple):
    """By step, who moved and what they were paid; and "terminated", "truncated" or, so far, "".

    The first episodes also keep their observations and actions, if those are small.
    """

    movers: list[int]
    rewards: list[float]
    end: str
    observations: list[Observation]
    actions: list[Any]


@dataclasses.dataclass
class Trial:
    """What was seen.

    Attributes:
        spec: the spaces, unless the environment could not be made or reset.
        failures: what would have ended a run, each kind once.
        lowest: per leaf, each entry's lowest value.
        highest: its highest.
        bounds: per leaf, the Box that it belongs to, if any.
        time_limit: that of its registration, its wrapper or the flag, or 0.
        metadata: the environment's own.
        left_out: the normalising wrappers that were taken off.
        steps: those of all episodes.
        seconds: spent in resets and steps.
        repeats: whether a seed and the actions decide an episode. None if it could not be tried.
        seeds_differ: whether other seeds gave other episodes.
    """

    spec: EnvSpec | None = None
    failures: dict[str, str] = dataclasses.field(default_factory=dict)
    episodes: list[Episode] = dataclasses.field(default_factory=list)
    lowest: list[np.ndarray] = dataclasses.field(default_factory=list)
    highest: list[np.ndarray] = dataclasses.field(default_factory=list)
    bounds: list[spaces.Box | None] = dataclasses.field(default_factory=list)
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
    with _noting_failure(trial), contextlib.closing(Environment(source, spec)) as environment:
        trial.spec = environment.spec
        parts = [space_at(environment.env.observation_space, x.path) for x in trial.spec.leaves]
        trial.bounds = [part if isinstance(part, spaces.Box) else None for part in parts]
        trial.time_limit = source.max_episode_steps or declared_limit(environment.env)
        trial.left_out, trial.metadata = environment.left_out, environment.env.metadata
        deadline, failed = time.monotonic() + seconds, 0
        while steps > 0 and failed < _MOST_FAILURES and time.monotonic() < deadline:
            failed += 1
            with _noting_failure(trial):
                _play_episode(environment, trial, rng, steps, deadline)
                failed -= 1
            steps -= len(trial.episodes[-1].rewards)
        _try_seeds(source, environment, trial, rng)
    return trial


def _play_episode(
    environment: Environment, trial: Trial, rng: np.random.Generator, steps: int, deadline: float
) -> None:
    episode, room = Episode([], [], "", [], []), _KEPT_STEPS - trial.steps
    trial.episodes.append(episode)

    def timed(method: Any, argument: Any) -> TimeStep:
        began = time.perf_counter()
        state = method(argument)
        trial.seconds += time.perf_counter() - began
        trial.lowest = list(map(np.minimum, trial.lowest or state.observation, state.observation))
        trial.highest = list(map(np.maximum, trial.highest or state.observation, state.observation))
        if len(episode.rewards) < room and sum(x.size for x in state.observation) <= _KEPT_ENTRIES:
            episode.actions.extend([argument] * bool(episode.observations))
            episode.observations.append(state.observation)
        return state

    state = timed(environment.reset, seeding.draw_seed(rng))
    while len(episode.rewards) < steps and (not episode.rewards or time.monotonic() < deadline):
        mover, state = state.to_play, timed(environment.step, environment.random_action(rng))
        episode.movers.append(mover)
        episode.rewards.append(state.reward)
        trial.steps += 1
        if state.terminated or state.truncated:
            trial.episodes[-1] = episode._replace(
                end="truncated" if state.truncated else "terminated"
            )
            return


def _try_seeds(
    source: EnvSource, used: Environment, trial: Trial, rng: np.random.Generator
) -> None:
    """Plays each seed in a used copy and in a new one, as a resumed run does."""
    # A slow environment gets about a second for each episode.
    length = int(np.clip(trial.steps / max(trial.seconds, 1e-9), 3, _REPEATED_STEPS))

    def record(environment: Environment, seed: int) -> list[Any]:
        actions, state = np.random.default_rng(0), environment.reset(seed)
        seen = [[leaf.tobytes() for leaf in state.observation]]
        while len(seen) <= length and not (state.terminated or state.truncated):
            state = environment.step(environment.random_action(actions))
            seen.append([state.reward, *(leaf.tobytes() for leaf in state.observation)])
        return seen

    seeds = [seeding.draw_seed(rng) for _ in range(_SEEDS_COMPARED)]
    records = [record(used, seed) for seed in seeds]
    used.close()  # Perhaps only one copy may be open.
    with contextlib.closing(Environment(source, used.spec)) as fresh:
        if fresh.env.unwrapped is used.env.unwrapped and not source.is_one_object:
            raise UserError(f"{source.name} must make a new environment each time it is called.")
        trial.repeats = records[::-1] == [record(fresh, seed) for seed in seeds[::-1]]
        trial.seeds_differ = any(other != records[0] for other in records)


@contextlib.contextmanager
def _noting_failure(trial: Trial) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        kind = "".join(c for c in str(error).partition(": ")[2] if c.isalpha())[:40]
        trial.failures.setdefault(kind, str(error))
    except EnvironmentCrash as crash:
        frames = traceback.format_exception(cause := crash.__cause__)
        trial.failures.setdefault(type(cause).__name__, f"{crash}\n{''.join(frames).rstrip()}")
