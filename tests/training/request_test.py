"""Flags from the command line, presets and flagfiles."""

import pytest

from muzero_tf import UserError
from muzero_tf.agents import registry
from muzero_tf.cli import catalogue, command_line
from muzero_tf.config.presets import presets
from muzero_tf.training.setup.request import read_config, resolve
from muzero_tf.training.setup.settings import Settings, all_options
from tests.runs import ROOT


@pytest.mark.parametrize("name", presets())
def test_every_preset_is_valid(name):
    run = Settings.from_values({"agent": "muzero"} | read_config(name)).run
    assert run.env or run.has_own_tasks


def test_an_unknown_name_lists_the_presets():
    with pytest.raises(UserError, match=r"The presets are: .*cartpole"):
        read_config("cartpol")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_untidy_file_means_what_the_clean_one_does(encoding, tmp_path):
    text = '--seed 7\r\n  --env = "007"  # mine\r\n--notarget_network\r\n--max_env_steps=1e4\r\n'
    (tmp_path / "my.flags").write_bytes(text.encode(encoding))
    expected = dict(seed=7, env="007", target_network=False, max_env_steps=10_000)
    assert read_config(tmp_path / "my.flags") == expected


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--lerning_rate=0.1", "There is no flag --lerning_rate. Did you mean --learning_rate"),
        ("--batch_size=1.5", "--batch_size must be a whole number"),
        ("--discount=0,99", "--discount must be a number"),
        ("--discount=7", "--discount must be at most 1"),
        ("--seed", "--seed needs a value"),
        ("--config=my.flags", ".* names itself"),
    ],
)
def test_a_bad_line_is_named(line, message, tmp_path):
    (tmp_path / "my.flags").write_text(f"--env=CartPole-v1\n{line}\n")
    with pytest.raises(UserError, match=rf"my\.flags, line 2: {message}"):
        read_config(tmp_path / "my.flags")


def test_a_file_can_build_on_a_preset(tmp_path):
    (tmp_path / "my.flags").write_text("--max_env_steps=5\n--config=cartpole\n")
    assert read_config(tmp_path / "my.flags") == read_config("cartpole") | {"max_env_steps": 5}


def test_the_command_line_gives_only_what_was_set():
    arguments = ["--seed", "3", "--noquiet", "--stop_at_return=none", "--q_min", "-4"]
    expected = dict(seed=3, quiet=False, stop_at_return=None, q_min=-4.0)
    assert resolve(command_line.parse(arguments, all_options())) == expected
    with pytest.raises(UserError, match="Unexpected argument 'cartpole'"):
        command_line.parse(["cartpole"], all_options())
    with pytest.raises(UserError, match="--nornd=true does not take an argument"):
        command_line.parse(["--nornd=true"], all_options())


def test_repeated_flags_and_those_of_an_outside_agent_are_passed_on():
    arguments = ["--agent=mine:Config", "--a", "-1", "--b", "--noc", "--d=", "--env", "x", "--env="]
    given = command_line.parse(arguments, all_options(), repeated=["env"], trains=True)
    assert given == dict(agent="mine:Config", a="-1", b=True, noc=True, d="", env=["x", ""])


def test_the_flag_reference_is_current():
    page = (ROOT / "docs/flags.md").read_text(encoding="utf-8")
    assert page == catalogue.reference_page(), "Run `make docs`."


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (
            dict(agent="ppo", intrinsic_weight=3),
            ["--intrinsic_weight has no effect without --rnd."],
        ),
        (dict(agent="ppo", intrinsic_weight=3, rnd=True), []),
        (dict(q_min=-5), ["--q_min has no effect without --q_normalization=bounds."]),
    ],
)
def test_a_flag_that_does_nothing_is_pointed_out(flags, expected):
    assert Settings.from_values({"agent": "muzero"} | flags).idle_flags(flags) == expected


@pytest.mark.parametrize("agent", registry.CONFIGS)
def test_every_default_and_choice_of_an_agent_can_be_asked_for(agent):
    for name, option in registry.CONFIGS[agent].options().items():
        for value in (option.default, *option.choices):
            assert resolve({"agent": agent, name: value})[name] == value
