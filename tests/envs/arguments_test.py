"""`--env_kwargs`, from its spellings to the environment."""

import json

import pytest

import muzero_tf
from muzero_tf.envs import arguments, source
from muzero_tf.errors import UserError
from muzero_tf.training.request import read_config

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
