"""`--env_kwargs`, from its spellings to the environment."""

import functools
import http
import json
import pickle

import gymnasium
import minari
import numpy as np
import pytest

import muzero_tf
from muzero_tf.envs import arguments, source
from muzero_tf.errors import UserError
from muzero_tf.training import launch
from muzero_tf.training.setup.request import read_config, resolve
from tests import runs

KWARGS = {"name": "Café #1 --x", "size": [1, 2.5], "wet": False}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_dict_a_text_and_a_file_give_one_spelling(encoding, tmp_path):
    text = json.dumps(dict(reversed(KWARGS.items())), indent=2, ensure_ascii=False)
    (tmp_path / "my kwargs.json").write_text(text, encoding, newline="\r\n")
    (tmp_path / "my.flags").write_text("--env_kwargs=my kwargs.json")
    spellings = {arguments.as_json(x) for x in (KWARGS, text, tmp_path / "my kwargs.json")}
    assert spellings == {read_config(tmp_path / "my.flags")["env_kwargs"]}
    assert json.loads(spellings.pop()) == KWARGS


@pytest.mark.parametrize(
    ("env", "given", "message"),
    [
        ("FrozenLake-v1", "{'a': True}", "not valid JSON.*column 2"),
        ("FrozenLake-v1", "[1]", "must be a JSON object"),
        ("FrozenLake-v1", "nothing.json", "neither JSON nor a file"),
        ("FrozenLake-v1", {"desc": {1: 2}}, "cannot hold the key 1"),
        ("FrozenLake-v1", {"desc": print}, "cannot hold a builtin"),
        ("FrozenLake-v1", {"desc": http.HTTPStatus.OK}, "cannot hold the enum HTTPStatus"),
        ("FrozenLake-v1", {"desc": np.datetime64(1, "ns")}, "cannot hold a datetime64"),
        ("FrozenLake-v1", {"desc": {"$tuple": 1}}, r"as in .*tuple.: \[1, 2\]"),
        ("FrozenLake-v1", {"$tuple": [1]}, "needs a keyword"),
        ("FrozenLake-v1", {"desc": {"$env": "HOME"}}, "starts with MUZERO_TF_"),
        ("FrozenLake-v1", {"desc": {"$env": "MUZERO_TF_UNSET"}}, "variable MUZERO_TF_UNSET. Set"),
        ("pettingzoo/classic/nothing-v1", None, "pettingzoo/classic/tictactoe-v3"),
        ("FrozenLake-v1", {"slippery": False}, "no argument 'slippery'.*is_slippery"),
        ("examples.inventory:Inventory", {"day": 3}, "It takes capacity, days"),
        ("openspiel/connect_four", {"rows": 5}, "parameters go in its name"),
    ],
)
def test_a_mistake_is_named(env, given, message):
    with pytest.raises(UserError, match=message):
        muzero_tf.make_env(env, given)


def test_they_reach_a_class_and_a_registered_id():
    assert muzero_tf.make_env("examples.inventory:Inventory", '{"days": 3}').days == 3
    lake = muzero_tf.make_env("FrozenLake-v1", dict(map_name="8x8", max_episode_steps=7))
    assert (lake.observation_space.n, lake.spec.max_episode_steps) == (64, 7)


@pytest.mark.parametrize("name", ["subprocess:run", "subprocess:Popen", "gymnasium:make"])
def test_a_stored_run_may_not_call_a_library_with_its_own_arguments(name):
    keyword = "id" if name == "gymnasium:make" else "args"
    with pytest.raises(UserError, match="--allow_imports"):
        source.require_environment_code(source.find(name, json.dumps({keyword: "x"})))
    for own, kwargs in [("FrozenLake-v1", "map_name"), ("tests.tiny_envs:Aim", "kind")]:
        source.require_environment_code(source.find(own, json.dumps({kwargs: "x"})))


TOKEN = "k3y-0f-the-plant"
NAMED = {"$env": "MUZERO_TF_TOKEN"}


class Plant(gymnasium.Env):
    """Pays 1 if its arguments have arrived as they were given."""

    observation_space = action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, goal=None, token=TOKEN):
        self.goal, self.token = goal, token

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, float(self.goal == (1, (2, 3)) and self.token == TOKEN), True, False, {}


gymnasium.register("Plant-v0", Plant)
PLANT = f"{__name__}:Plant-v0"


