"""Which values a new run takes, and how it says so."""

import pytest

import muzero_tf
from muzero_tf.agents import registry
from muzero_tf.agents.muzero import mcts
from muzero_tf.cli import catalogue
from muzero_tf.config import flagfile
from muzero_tf.config.options import as_text
from muzero_tf.training import launch
from muzero_tf.training.setup import request
from tests import runs

RECIPES = sorted((runs.ROOT / "flags/recipes").glob("*.flags"))
ENVS = ["CartPole-v1", "Pendulum-v1", "MinAtar/Breakout-v1", "openspiel/tic_tac_toe"]


def new_run(**flags):
    return launch.new_run(request.resolve(flags))


def test_every_recipe_is_some_agent_s():
    named = {name for kind in registry.CONFIGS.values() for name in getattr(kind, "RECIPES", ())}
    assert {path.stem for path in RECIPES} == named | {"pictures"}  # Which two of them include.


@pytest.mark.parametrize(
    ("flags", "agent"),
    [
        (dict(env="CartPole-v1"), "lookahead"),
        (dict(env="CartPole-v1", agent="auto", num_simulations=8, horizon=3), "lookahead"),
        (dict(env="CartPole-v1", unroll_steps=3), "muzero"),
        (dict(env="CartPole-v1", recipe="none"), "muzero"),
        (dict(env="CartPole-v1", model="simulator"), "muzero"),
        (dict(env="MinAtar/Breakout-v1", network="residual"), "muzero"),
        (dict(env="openspiel/tic_tac_toe"), "muzero"),
        (dict(config="2048"), "lookahead"),
    ],
)
def test_auto_takes_muzero_for_games_and_for_its_own_flags(flags, agent):
    assert new_run(**flags).settings.run.agent == agent


def test_flags_that_call_for_different_agents_are_both_named():
    with pytest.raises(muzero_tf.UserError, match=r"--recipe=paper needs .*muzero, and --horizon"):
        new_run(env="CartPole-v1", recipe="paper", horizon=4)


def test_the_paper_s_recipe_has_no_later_part():
    settings, inputs, _ = new_run(env="CartPole-v1", recipe="paper")
    spec = inputs.spec
    agent = registry.make_agent(config := settings.agent, spec)
    assert [term.name for term in agent.loss.terms] == ["value", "policy", "reward"]
    assert type(agent.planner) is mcts.Planner and not agent.targets.revisions
    assert (config.search, config.optimizer, config.target_network) == ("puct", "sgdw", True)


@pytest.mark.parametrize("env", ENVS)
@pytest.mark.parametrize(
    "given",
    [
        dict(optimizer="sgdw"),
        dict(value_support=3),
        dict(eval_episodes=2),
        dict(num_envs=2),
        dict(num_simulations=99),
        dict(network="mlp"),
    ],
)
def test_giving_one_flag_changes_no_other(env, given):
    plain, changed = (new_run(env=env, agent="muzero", **x)[0].stored_values() for x in ({}, given))
    assert changed == plain | given


@pytest.mark.parametrize("env", ENVS)
def test_help_names_each_value_that_is_not_the_default(env):
    settings = new_run(env=env).settings
    shown = catalogue.TRAIN[f"With --agent={settings.run.agent}"]
    for name, value in vars(settings.agent).items():
        if value != shown[name].default:
            worked_out = settings.origins[name].startswith("worked out")
            assert shown[name].note and (worked_out or as_text(value) in shown[name].note), name


def test_print_config_gives_each_origin_and_trains_nothing(tmp_path, capsys):
    (mine := tmp_path / "mine.flags").write_text("--tau=0.3\n--num_simulations=5\n")
    flags = dict(env="CartPole-v1", recipe="paper", tau=0.2, run_dir=tmp_path / "run")
    muzero_tf.fit(mine, **flags, print_config=True)
    printed = capsys.readouterr().out
    origins = dict(map(str.strip, line.split("#")) for line in printed.splitlines())
    assert origins["--tau=0.2"] == "given"
    assert origins["--num_simulations=5"] == f"{mine}, line 2"
    assert origins["--search=puct"] == "recipe paper"
    assert origins["--momentum=0.9"] == "default"
    assert not (tmp_path / "run").exists()

    again = {line.name: line.text for line in flagfile.parse(printed, "")}
    assert new_run(**again)[0].agent == new_run(config=mine, **flags)[0].agent


def test_a_rate_that_was_chosen_for_another_optimiser_is_pointed_out():
    def warnings(**given):
        return new_run(env="CartPole-v1", recipe="paper", **given)[0].stale_companions(given)

    assert "--optimizer leaves --learning_rate at 0.05" in warnings(optimizer="adamw")[0]
    assert warnings(optimizer="sgdw") == warnings(optimizer="adamw", learning_rate=0.001) == []


@pytest.mark.parametrize("flags", [dict(recipe="papr"), dict(recipe="paper", agent="ppo")])
def test_an_unknown_recipe_lists_the_agent_s(flags):
    with pytest.raises(muzero_tf.UserError, match="Its recipes are: auto, none, "):
        new_run(env="CartPole-v1", **flags)


@pytest.mark.parametrize(
    ("env", "codes"),
    [
        ("CartPole-v1", 8),
        ("openspiel/pig", 16),
        ("examples.take_away:TakeAway", 16),
        ("openspiel/tic_tac_toe", 0),
    ],
)
def test_only_a_game_that_declares_no_chance_goes_without_codes(env, codes):
    assert new_run(env=env, agent="muzero")[0].agent.chance_codes == codes


def test_an_episode_of_a_few_steps_gets_one_step_returns_and_a_short_horizon():
    brief, long = (new_run(env=x)[0].agent for x in ("tests.tiny_envs:Dice", "CartPole-v1"))
    assert (brief.td_steps, brief.paid_steps, long.td_steps, long.paid_steps) == (1, 2, 3, 1000)


@pytest.mark.parametrize("env", ["CartPole-v1", "openspiel/pig"])
def test_a_subclass_changes_only_what_it_overrides(env):
    agents = "muzero", "examples.gated_muzero:GatedMuZero"
    plain, own = (new_run(env=env, agent=agent)[0].stored_values() for agent in agents)
    assert own == plain | {"agent": agents[1], "inverse_weight": 0.5}
