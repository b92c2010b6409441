"""What is measured, in the order of the page."""

import re
from collections.abc import Callable

from benchmarks.results.records import Measurement

MEANS = r"^mean (.*?),"  # Of the seeds of one `benchmarks.learning`.


def timing(name: str, title: str, method: str, cores: int = 2, **display) -> Measurement:
    return Measurement(
        name, title, method, f"python -m benchmarks.speed {name}", cores, True, **display
    )


def quoting(pattern: str, sentences: str) -> Callable[[str], str]:
    """A summary whose braces take what the pattern finds, in turn."""
    return lambda output: sentences.format(*re.findall(pattern, output, re.MULTILINE))


def lines(*commands: str) -> str:
    """Each command follows `python -m`."""
    return "\n".join(f"python -m {command}" for command in commands)


def trained(name: str, flags: str) -> list[str]:
    """The commands that train three seeds, into `runs/NAME_SEED`."""
    return [f"muzero_tf.train {flags} --seed={x} --run_dir=runs/{name}_{x} >&2" for x in range(3)]


SPEED = [
    Measurement(
        "race",
        "Against CrossQ and SAC",
        """Each agent trains on one core until it scores 4,000 on HalfCheetah, or 2,000 on Hopper.
        Seconds are CPU time, on a Xeon without bfloat16. Ours has no settings, and counts its start
        and its evaluations, which are of its policy alone. The last two columns include choosing a
        plan. The peers have the RL Baselines3 Zoo's settings, but CrossQ's critics have 256 units,
        which suit a CPU. They evaluate for free, but they alone stop at 540 seconds. The SACs have
        only seed 0. These seeds helped to choose how long ours explores, so they flatter it. Three
        others needed more steps, and seed 12 stalled near 1,950 on HalfCheetah.

        ![Scores against CPU time](images/race.png)""",
        lines("benchmarks.race --one_seed sbx_sac sb3_sac --plot=docs/images/race.png"),
    ),
    timing(
        "mctx",
        "The search",
        """This package and mctx search the same random three-layer MLP on one core, in a served
        agent's shape and eight random ones. mctx gets whichever of our [XLA
        settings](scaling.md#xla-settings) are fastest for it. Compiling is left out.""",
        cores=1,
        summary=quoting(
            r"^\| (?:\w+ \| geometric mean|gumbel \| 1, .*?) \|.*?\|.*?\| (.*?) \|",
            "As a geometric mean, this package is {0} times as fast with pUCT, {2} with Gumbel, "
            "and {3} with pUCT over 8 outcomes of chance a step. For one Gumbel tree of 50 "
            "simulations, the ratio is {1}, but on a slower machine the two were level.",
        ),
    ),
    timing(
        "long",
        "The search",
        """A backup takes as long as the deepest path in the batch, and on that model Gumbel's trees
        grow deep.""",
        cores=1,
        summary=quoting(
            r"(\S+) \([^|]*\|$",
            "So in a search of 800 simulations, each costs {4} times as much as in one of 50. That "
            "is for a single tree, and three batches of 32 or 64 have {5}, {6} and {7}. With pUCT, "
            "the single tree has {0}, and the batches {1}, {2} and {3}.",
        ),
    ),
    timing(
        "short",
        "The search",
        """Short Gumbel searches are timed as you would call them, in a plain `tf.function` against
        mctx in `jax.jit`, on two cores and with no XLA setting.""",
        summary=quoting(
            r"(\S+) \([^|]*\|$",
            "On five shapes of 8 to 50 trees, 3 or 4 actions and 32 to 64 simulations, this "
            "package is {}, {}, {}, {} and {} times as fast.",
        ),
    ),
    timing(
        "throughput",
        "Against Stable-Baselines3",
        """In the table, networks, batches, environments and updates per step are the same on both
        sides, and neither evaluates. The peer's better count of threads is used. Start-up is the
        rest of the process.""",
    ),
    timing(
        "cartpole",
        "Against Stable-Baselines3",
        """`--config=cartpole` and Stable-Baselines3's tuned PPO each run from their start until
        they stop by themselves, on ten seeds. MuZero's saved agent then plays 100 fresh episodes,
        where 475 counts as solved.""",
        summary=lambda output: " ".join(output.splitlines()[-2:]),
    ),
    Measurement(
        "scaling",
        "More actors",
        """MuZero learns a CartPole whose steps sleep for 20 ms, on two cores.""",
        lines("benchmarks.scaling slow"),
        cores=2,
        is_timed=True,
        summary=quoting(
            r"([\d.]+) (?:steps/s|times)",
            "One actor takes {0} steps a second, four take {1}, and four subprocesses with no Ray "
            "take {3}.",
        ),
    ),
    timing(
        "first_action",
        "A loaded agent",
        """A new process loads the `cartpole` preset's agent and acts once.""",
        summary=quoting(r"\| (\d\S*) \(", "That takes {1} s, after {0} s of importing TensorFlow."),
    ),
    Measurement(
        "act_batch",
        "A loaded agent",
        """Such an agent's `act_batch` is compared with `act` at every batch size from 1 to 300.""",
        lines(
            "muzero_tf.train --config=cartpole --max_env_steps=2000 --run_dir=runs/batch_0 >&2",
            "benchmarks.act_batch runs/batch_0 --env=CartPole-v1",
        ),
        cores=2,
        is_timed=True,
        summary=quoting(
            r"\d[\d,]*(?:\.\d+)?",
            "{0} of {1} actions agree. In batches of 256 it makes {4} moves a second, and `act` "
            "makes {3}.",
        ),
    ),
    Measurement(
        "service",
        "A loaded agent",
        """An agent for Acrobot is served over HTTP, to a client on the same machine.""",
        lines(
            "muzero_tf.train --env=Acrobot-v1 --max_env_steps=20000 --run_dir=runs/acrobot_0 >&2",
            "benchmarks.service runs/acrobot_0",
        ),
        cores=2,
        is_timed=True,
    ),
    Measurement(
        "budgets",
        "A loaded agent",
        """`milliseconds` fits a plan on Pendulum to budgets of 2, 10 and 50 ms, while the other
        core is busy.""",
        lines(
            "muzero_tf.train --env=Pendulum-v1 --max_env_steps=8000 --run_dir=runs/pendulum_0 >&2",
            "benchmarks.time_budgets runs/pendulum_0",
        ),
        is_timed=True,
        summary=quoting(
            r"(\d+) lines, (\S+) ms, (.*?%)",
            "It takes {0[0]}, {1[0]} and {2[0]} lines, and a move's median time is {0[1]}, {1[1]} "
            "and {2[1]} ms. Of 200 moves, {0[2]}, {1[2]} and {2[2]} stay within 1.5 budgets.",
        ),
    ),
]