@pytest.mark.parametrize(
    "goal",
    [(), (1, (2, 3)), [(1,), [2]], {"a": (1.5, None)}, "$HOME", "${MUZERO_TF_TOKEN}", "(1, 2)"],
)
def test_a_value_arrives_as_it_was_given(goal):
    stored = arguments.as_json({"goal": goal})
    assert arguments.as_json(stored) == arguments.overlaid("", stored) == stored
    sent = pickle.loads(pickle.dumps(source.find(PLANT, stored)))
    assert sent.make().unwrapped.goal == goal


@pytest.mark.parametrize(
    "kwargs",
    [
        {"token": TOKEN},
        {"goal": {"headers": ({"X-Api-Key": TOKEN},)}},
        {"goal": f"postgres://me:{TOKEN}@plant/logs"},
    ],
)
@pytest.mark.parametrize("flag", ["env_kwargs", "eval_env_kwargs"])
def test_a_new_run_refuses_a_credential_without_repeating_it(flag, kwargs):
    with pytest.raises(UserError, match=r'--\w+: .*\{"\$env": "MUZERO_TF_\w+"\}') as raised:
        launch.new_run(resolve({"env": PLANT, flag: kwargs}))
    assert TOKEN not in str(raised.value)


def test_a_credential_in_the_name_of_a_partial_is_refused():
    with pytest.raises(UserError, match="'token' looks like a credential"):
        muzero_tf.fit(env=functools.partial(Plant, token=TOKEN), print_config=True)


def test_what_only_looks_like_a_credential_is_taken():
    words = dict(token="X", secret="crane", pad_token="<padding>", max_tokens=5, password="")
    arguments.refuse_secrets("env_kwargs", words | {"api_key": {"$text": "demo"}})
    assert muzero_tf.make_env(PLANT, {"token": {"$text": TOKEN}}).unwrapped.token == TOKEN


def test_gymnasium_s_own_error_does_not_show_a_secret(monkeypatch):
    monkeypatch.setenv("MUZERO_TF_TOKEN", TOKEN)
    with pytest.raises(TypeError, match="MUZERO_TF_TOKEN") as raised:
        source.find(PLANT, arguments.as_json({"token": NAMED})).make(wrong=1)
    assert TOKEN not in str(raised.value)


@pytest.mark.slow
@pytest.mark.usefixtures("without_xla")
def test_a_run_keeps_its_tuples_and_only_the_name_of_its_secret(tmp_path, monkeypatch):
    monkeypatch.setenv("MUZERO_TF_TOKEN", TOKEN)
    kwargs = dict(goal=(1, (2, 3)), token=NAMED)
    flags = dict(max_env_steps=32, eval_episodes=2, eval_min_steps=0, quiet=True, **runs.BRIEF_DQN)
    run = muzero_tf.fit(env=PLANT, env_kwargs=kwargs, run_dir=tmp_path / "run", **flags)
    assert run.final_return == 1
    assert muzero_tf.fit(run_dir=run, max_env_steps=64, quiet=True).final_return == 1
    scored = muzero_tf.load(run).evaluate(episodes=2, record=tmp_path / "logs")
    assert scored["mean_return"] == 1
    assert read_config(run.run_dir / "config.flags")["env_kwargs"] == arguments.as_json(kwargs)
    assert minari.MinariDataset(tmp_path / "logs/data").env_spec.kwargs["token"] == NAMED
    assert not [x for x in tmp_path.rglob("*") if x.is_file() and TOKEN.encode() in x.read_bytes()]


@pytest.mark.slow
@pytest.mark.usefixtures("without_xla")
def test_a_resume_with_other_arguments_is_refused(tmp_path):
    flags = dict(env=PLANT, max_env_steps=32, run_dir=tmp_path, quiet=True, **runs.BRIEF_DQN)
    first = muzero_tf.fit(env_kwargs={"goal": (1, (2,))}, **flags)
    assert muzero_tf.fit(env_kwargs={"goal": (1, (2,))}, **flags) == first
    with pytest.raises(UserError, match="cannot continue with --env_kwargs"):
        muzero_tf.fit(env_kwargs={"goal": (1, (3,))}, **flags)


def test_an_id_of_pettingzoo_s_registry_takes_arguments_and_needs_no_trust(recwarn):
    found = source.find("pettingzoo/classic/tictactoe-v3", '{"render_mode": "rgb_array"}')
    source.require_environment_code(found)
    game = pickle.loads(pickle.dumps(found)).make()
    assert (game.metadata["name"], game.unwrapped.render_mode) == ("tictactoe_v3", "rgb_array")
    assert muzero_tf.make_env("pettingzoo/classic/connect_four_v3").action_space.n == 7
    assert not [x for x in recwarn if "pettingzoo" in x.filename]
