"""Scores a policy on whole episodes, without the exploration of training."""

from collections.abc import Callable, Generator, Sequence
from typing import TypeVar

import numpy as np

from muzero_tf import seeding
from muzero_tf.core.contract import Acting, Evaluation, Policy, Scoring
from muzero_tf.envs.environment import Environment
from muzero_tf.envs.opponents import exploitability
from muzero_tf.envs.opponents.players import Opponent
from muzero_tf.envs.spaces import Observation
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.envs.vector.batch import EnvBatch, stack, take
from muzero_tf.envs.vector.episodes import Episodes

T = TypeVar("T")
_LONGEST_TRIED = 10  # Times the usual limit.
_IDLE = -1  # In place of the number of the episode that a row plays.


def finish(scoring: Generator[None, None, T]) -> T:
    """Plays an evaluation to its end."""
    while True:
        try:
            next(scoring)
        except StopIteration as finished:
            return finished.value


def as_opponent(policy: Policy, batch_size: int) -> Opponent:
    """Another agent, as it plays once loaded. Its batch is padded, so that it compiles once."""

    def choose(environments: Sequence[Environment], rng: np.random.Generator) -> Sequence[int]:
        stacked = stack([environment.latest for environment in environments])
        state = take(stacked, np.arange(batch_size) % len(environments))
        seed = seeding.draw_stateless_seed(rng)
        player = policy.with_simulators(environments, policy.mixes)
        seen = state.observation, state.legal_actions, policy.initial_memory(batch_size)
        return player.step(*seen, seed, explore=False).action[: len(environments)].tolist()

    return choose


def step_limit(policy: Policy, envs: EnvBatch, usual: int) -> Generator[None, None, int]:
    """Where to cut the episodes of an environment that declares no time limit.

    That is `usual`, unless an episode of random play goes on for long and then ends by itself.
    """
    if envs.spec.multiplayer:
        return usual
    longest, rng = _LONGEST_TRIED * usual, seeding.stream(0, "step limit")
    tried = yield from play_episodes(policy, envs, 1, longest, rng, acting="random")
    return usual if tried.cut_short else max(usual, 2 * tried.env_steps)


def play_episodes(
    policy: Policy,
    envs: EnvBatch,
    count: int,
    max_steps: int,
    rng: np.random.Generator,
    opponent: Opponent | None = None,
    min_steps: int = 0,
    acting: Acting = "greedy",
    watch: Callable[[Observation], None] | None = None,
) -> Scoring:
    """Plays `count` episodes of at most `max_steps` steps, and begins more until `min_steps`.

    Every episode that begins is played out. Taking the first to finish would favour short ones.
    Against an opponent, each seed is played once from each seat. `watch` is shown the
    observations that each step leads to.
    """
    seats = 1 if opponent is None else envs.spec.players
    seeds = np.repeat(
        [seeding.draw_seed(rng) for _ in range(max(count, envs.size))], seats
    ).tolist()
    later_seeds = seeding.stream(seeds[0], "episodes")  # How the policy plays must not move them.
    episodes = Episodes(envs, seeds[: envs.size])
    begun = min(count, envs.size)
    playing = np.where(np.arange(envs.size) < begun, np.arange(envs.size), _IDLE)  # By row.
    memory = policy.initial_memory(envs.size)
    returns: dict[int, float] = {}
    figures: dict[int, list[float]] = {}
    env_steps = cut_short = 0
    while len(rows := np.flatnonzero(playing != _IDLE)):
        state = episodes.state
        # The opponent catches up first, so that each of the policy's searches serves every row.
        theirs = rows[state.to_play[rows] != playing[rows] % seats]
        if opponent is not None and len(theirs):
            rows, actions = theirs, np.array(opponent([envs.environments[i] for i in theirs], rng))
        elif acting == "random":
            legal = state.legal_actions[rows]
            actions = np.array([envs.spec.random_legal_action(rng, mask) for mask in legal])
        else:
            seed = seeding.draw_stateless_seed(rng)
            live = [x if playing[i] != _IDLE else None for i, x in enumerate(envs.environments)]
            choice = policy.with_simulators(live, acting == "sampled").step(
                state.observation, state.legal_actions, memory, seed, explore=False
            )
            memory, actions = choice.memory, choice.action[rows]
        outcome = episodes.step(actions, rows)
        env_steps += len(rows)
        if watch:
            watch(outcome.observation)
        over = outcome.terminated | outcome.truncated
        cut = ~over & (episodes.lengths[rows] >= max_steps)
        cut_short += int(cut.sum())
        ended = rows[over | cut]
        scores = episodes.by_player[ended, playing[ended] % seats]
        scores = 0.0 + (episodes.returns[ended] if opponent is None else scores)
        returns.update(zip(playing[ended].tolist(), scores.tolist(), strict=True))
        figures.update(
            zip(playing[ended].tolist(), episodes.state.figures[ended].tolist(), strict=True)
        )
        playing[ended] = _IDLE
        free = ended
        if envs.in_lockstep:  # Its copies begin their episodes together.
            free = np.arange(envs.size if (playing == _IDLE).all() else 0)
        again = free[: max(count - begun, 0)]
        if len(free) and env_steps < min_steps:
            again = np.flatnonzero(playing == _IDLE)
        if len(again):
            playing[again] = begun + np.arange(len(again))
            begun += len(again)
            while len(seeds) < begun:
                seeds += [seeding.draw_seed(later_seeds)] * seats
            reset = free if envs.in_lockstep else again
            episodes.restart(reset, [seeds[episode] for episode in playing[reset]])
            memory = policy.forget(memory, again)
        yield
    scores, reported = [returns[i] for i in range(begun)], [figures[i] for i in range(begun)]
    gain = _exploitability(policy, envs.spec, acting)
    return Evaluation(scores, env_steps, cut_short, reported, seeds[:begun], max_steps, gain)


def _exploitability(policy: Policy, spec: EnvSpec, acting: Acting) -> float | None:
    def probabilities(observation: Observation, legal: np.ndarray) -> np.ndarray:
        odds = policy.sampler().probabilities(observation, legal, policy.initial_memory(len(legal)))
        return odds if acting == "sampled" else np.eye(odds.shape[1])[odds.argmax(axis=1)]

    is_wanted = policy.mixes and acting != "random"
    return exploitability.measure(spec, probabilities) if is_wanted else None