LOOKAHEAD = [
    Measurement(
        "control",
        "Scores with no settings",
        """Each run has one core, and is given only its environment, a seed and when to stop. The
        saved agent is scored through `load().act` on fresh episodes, and so is its policy alone.
        What planning adds is the mean difference, and is "none" where the run shipped the policy
        alone. Steps and seconds are the most that a seed took. The three seeds of `half_cheetah`,
        `hopper` and `walker` had no part in choosing any setting. The last two stop at a score of
        3,000, and get about 1,000 for only standing.""",
        lines("benchmarks.defaults --stop_early --seeds 5 6 7 -- half_cheetah hopper walker"),
    ),
    Measurement(
        "sparse",
        "Scores with no settings",
        """`door_key`, `empty_room`, `lava_gap` and `obstacles` are small tasks of MiniGrid, seen as
        images, which pay less than 1 at the goal. They stop near the task's best score.""",
        lines("benchmarks.defaults --stop_early door_key empty_room lava_gap obstacles"),
    ),
    Measurement(
        "defaults",
        "Scores with no settings",
        """`taxi` stops at a score of 7. The defaults were tuned on all the tasks down to it.""",
        lines("benchmarks.defaults --stop_early pendulum mountain_car taxi"),
    ),
    Measurement(
        "held_out",
        "Scores with no settings",
        """The three tasks below it had no part in that. The cliff is Gymnasium's slippery one,
        with a quarter of the default budget. A score of -200 there never reaches the goal.""",
        lines("benchmarks.defaults inverted_double_pendulum reacher cliff_walking"),
    ),
    Measurement(
        "breakout",
        "Scores with no settings",
        """MinAtar's Breakout, which helped in the tuning too, gets 400,000 steps.""",
        lines("benchmarks.defaults breakout | tail -1"),
        summary=quoting(
            r"(\S+); (\S+); (\d\S*) \|", "Three seeds score {0[0]}, {0[1]} and {0[2]}."
        ),
    ),
    Measurement(
        "2048",
        "Scores with no settings",
        """2048 is not in the table, since it has a preset.""",
        lines("benchmarks.learning --config=2048 --episodes=30 --keep=runs/2048"),
        summary=lambda output: (
            "Three seeds average {:,.0f}, {:,.0f} and {:,.0f} in 30 games.".format(
                *map(float, re.findall(r"seed \d: (\S+)", output))
            )
        ),
    ),
    Measurement(
        "planning",
        "What a larger plan buys",
        """Agents of the table above play the same four episodes with the same weights and horizon,
        and with different numbers of lines. The time is a move's median CPU time, and the default
        is 32 lines. Both have the first seed, which gains most on HalfCheetah and nothing on
        Hopper.

        ![Scores against the time of a move](images/planning.png)""",
        lines(
            "benchmarks.planning --episodes=4 --plot=docs/images/planning.png \\\n"
            "    runs/defaults/{half_cheetah_5,hopper_5}_lookahead"
        ),
    ),
    timing(
        "planner",
        "What a larger plan buys",
        """`lookahead` plans four steps ahead with 32 lines, on one core. That is set against an XLA
        program of nothing but the plan's matrix products.""",
        cores=1,
        summary=quoting(
            r"(\S+) \([^|]*\|$",
            "It takes {} times as long on HalfCheetah, {} on Hopper and {} on Acrobot.",
        ),
    ),
    Measurement(
        "tables",
        "Learning from logs",
        """A CSV file of ten columns becomes checked and encoded episodes, with no environment.""",
        lines("benchmarks.tables"),
        is_timed=True,
        summary=quoting(
            r"([\d.,]+) \|",
            "A million rows take {6} s, {8} times as long as in pandas, and {9} MB.",
        ),
    ),
    Measurement(
        "offline",
        "Learning from logs",
        """The agent learns the inventory example from 300 logged episodes of its reorder rule, with
        no play. Half of the logged actions are random.""",
        lines("benchmarks.offline --seeds 0 1 2"),
        summary=quoting(
            r"seed \d: (\S+) .* in (\d+) s.*earned (\S+), .*earns (\S+)\.",
            "Three seeds earn {0[0]}, {1[0]} and {2[0]}, after {0[1]}, {1[1]} and {2[1]} s. Their "
            "logs earned {0[2]}, {1[2]} and {2[2]}, and the clean rule earns {0[3]}.",
        ),
    ),
    Measurement(
        "warm_start",
        "Learning from logs",
        """Another agent learns the inventory by play, and demand then rises by a third. A warm
        start from it gets a quarter of a new run's steps.""",
        lines(*(f"benchmarks.warm_start runs/warm_start --seed={x}" for x in range(3))),
        summary=quoting(
            r"^\w+, seed \d: (\S+)",
            "The old agents score {0}, {3} and {6}, new ones {1}, {4} and {7}, and warm starts "
            "{2}, {5} and {8}.",
        ),
    ),
    Measurement(
        "estimates",
        "Learning from logs",
        """For each task in the table, seven rules from good to bad are estimated from 300 episodes
        of a middling one, with three tenths of its moves random. "Told" counts those that got an
        estimate, and "Held" those whose 90% interval held the mean of 400 real episodes. The width
        is the median interval's. The last column is for logs with no random moves. The method was
        worked out with these tasks in view.""",
        lines("benchmarks.estimates"),
    ),
    Measurement(
        "forecasts",
        "Forecasts and limits",
        """Short runs play fresh episodes, and `predict` is given the actions that followed 200 of
        their states.""",
        "\n".join(
            [
                "for seed in 0 1 2; do",
                *(
                    f"  python -m muzero_tf.train --env={name}-v1 --max_env_steps={steps} \\\n"
                    f"      --seed=$seed --run_dir=runs/{name.lower()}_$seed >&2"
                    for name, steps in (("Pendulum", 8000), ("Acrobot", 20_000))
                ),
                "done",
                "echo '| Run | One step | Eight steps | | Novelty |'; echo '|---|---|---|---|---|'",
                """python -m benchmarks.forecasts runs/pendulum_? --changed='{"g": 20}'""",
                "python -m benchmarks.forecasts runs/acrobot_?",
            ]
        ),
        summary=quoting(
            r"([\d.]+%|0\.\d+) \|",
            "For three seeds on Pendulum, the 90% interval holds {0}, {3} and {6} of the readings "
            "after one step, and {1}, {4} and {7} after eight. On Acrobot that is {9}, {11} and "
            "{13}, and then {10}, {12} and {14}. `novelty` tells Pendulum's usual states from "
            "those under twice the gravity with an area under the curve of {2}, {5} and {8}. It "
            "sees only states, so it misses a change of physics that leads to familiar ones.",
        ),
    ),
    Measurement(
        "limits",
        "Forecasts and limits",
        """The reactor trains for 5,000 steps without a limit of 85 degrees, and with it. Both
        agents then play the same 10 episodes under the limit.""",
        lines("benchmarks.limits"),
        summary=quoting(
            r"^\| \d \| (\S+) \| (\S+) \| (.*) \| (.*) \|",
            "Without it, three seeds breach it {0[0]}, {1[0]} and {2[0]} times in training, and "
            "then score {0[2]}, {1[2]} and {2[2]}, with the shares in breach in brackets. With it, "
            "that is {0[1]}, {1[1]} and {2[1]} times, and {0[3]}, {1[3]} and {2[3]}.",
        ),
    ),
]

