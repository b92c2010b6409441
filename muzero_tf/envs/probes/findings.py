"""What a trial means for training. `check` prints this list, and a new run acts on it."""

from collections.abc import Iterator

import numpy as np

from muzero_tf.envs.probes import observations
from muzero_tf.envs.probes.finding import Finding, Level
from muzero_tf.envs.probes.trial import Trial
from muzero_tf.envs.spaces import name_of
from muzero_tf.envs.spec import EnvSpec

_SLOW_STEPS_PER_SECOND = 500
_FEWEST_GAMES, _FEWEST_STEPS = 10, 100
_CONCLUSIVE_STEPS = 10_000  # In fewer, it means little that no reward or no end has come.
_LONG_EPISODE = 10  # Times the longest that ended.
_ANY = 1e18  # No quantity is counted in units that make it this large.
_PAYS_THE_MOVER = "pays_the_mover"


def findings(trial: Trial) -> Iterator[Finding]:
    """Every finding, failures first."""
    for message in trial.failures.values():
        yield Finding("error", "failure", message)
    if (spec := trial.spec) is None:
        return
    yield from _actions(spec)
    if not trial.steps:
        return
    yield from observations.findings(trial, spec)
    yield from _seeds(trial)
    if not trial.failures:  # One cuts its episode short.
        yield _ends(trial, spec)
    yield _rewards(trial, spec)
    if spec.multiplayer:
        yield _players(trial, spec)
    yield _speed(trial)


def _actions(spec: EnvSpec) -> Iterator[Finding]:
    if not (vector := spec.action_vector):
        return
    if entries := np.flatnonzero(vector.scales).tolist():
        low, high = vector.useful_ranges
        ranges = ", ".join(f"{low[i]:.4g} to {high[i]:.4g} for entry {i}" for i in entries)
        message = f"The actions' bounds are wider than what pays, so exploring centres on {ranges}."
        yield Finding("ok", "actions", message)
    for part in vector.parts:
        size = max(map(abs, vector.low[part.entries] + vector.high[part.entries]), default=0)
        if size >= _ANY or size in (2**31 - 1, 2**31, 2**32 - 1):
            yield Finding(
                "error",
                "actions",
                f"The bounds of {name_of(part.path, 'action')} reach {size:.4g}, which only stands "
                'for "any". Give the largest values that could be of use, as in '
                f"spaces.Box(-100, 100, {part.shape}). They may be generous.",
            )


def _seeds(trial: Trial) -> Iterator[Finding]:
    if trial.repeats is False:
        yield Finding(
            "warning",
            "seeds",
            "The seed is ignored, at least in part: the same seed and actions gave two different "
            "episodes. Runs will not repeat, and a resume will start new episodes. Call "
            "super().reset(seed=seed), draw only from self.np_random, and reset all state. If a "
            "wrapper learns across episodes, remove it: a served agent would lack its statistics.",
        )
    elif trial.repeats and not trial.seeds_differ:
        message = "Every seed gave the same episode. If there is chance in it, the seed is ignored."
        yield Finding("ok", "seeds", message)
    elif trial.repeats:
        yield Finding("ok", "seeds", "A seed and the actions decide an episode.")


def _ends(trial: Trial, spec: EnvSpec) -> Finding:
    lengths = [len(episode.rewards) for episode in trial.episodes if episode.done]
    limited = trial.time_limit or any(episode.truncated for episode in trial.episodes)
    sentences = [f"None ended in {trial.steps:,} steps."]
    if lengths:
        span = " to ".join(f"{x:,}" for x in sorted({min(lengths), max(lengths)}))
        sentences = [f"{len(lengths):,} ended, after {span} steps."]
    unended = len(trial.episodes[-1].rewards) > _LONG_EPISODE * max(lengths, default=0)
    if lengths and unended:
        sentences.append(f"Another had not ended after {len(trial.episodes[-1].rewards):,}.")
    if limited or (not unended and (spec.multiplayer or spec.game or max(lengths) == 1)):
        pass
    elif not unended and len(lengths) > 1 and min(lengths) == max(lengths):
        sentences.append(
            "All terminated at the same length. That is fine if the observation shows the time. "
            "Otherwise, if the end is a time limit, report it as truncated."
        )
    else:
        sentences.append(
            "There seems to be no time limit. If play can go on for ever, give --max_episode_steps."
        )
    is_endless = not limited and len(trial.episodes[-1].rewards) >= _CONCLUSIVE_STEPS
    return Finding("warning" if is_endless else "ok", "episodes", " ".join(sentences))


