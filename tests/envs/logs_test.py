"""Recorded episodes: what is refused, what reaches replay, and the trip through Minari's files."""

import copy
import json

import gymnasium
import minari
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.wrappers import ClipAction, RescaleAction, RescaleObservation

import muzero_tf
from examples import inventory
from muzero_tf import UserError
from muzero_tf.agents.dqn.config import DqnConfig
from muzero_tf.core.acting import evaluator, logged
from muzero_tf.core.learning.replay_learner import columns_for
from muzero_tf.envs import source
from muzero_tf.envs.discovery import discover_spec
from muzero_tf.envs.logs import episodes as logs
from muzero_tf.envs.logs import minari_files
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.envs.vector.batch import SerialBatch, stack
from muzero_tf.envs.vector.batching import make_batch
from muzero_tf.envs.vector.recording import RecordingBatch
from muzero_tf.replay.buffer import ReplayBuffer
from muzero_tf.training import launch
from tests.core.counting_policy import CountingPolicy
from tests.tiny_envs import Dice, Dispatch, MaskedCue

SPEC = discover_spec(source.find(inventory.Inventory))
EPISODES = inventory.log_rule(range(3), random_share=0.5)
ALLOWED = {"action_mask": [1] * 101}


def encoded(episodes):
    return logs.encoded(logs.listed(episodes), SPEC, inventory.Inventory().observation_space)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda x: x["rewards"].pop(), "57 observations, 56 actions, 55 rewards"),
        (lambda x: x["observations"].pop(), "one more observation"),
        (lambda x: x.update({key: [] for key in x}), "it is empty"),
        (lambda x: x.pop("truncations"), "no truncations"),
        (lambda x: x["rewards"].__setitem__(3, np.nan), "rewards holds a NaN.* at step 3"),
        (lambda x: x["actions"].__setitem__(3, 101), "action is 101 at step 3"),
        (lambda x: x["actions"].__setitem__(3, 0.5), "action is 0.5 at step 3"),
        (lambda x: x["terminations"].__setitem__(3, True), "ends at step 3"),
        (lambda x: x["observations"][3].update(weekday=7), r"\['weekday'\] is .* outside"),
        (lambda x: x["observations"][3].update(stock=[151.0]), "holds 151 at step 3"),
        (
            lambda x: x["observations"][3].update(stock=[np.inf]),
            r"\['stock'\] holds a NaN.* step 3",
        ),
        (lambda x: x["actions"].__setitem__(3, np.nan), "action holds a NaN.* at step 3"),
        (lambda x: x.update(infos=[{}] + [ALLOWED] * 56), "masks, but none for step 0"),
        (lambda x: x.update(infos=[ALLOWED, None] + [ALLOWED] * 55), "none for step 1"),
        (lambda x: x.update(infos=[1] * 57), "infos must be a dict"),
        (lambda x: x["observations"][3].update(on_order=[1.0]), r"\['on_order'\] is missing or"),
        (lambda x: x["observations"][3].pop("stock"), r"\['stock'\] is missing or"),
        (lambda x: x.update(infos={"action_mask": np.eye(101)[[100] * 57]}), "forbids the action"),
    ],
)
def test_a_bad_episode_is_named_by_its_number(spoil, message):
    episodes = copy.deepcopy(EPISODES)
    spoil(episodes[2])
    with pytest.raises(UserError, match=f"Episode 2 of the dataset.*{message}"):
        encoded(episodes)


def test_a_dict_of_arrays_reads_like_a_list_of_dicts():
    first = EPISODES[0]
    columns = {
        key: np.array([x[key] for x in first["observations"]])
        for key in ("stock", "on_order", "weekday")
    }
    np.testing.assert_equal(
        tuple(encoded([first | {"observations": columns}])[0]), tuple(encoded([first])[0])
    )


def test_every_step_reaches_replay_and_none_runs_into_the_next_episode(monkeypatch):
    monkeypatch.setattr(logged, "_SEGMENT_STEPS", 25)
    episodes = encoded(EPISODES)
    episodes[1] = episodes[1]._replace(terminated=True)
    capacity = sum(each.rows for each in episodes)
    replay = ReplayBuffer(capacity, columns_for(SPEC, {}), alpha=0, beta=0, priority_floor=1)
    for segment in logged.segments(episodes, DqnConfig(), lambda actions: {}):
        replay.add(segment)
    columns = replay.table.columns
    assert replay.table.stop == capacity and len(replay.priorities()) == 3 * 56
    slots, real, absorbed = replay.follow(np.flatnonzero(columns["previous"] < 0), 60)
    assert real.sum(axis=0).tolist() == [56] * 3 and absorbed[-1].tolist() == [False, True, False]
    for i, episode in enumerate(episodes):
        np.testing.assert_array_equal(columns["reward"][slots[:56, i]], episode.reward)
        seen = 56 + (not episode.terminated)
        for j, leaf in enumerate(episode.observation):
            np.testing.assert_array_equal(columns[f"observation_{j}"][slots[:seen, i]], leaf[:seen])