MUZERO = [
    Measurement(
        "one_player",
        "One player",
        """With no settings, `--agent=muzero` trains until an evaluation reaches a set score,
        and the saved agent plays 100 fresh episodes. CartPole counts as solved at 475, and
        LunarLander at 200.""",
        lines(
            "benchmarks.learning --agent=muzero --env=CartPole-v1 --stop_at_return=495",
            "benchmarks.learning --agent=muzero --env=LunarLander-v3 --max_env_steps=300000 \\\n"
            "    --stop_at_return=240 --keep=runs/lunar_lander",
        ),
        summary=quoting(
            r"^seed \d: (\S+)",
            "Three seeds score {}, {} and {} on CartPole, and {}, {} and {} on LunarLander.",
        ),
    ),
    Measurement(
        "simulations",
        "One player",
        """It also trains briefly with the recipe's 8 simulations, and with 32.""",
        lines(
            *(
                f"benchmarks.learning --agent=muzero {task} \\\n"
                f"    --episodes=30 --num_simulations={x}"
                for task in (
                    "--env=CartPole-v1 --max_env_steps=3000",
                    "--env=LunarLander-v3 --max_env_steps=20000",
                )
                for x in (8, 32)
            )
        ),
        summary=quoting(
            MEANS,
            "Three seeds average {} and {} after 3,000 steps of CartPole, and {} and {} "
            "after 20,000 steps of LunarLander.",
        ),
    ),
    Measurement(
        "paper",
        "One player",
        """`--recipe=paper` trains on CartPole in the same way.""",
        lines("benchmarks.learning --recipe=paper --env=CartPole-v1 --stop_at_return=475"),
        summary=quoting(MEANS, "Three seeds average {}."),
    ),
    Measurement(
        "tictactoe",
        "Tic-tac-toe",
        """Every line of play is tried against the saved agent, from both seats. The first agent has
        learned the rules, and the second plans with the true ones.""",
        lines(
            *trained("learned", "--config=tictactoe"),
            *trained("true", "--env=openspiel/tic_tac_toe --model=simulator --max_minutes=1.5"),
            "benchmarks.games lines runs/learned_? runs/true_?",
        ),
        summary=lambda output: (
            f"Three seeds of each lose {sum(map(int, re.findall(r'([0-9]+) lost', output)))} lines "
            "in all."
        ),
    ),
    Measurement(
        "connect_four",
        "Connect Four",
        """The `connect4_alphazero` preset trains for its 30 minutes on two cores, with seed 0. It
        then searches 600 simulations on all 6,000 positions of Pascal Pons's six test sets, which
        `$PONS` must name. A mistake throws away a win or a draw.""",
        lines(
            "muzero_tf.train --config=connect4_alphazero --run_dir=runs/alphazero >&2",
            'benchmarks.connect_four "$PONS" runs/alphazero --simulations=600',
        ),
        cores=2,
        is_timed=True,
        summary=quoting(
            r"^(?:Test_L1_R3|Mean): (\S+%)",
            "It makes mistakes in {1} of them, and in {0} of the hardest openings.",
        ),
    ),
    Measurement(
        "waves",
        "Connect Four",
        """An agent of only three minutes searches the first 100 of each set.""",
        lines(
            "muzero_tf.train --config=connect4_alphazero --max_minutes=3 \\\n"
            "    --eval_opponent=mcts:20 --eval_episodes=4 \\\n"
            "    --eval_every_steps=1000000 --run_dir=runs/connect_four >&2",
            'benchmarks.connect_four "$PONS" runs/connect_four --simulations=600 \\\n'
            "    --positions=100 --without_waves_too",
        ),
        summary=quoting(
            r"^Mean: (.*)", "In waves, the mistakes are {}. One at a time, they are {}."
        ),
    ),
    Measurement(
        "dice",
        "Games of dice",
        """Each agent plays the exact best reply to it from both seats, so perfect play wins half.
        Pig has a preset. The others get 200,000 steps, and had no part in choosing the recipe.""",
        lines(
            "benchmarks.dice Fifteen ExactRace Duel",
            *trained("pig", "--config=pig"),
            "benchmarks.pig runs/pig_?",
        ),
        summary=quoting(
            r"(?:wins|pig_\d:) (\S+%(?:, \S+%)*)",
            "Three seeds win {} at Fifteen; {} at ExactRace; {} at Duel; and {}, {}, {} at Pig.",
        ),
    ),
    Measurement(
        "kills",
        "Surviving kills",
        """A run of MuZero on CartPole learns from a dataset and then plays. It gets
        `kill -9` at random moments, and its end is compared with an undisturbed run's.""",
        lines("benchmarks.kills"),
        summary=lambda output: "After {}, the weights are {} and the evaluations are {}.".format(
            output.splitlines()[0],
            *("the same" if x.endswith("True") else "different" for x in output.splitlines()[1:]),
        ),
    ),
]

