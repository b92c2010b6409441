"""What a trial's record means for training, in plain words."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from muzero_tf.checkup.trial import Trial
from muzero_tf.envs.spec import EnvSpec

_USUAL_SIZES = (0.01, 100.0)
_SLOW_STEPS_PER_SECOND = 500
_FEWEST_GAMES = 10


class Finding(NamedTuple):
    """`level` is "error" if training would stop, "warning" if it may suffer, and else "ok"."""

    level: str
    topic: str
    message: str


def findings(trial: Trial) -> Iterator[Finding]:
    """Every finding, failures first."""
    for message in trial.failures.values():
        yield Finding("error", "failure", message)
    if trial.spec is None or not trial.steps:
        return
    yield from _observations(trial, trial.spec)
    yield from _seeds(trial)
    if not trial.failures:  # One cuts its episode short.
        yield _ends(trial, trial.spec)
    yield _rewards(trial)
    if trial.spec.two_player:
        yield _signs(trial)
    yield _speed(trial)


def _observations(trial: Trial, spec: EnvSpec) -> Iterator[Finding]:
    problems = []
    seen = zip(spec.leaves, trial.bounds, trial.lowest, trial.highest, strict=True)
    for leaf, box, low, high in seen:
        if box is None:
            continue
        least, most = box.low.astype(np.float32), box.high.astype(np.float32)
        if (outside := (low < least) | (high > most)).any():
            at = tuple(np.argwhere(np.atleast_1d(outside))[0].tolist())[: outside.ndim]
            problems.append(
                f"{leaf.name}{list(at) if at else ''} ran from {low[at]:.4g} to {high[at]:.4g}, "
                f"outside its space's {least[at]:.4g} to {most[at]:.4g}. Mend the value, or "
                "else the bounds."
            )
        size = max(np.abs(low).max(), np.abs(high).max())
        if leaf.dtype == "float32" and size > 10 * _USUAL_SIZES[1]:
            problems.append(f"{leaf.name} reaches {size:.4g}. {_unscaled(spec)}")
    if all(np.array_equal(*pair) for pair in zip(trial.lowest, trial.highest, strict=True)):
        problems.append("The observation never changed, so an agent cannot tell states apart.")
    for problem in problems:
        yield Finding("warning", "observations", problem)
    if not (problems or trial.failures):
        yield Finding("ok", "observations", "All were finite and inside their space.")


def _seeds(trial: Trial) -> Iterator[Finding]:
    if trial.repeats is False:
        yield Finding(
            "warning",
            "seeds",
            "The seed is ignored, at least in part: the same seed and actions gave two different "
            "episodes. Runs will not repeat, and a resume will start new episodes. Call "
            "super().reset(seed=seed), draw only from self.np_random, and reset all state.",
        )
    elif trial.repeats and not trial.seeds_differ:
        message = "Every seed gave the same episode. If there is chance in it, the seed is ignored."
        yield Finding("ok", "seeds", message)
    elif trial.repeats:
        yield Finding("ok", "seeds", "A seed and the actions decide an episode.")


def _ends(trial: Trial, spec: EnvSpec) -> Finding:
    lengths = [len(episode.rewards) for episode in trial.episodes if episode.end]
    remedy = (
        "Return truncated=True after so many steps, or wrap it in gymnasium.wrappers.TimeLimit. "
        "Evaluation cuts an episode at --max_eval_episode_steps."
    )
    if not lengths and not trial.time_limit:
        longest = max(len(episode.rewards) for episode in trial.episodes)
        message = (
            f"There seems to be no time limit: no episode ended in {longest:,} steps. {remedy}"
        )
        return Finding("warning", "episodes", message)
    summary = f"None ended in {trial.steps:,} steps."
    if lengths:
        span = " to ".join(f"{x:,}" for x in sorted({min(lengths), max(lengths)}))
        summary = f"{len(lengths):,} ended, after {span} steps."
    limited = trial.time_limit or any(episode.end == "truncated" for episode in trial.episodes)
    if limited or spec.two_player or spec.game or max(lengths) == 1:
        return Finding("ok", "episodes", summary)
    if min(lengths) == max(lengths) and len(lengths) > 1:
        advice = (
            "All terminated at the same length. That is fine if the observation shows the time. "
            "Otherwise, if the end is a time limit, report it as truncated."
        )
        return Finding("warning", "episodes", f"{summary} {advice}")
    advice = f"No time limit was seen, which matters if a policy can play on for ever. {remedy}"
    return Finding("warning", "episodes", f"{summary} {advice}")


def _rewards(trial: Trial) -> Finding:
    rewards = np.concatenate([episode.rewards for episode in trial.episodes])
    if not rewards.any():
        return Finding(
            "warning",
            "rewards",
            f"Every reward in {len(rewards):,} steps was 0, so there may be nothing to learn from. "
            "Reward progress, start some episodes nearer the goal, or try --agent=ppo --rnd.",
        )
    summary = f"They ran from {rewards.min():.4g} to {rewards.max():.4g}."
    returns = [sum(episode.rewards) for episode in trial.episodes if episode.end]
    assert trial.spec is not None
    if returns and not trial.spec.two_player:
        summary += f" Random play scores {np.mean(returns):.4g} an episode."
        if len(returns) > 1 and min(returns) == max(returns):
            advice = (
                "Every episode scored the same, so chance may never show the agent a better way."
            )
            return Finding("warning", "rewards", f"{summary} {advice}")
    typical = np.abs(rewards[rewards != 0]).mean()
    if not _USUAL_SIZES[0] <= typical <= _USUAL_SIZES[1]:
        advice = f"Their scale, about {typical:.2g}, is far from 1. {_unscaled(trial.spec)}"
        return Finding("warning", "rewards", f"{summary} {advice}")
    return Finding("ok", "rewards", summary)


def _unscaled(spec: EnvSpec) -> str:
    if spec.two_player:
        return "A game is learned best with numbers near 1, so scale it."
    return "The agents adapt to that, unless --robust_scales is off."


def _signs(trial: Trial) -> Finding:
    """A reward belongs to the mover, so a like deed should have a like sign in either seat."""
    movers = np.concatenate([episode.movers for episode in trial.episodes])
    rewards = np.concatenate([episode.rewards for episode in trial.episodes])
    if len(set(movers)) == 1:
        message = 'info["to_play"] never changed, so only one player ever moved.'
        return Finding("warning", "players", message)
    by_seat = [np.sign(rewards[(movers == seat) & (rewards != 0)]) for seat in (0, 1)]
    rule = (
        "A reward must go to the player who has just moved: +1 for a winning move in either seat."
    )
    leanings = [signs.mean() if len(signs) >= _FEWEST_GAMES else 0 for signs in by_seat]
    if leanings[0] * leanings[1] < -0.25:
        paid = int(leanings[1] > 0)
        return Finding(
            "warning",
            "players",
            f"The reward signs are suspect: player {paid}'s moves mostly earn positive rewards and "
            f"player {1 - paid}'s negative ones, as if all were seen from player "
            f"{paid}'s side. {rule}",
        )
    if max(leanings) < -0.99:
        return Finding(
            "warning",
            "players",
            "The reward signs are suspect: every reward was negative. That is right only if the "
            f"last to move loses, and not if the next player is being paid. {rule}",
        )
    return Finding("ok", "players", "Rewards have like signs in both seats.")


def _speed(trial: Trial) -> Finding:
    rate = trial.steps / trial.seconds
    message = (
        f"{rate:,.{0 if rate >= 10 else 2}f} steps per second, so 100,000 take {1e5 / rate:,.0f} s."
    )
    if rate >= _SLOW_STEPS_PER_SECOND:
        return Finding("ok", "speed", message)
    advice = (
        "The environment will hold training up. Spread it over cores with --env_processes, and "
        "learn more from each step with a lower --steps_per_update."
    )
    return Finding("warning", "speed", f"{message} {advice}")
