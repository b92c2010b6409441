"""Whole agents against Stable-Baselines3: steps per second, and the time to solve CartPole."""

import json
import os
import statistics
import tempfile
from pathlib import Path

from benchmarks import processes
from benchmarks.speed.pairs import heading, in_turn, ratios, row, spread

ROUNDS, SEEDS, SOLVED = 3, 10, 475
DQN = dict(
    agent="dqn", td_steps=1, double_q=False, warmup_steps=512, epsilon_steps=1, final_epsilon=0.05
)
# The peer scales no inputs, so neither side does.
SMALL_DQN = dict(env="CartPole-v1", recipe="none", updates_per_call=16, overlap=True)
SMALL_DQN |= dict(target_every_updates=128)
# The steps at which timing begins and ends, and the flags that match `peers/sb3_steps.py`. Timing
# begins once all has been compiled, which for PPO is after the first time limit.
WORK = {
    "ppo_cartpole": (16_384, 65_536, dict(agent="ppo", env="CartPole-v1", recipe="none")),
    "dqn_cartpole": (4096, 20_480, DQN | SMALL_DQN),
    "dqn_atari": (768, 2304, DQN | dict(config="breakout_dqn", replay_capacity=20_000)),
}


def own_seconds(begin, end, flags):
    """The steady part's, and the whole process's."""
    with tempfile.TemporaryDirectory() as folder:
        unscored = dict(eval_every_steps=10**9, eval_episodes=1, max_eval_episode_steps=1)
        budget = dict(max_env_steps=end, log_every_steps=begin, histogram_every_steps=10**9)
        whole = processes.train(Path(folder), **flags | unscored | budget).seconds
        times = {x["env_steps"]: x["wall_seconds"] for x in processes.metrics(Path(folder))}
    return times[end] - times[begin], whole


def peer_seconds(python, work, begin, end, threads):
    options = [f"--begin={begin}", f"--end={end}", f"--threads={threads}"]
    measured = processes.measure([python, "-m", "benchmarks.peers.sb3_steps", work, *options])
    return float(measured.stdout), measured.seconds


def throughput(peer_python, names=WORK):
    """The peer is timed on one thread and on all, and its better median counts."""
    columns = ["Steps/s", "Stable-Baselines3's", "Its threads", "Ratio", "Start-up, s", "Its own"]
    heading("Work", *columns)
    counts = sorted({1, os.cpu_count()})
    for work in names:
        begin, end, flags = WORK[work]
        sides = [lambda: own_seconds(begin, end, flags)]  # noqa: B023
        sides += [lambda n=n: peer_seconds(peer_python, work, begin, end, n) for n in counts]  # noqa: B023
        own, *peers = in_turn(ROUNDS, *sides)
        peer = min(peers, key=statistics.median_low)
        rates = [[(end - begin) / steady for steady, _ in side] for side in (own, peer)]
        rest = [spread([whole - steady for steady, whole in side]) for side in (own, peer)]
        row(work, *map(spread, rates), counts[peers.index(peer)], spread(ratios(*rates)), *rest)


def time_to_score(peer_python):
    """Each side is timed as a whole process, until it stops by itself."""
    heading("Seed", "MuZero, s", "Peak MB", "Steps", "Score", "PPO, s", "Its steps")
    own, peer, solved = [], [], 0
    with tempfile.TemporaryDirectory() as scratch:
        for seed in range(SEEDS):
            run_dir = Path(scratch, str(seed))
            ours = processes.train(run_dir, config="cartpole", seed=seed)
            theirs = processes.measure(
                [peer_python, "-m", "benchmarks.peers.sb3_ppo_cartpole", f"--seed={seed}"]
            )
            score = processes.evaluate(run_dir, episodes=100)["mean_return"]
            own.append(ours.seconds)
            peer.append(theirs.seconds)
            solved += score >= SOLVED
            costs = f"{own[-1]:.1f}", f"{ours.peak_megabytes:.0f}"
            steps = processes.summary(run_dir)["env_steps"], json.loads(theirs.stdout)["env_steps"]
            row(seed, *costs, steps[0], score, f"{peer[-1]:.1f}", steps[1])
    print(f"\n{solved} of {SEEDS} solved. PPO takes {spread(peer)} s.")
    print(f"MuZero takes {spread(own)} s, a ratio of {spread(ratios(own, peer))}.")