OTHER_AGENTS = [
    Measurement(
        "presets",
        "DQN, PPO and APPO",
        """Each CartPole preset stops at its target or its budget, and its saved agent then plays
        100 fresh episodes.""",
        lines(*(f"benchmarks.learning --config=cartpole_{x}" for x in ("dqn", "ppo", "appo"))),
        summary=quoting(MEANS, "Three seeds average {} with DQN, {} with PPO and {} with APPO."),
    ),
    Measurement(
        "pong",
        "DQN, PPO and APPO",
        """`pong_appo` plays 10 games, where 21 is perfect.""",
        lines("benchmarks.learning --config=pong_appo --seeds=1 --episodes=10 --keep=runs/pong"),
        summary=quoting(
            r"^seed 0: (\S+).* at (\S+) steps and (\d+) s",
            "Seed 0 averages {0[0]}, after {0[1]} steps in {0[2]} s.",
        ),
    ),
    Measurement(
        "rnd",
        "DQN, PPO and APPO",
        """A DeepSea grid of size 16 pays 0.99 for one line of moves, and about 0 otherwise.""",
        lines(
            *(
                "benchmarks.learning --config=mountaincar_rnd --env=benchmarks.tasks:DeepSea \\\n"
                "    --normalize_returns=false --stop_at_return=0.9 --max_env_steps=150000 \\\n"
                f"    --episodes=4 --rnd={x}"
                for x in ("true", "false")
            )
        ),
        summary=quoting(MEANS, "Three seeds of PPO average {} with the bonus, and {} without."),
    ),
    Measurement(
        "memory",
        "DQN, PPO and APPO",
        """A task of memory shows one of four cues, and pays 1 for naming it 10 steps later, so a
        guess scores 0.25.""",
        lines(
            *(
                "benchmarks.learning --agent=appo --recipe=none --env=benchmarks.tasks:Recall \\\n"
                f"    --segment_steps=44 --stop_at_return=1 --eval_episodes=64 --lstm_size={x}"
                for x in (32, 0)
            )
        ),
        summary=quoting(MEANS, "Three seeds of APPO average {} with an LSTM, and {} without."),
    ),
    Measurement(
        "prima",
        "PRIMA",
        """A run learns all eight tasks, with 40 operators to choose from. Three seeds are scored on
        fresh instances, and the picture is of the first.

        ![The operators that each task's plan runs at each step](images/prima_plans.png)""",
        lines(
            *trained("prima", "--config=prima"),
            "benchmarks.prima score runs/prima_? --instances=100",
            "benchmarks.prima plans runs/prima_0 --output=docs/images/prima_plans.png",
        ),
        summary=quoting(
            r"in (\d+) s\n.*least (\S+).*; (\S+) operators.*\n.*least (\S+)",
            "Training takes {0[0]}, {1[0]} and {2[0]} s. With 10 nodes or 20 people, the worst "
            "task has {0[1]}, {1[1]} and {2[1]} of its instances wholly right, and a plan runs "
            "{0[2]}, {1[2]} and {2[2]} operators on average. With 30 nodes or 40 people, the "
            "shares are {0[3]}, {1[3]} and {2[3]}.",
        ),
    ),
]