@pytest.mark.parametrize(
    "env", [MaskedCue, Dispatch, lambda: Dice(2), "Pendulum-v1", "openspiel/tic_tac_toe"]
)
def test_what_is_recorded_is_what_minari_and_a_run_read(env, tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    found = source.find(env)
    spec = discover_spec(found)
    envs = RecordingBatch(SerialBatch(found, spec, 3))
    match = (5, 20, np.random.default_rng(0))
    evaluator.finish(evaluator.play_episodes(CountingPolicy(), envs, *match, acting="random"))
    folder = minari_files.new_folder("mine/play-v0")
    minari_files.write(
        "mine/play-v0", folder, envs.episodes, spec, envs.environments[0].env, "random"
    )
    assert minari.load_dataset("mine/play-v0").total_episodes == 5
    for name in ("mine/play-v0", str(tmp_path / "mine/play-v0")):
        episodes, (space, _), *_ = minari_files.read(name)
        for read, played in zip(logs.encoded(episodes, spec, space), envs.episodes, strict=True):
            states = stack(played.states)
            np.testing.assert_equal(read.observation, states.observation)
            np.testing.assert_equal(read.legal_actions, states.legal_actions)
            np.testing.assert_equal(read.to_play, states.to_play)
            np.testing.assert_allclose(read.action, played.actions, atol=1e-6)
            assert read.terminated == states.terminated[-1]
    with pytest.raises(UserError, match="would replace"):
        minari_files.new_folder("mine/play-v0")
    with pytest.raises(UserError, match="nor a Minari dataset on this machine"):
        minari_files.read("mine/other-v0")


def cells(rows):
    """What a table's column holds when each cell is an array or a dict."""
    column = np.empty(len(rows), object)
    column[:] = list(rows)
    return column


def series(rows):
    """With labels that are not positions, as after `groupby`."""
    return pytest.importorskip("pandas").Series(list(rows), index=range(90, 90 + len(rows)))


@pytest.mark.parametrize("form", [tuple, cells, series])
@pytest.mark.parametrize("by_key", [False, True])
@pytest.mark.parametrize(
    "space",
    [
        spaces.Box(0, 9, (3,)),
        spaces.Tuple([spaces.Discrete(9)] * 3),
        spaces.Dict(a=spaces.Box(0, 9, (2,))),
    ],
)
def test_any_kind_of_column_reads_like_a_list(form, by_key, space):
    space.seed(0)
    spec = EnvSpec.of(space, spaces.Discrete(2), masked=True, players=1)
    episode = dict(observations=[space.sample() for _ in range(4)], actions=[0, 1, 0])
    episode |= dict(rewards=[1, 2, 3], terminations=[0, 0, 1], truncations=[0, 0, 0])
    masks = [[1, 0], [0, 1], [1, 1], None]
    rows = [{"action_mask": mask} if mask else {} for mask in masks]
    other = {key: form(x) for key, x in episode.items()}
    other["infos"] = {"action_mask": form(masks)} if by_key else form(rows)
    given, plain = logs.encoded(logs.listed([other, episode | {"infos": rows}]), spec, space)
    np.testing.assert_equal(tuple(given), tuple(plain))
    assert given.legal_actions.tolist() == [*masks[:3], [1, 1]]


def test_a_tuple_that_could_be_steps_or_parts_is_refused():
    space = spaces.Tuple([spaces.Discrete(9)] * 2)
    spec = EnvSpec.of(space, spaces.Discrete(2), masked=False, players=1)
    episode = dict(actions=[0], rewards=[1], terminations=[1], truncations=[0])
    with pytest.raises(UserError, match="the steps or the parts"):
        logs.encoded(logs.listed([episode | {"observations": ((1, 2), (3, 4))}]), spec, space)
    (read,) = logs.encoded(logs.listed([episode | {"observations": ([1, 3], [2, 4])}]), spec, space)
    np.testing.assert_equal(read.observation, ([1, 3], [2, 4]))


def test_masks_and_players_count_though_the_first_episode_or_row_lacks_them():
    later = EPISODES[1] | {"infos": [{}] + [ALLOWED | {"to_play": 0}] * 56}
    assert all(logs.conventions(logs.listed([EPISODES[0], later])).values())


class Meter(gymnasium.Env):
    """Shows numbers that float32 would round, and writes them into the same arrays each time."""

    observation_space = spaces.Dict(
        serial=spaces.Box(0, 2**60, (1,), np.int64), level=spaces.Box(0, 1, (1,), np.float64)
    )
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.seen = dict(serial=np.array([2**55 + 1]), level=np.array([0.1]))
        return self.seen, {}

    def step(self, action):
        self.seen["serial"] += 1
        return self.seen, 0.0, self.seen["serial"][0] == 2**55 + 3, False, {}


def recorded(env, folder, kwargs="", **options):
    found = source.find(env, kwargs)
    spec = discover_spec(found)
    envs = RecordingBatch(make_batch(found, spec, 2))
    match = (4, 20, np.random.default_rng(0))
    evaluator.finish(evaluator.play_episodes(CountingPolicy(), envs, *match, acting="random"))
    made = muzero_tf.make_env(env, kwargs)
    minari_files.write(folder.name, folder, envs.episodes, spec, made, "random", **options)
    return minari.MinariDataset(folder / "data")


@pytest.mark.parametrize("mode", [None, *gymnasium.vector.AutoresetMode])
def test_observations_are_recorded_as_the_environment_gave_them(mode, tmp_path):
    def vector():
        return gymnasium.vector.SyncVectorEnv([Meter] * 2, autoreset_mode=mode)

    dataset = recorded(vector if mode else Meter, tmp_path)
    assert len(dataset) == 4
    for episode in dataset:
        assert episode.observations["serial"].tolist() == [[2**55 + i] for i in (1, 2, 3)]
        assert episode.observations["level"].tolist() == [[0.1]] * 3


def test_minari_can_make_the_recorded_environment_again(tmp_path):
    lake = recorded("FrozenLake-v1", tmp_path / "a", '{"map_name": "8x8"}', max_episode_steps=9)
    again = lake.recover_environment()
    assert (again.observation_space.n, again.spec.max_episode_steps) == (64, 9)
    vector = recorded(lambda: gymnasium.make_vec("CartPole-v1", 2), tmp_path / "b")
    assert vector.recover_environment().observation_space.shape == (4,)


@pytest.mark.parametrize("name", ["a/b-v0", "data/b-v0", "mine/data/b-v0", "old-v0/b-v0"])
def test_an_id_that_would_break_minari_s_list_is_refused(name, tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    recorded("CartPole-v1", minari_files.new_folder("old-v0"))
    with pytest.raises(UserError, match=f"--record=./{name} for a folder"):
        minari_files.new_folder(name)
    assert list(minari.list_local_datasets()) == ["old-v0"]


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
def test_a_half_written_file_is_a_message(share, tmp_path):
    dataset, path = recorded("CartPole-v1", tmp_path), tmp_path / "data/main_data.hdf5"
    whole = path.read_bytes()
    path.write_bytes(whole[: int(share * len(whole))].ljust(len(whole), b"\0"))
    for given in (tmp_path, dataset):
        with pytest.raises(UserError, match=r"cannot be read: .*partly written"):
            muzero_tf.fit(dataset=given, max_env_steps=0, print_config=True)


@pytest.mark.parametrize(
    ("wrap", "misread"),
    [
        (lambda x: RescaleAction(x, np.float32(-1), np.float32(1)), "action"),
        (lambda x: RescaleObservation(x, np.float32(-1), np.float32(1)), "observation"),
        (ClipAction, None),
    ],
)
def test_a_dataset_in_other_units_is_refused(wrap, misread, tmp_path):
    recorded("Pendulum-v1", tmp_path)
    wrapped, path = wrap(gymnasium.make("Pendulum-v1")), tmp_path / "data/metadata.json"
    declared = {
        name: minari.serialization.serialize_space(getattr(wrapped, name))
        for name in ("observation_space", "action_space")
    }
    path.write_text(json.dumps(json.loads(path.read_text()) | declared))
    flags = dict(env="Pendulum-v1", dataset=str(tmp_path), max_env_steps=0)
    if misread:
        with pytest.raises(UserError, match=f"dataset's {misread} is in Box.*something else"):
            launch.new_run(flags)
    else:
        assert len(launch.new_run(flags).inputs.logs) == 4


def test_a_minari_dataset_keeps_its_action_repeat(tmp_path, capsys):
    dataset = recorded("CartPole-v1", tmp_path, action_repeat=4)
    muzero_tf.fit(dataset=dataset, max_env_steps=0, print_config=True)
    assert "--action_repeat=4 " in capsys.readouterr().out
    with pytest.raises(UserError, match="recorded with --action_repeat=4"):
        muzero_tf.fit(dataset=dataset, max_env_steps=0, action_repeat=1, print_config=True)