def _rewards(trial: Trial, spec: EnvSpec) -> Finding:
    rewards = np.concatenate([episode.rewards for episode in trial.episodes])
    advice = (
        "If learning stalls, reward progress, start some episodes nearer the goal, or try --rnd."
    )
    if not rewards.any():
        level: Level = "warning" if len(rewards) >= _CONCLUSIVE_STEPS else "ok"
        return Finding(level, "rewards", f"Every reward in {len(rewards):,} steps was 0. {advice}")
    summary = f"They ran from {rewards.min():.4g} to {rewards.max():.4g}."
    returns = [sum(episode.rewards) for episode in trial.episodes if episode.done]
    if returns and not spec.multiplayer:
        summary += f" Random play scores {np.mean(returns):.4g} an episode,"
        summary += f" in a sample of {len(returns):,}."
        if len(returns) > 1 and min(returns) == max(returns):
            summary += f" Every episode scored the same. {advice}"
    return Finding("ok", "rewards", summary)


def _players(trial: Trial, spec: EnvSpec) -> Finding:
    """A reward belongs to the mover, so a like deed should have a like sign in either seat."""
    movers = np.concatenate([episode.movers for episode in trial.episodes])
    rewards = np.concatenate([episode.rewards for episode in trial.episodes])
    if len(set(movers)) == 1 and len(movers) >= _FEWEST_STEPS and not spec.game:
        message = (
            'info["to_play"] never changed, so only one player ever moved. Give whose turn it is '
            "after each step, or leave that key out if there is one player."
        )
        return Finding("error", "players", message)
    if spec.unsearchable:
        return Finding("ok", "players", f"A search cannot play it, because {spec.unsearchable}.")
    if spec.game or trial.metadata.get(_PAYS_THE_MOVER):
        return Finding("ok", "players", "It declares that rewards go to the player who moved.")
    by_seat = [np.sign(rewards[(movers == seat) & (rewards != 0)]) for seat in (0, 1)]
    leanings = [signs.mean() if len(signs) >= _FEWEST_GAMES else 0 for signs in by_seat]
    if leanings[0] * leanings[1] < -0.25:
        paid = int(leanings[1] > 0)
        seen = (
            f"player {paid}'s moves mostly earn positive rewards and player {1 - paid}'s negative "
            f"ones, as if all were seen from player {paid}'s side"
        )
    elif max(leanings) < -0.99:
        seen = "every reward was negative, as if the next player were being paid"
    else:
        return Finding("ok", "players", "Rewards have like signs in both seats.")
    return Finding(
        "error",
        "players",
        f"The reward signs are suspect: {seen}. A reward must go to the player who has just moved: "
        "+1 for a winning move in either seat. If yours do, add this to the class, and keep any "
        f'other keys that its metadata has: metadata = {{"{_PAYS_THE_MOVER}": True}}',
    )


def _speed(trial: Trial) -> Finding:
    rate = trial.steps / trial.seconds
    message = (
        f"{rate:,.{0 if rate >= 10 else 2}f} steps per second, so 100,000 take {1e5 / rate:,.0f} s."
    )
    if rate < _SLOW_STEPS_PER_SECOND:
        message += (
            " To go faster, spread it over cores with --env_processes, and learn more from each "
            "step with a lower --steps_per_update."
        )
    return Finding("ok", "speed", message)