HIDDEN = [
    Measurement(
        "gru",
        "Memory",
        """The scores are means of 100 episodes through `load().act`, for seeds 0 to 2. `pump` has
        wear behind a noisy reading, where one threshold scores 148.4 and a filter 153.8. `cartpole`
        and `pendulum` lack their velocities. Those three get only a budget, and turn memory on by
        themselves. `t_maze` counts right turns, 20 steps after the cue. The rest are easy tasks of
        POPGym, where 1 is perfect, beside APPO with an LSTM of 64 and the same steps.""",
        lines(
            "benchmarks.hidden pump cartpole pendulum t_maze \\\n    "
            "{repeat_previous,repeat_first,noisy_cartpole}{,_appo}"
        ),
        cores=1,
    ),
    Measurement(
        "self_play",
        "Mixed strategies and teams",
        """PPO has no settings, and seeds 0 to 2. For `kuhn` and `leduc` the score is
        exploitability, which OpenSpiel works out from `load().policy`. Uniform play has 0.458 and
        2.374. For `kuhn_for_three` it is NashConv, where uniform play has 2.06. `biased_rps` is
        rock, paper, scissors with unequal stakes, scored by the largest error of a probability.
        `spread` is MPE's task for a team of three, with a budget, scored by its lead over random
        play on the same 100 episodes.""",
        lines("benchmarks.hidden kuhn leduc kuhn_for_three biased_rps spread"),
        cores=1,
    ),
]

PARTS = {
    "Speed": SPEED,
    "What lookahead learns": LOOKAHEAD,
    "What MuZero learns": MUZERO,
    "What is hidden": HIDDEN,
    "The other agents": OTHER_AGENTS,
}
