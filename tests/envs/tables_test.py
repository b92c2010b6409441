"""Tables as people save them, against episodes that are known."""

import io

import numpy as np
import pandas as pd
import pytest
from gymnasium import spaces

from muzero_tf import UserError
from muzero_tf.envs.logs import datasets, variation
from muzero_tf.envs.logs.tables.config import Columns
from muzero_tf.envs.spec import EnvSpec

SEEN = spaces.Dict(level=spaces.Box(0, 2000, (1,)), shift=spaces.Discrete(3, start=1))
SPEC = EnvSpec.of(SEEN, spaces.Discrete(2), False, False)


def clean(episodes=20, steps=24):
    rng, rows = np.random.default_rng(0), episodes * steps
    return pd.DataFrame(
        {
            "timestamp": pd.date_range("2025-01-01", periods=rows, freq="h"),
            "episode": np.arange(rows) // steps,
            "level": rng.uniform(0, 2000, rows).round(2),
            "shift": np.arange(rows) % 3 + 1,
            "action": rng.integers(2, size=rows),
            "reward": rng.normal(size=rows).round(3),
        }
    )


def read(given, spec=SPEC, **flags):
    columns = Columns.parse(flags)
    is_frame = isinstance(given, pd.DataFrame)
    logs = datasets.taken(given)[0] if is_frame else datasets.read(str(given), columns)
    spec = spec or datasets.spec_of(logs, columns, (), "")
    dataset = datasets.arranged(logs, columns, spec)
    return dataset.encoded(spec), "\n".join(dataset.report), spec


def plain(episodes):
    return [
        (*(x.tolist() for x in (*each.observation, each.action, each.reward)), each.terminated)
        for each in episodes
    ]


def test_a_row_holds_an_observation_its_action_and_the_reward_that_followed():
    frame = clean(2, 3).assign(terminated=[0, 0, 0, 0, 0, 1])
    (cut, ended), report, _ = read(frame)
    assert cut.observation[0].ravel().tolist() == pytest.approx(frame.level[:3])
    assert cut.observation[1].tolist() == [0, 1, 2] and not cut.terminated
    assert cut.action.tolist() == frame.action[:2].tolist()
    assert ended.reward.tolist() == pytest.approx(frame.reward[3:]) and ended.terminated
    assert [cut.total, ended.total] == pytest.approx(
        frame.groupby("episode").reward.sum(), abs=1e-6
    )
    assert "6 rows, of which 0 are dropped" in report


def csv(frame, **options):
    return frame.to_csv(index=False, **options)


def with_thousands(frame):
    swap = str.maketrans(",.", ".,")
    frame = frame.assign(level=[f"{x:,.2f}".translate(swap) for x in frame.level])
    return csv(frame, sep=";", decimal=",")


SAVED = {
    "semicolons": lambda x: csv(x, sep=";", decimal=","),
    "thousands": with_thousands,
    "quoted decimal commas": lambda x: csv(x, decimal=","),
    "tabs in UTF-16": lambda x: csv(x, sep="\t").encode("utf-16"),
    "from Excel": lambda x: csv(x, lineterminator="\r\n").encode("utf-8-sig"),
    "a title": lambda x: "Werk Köln, line 2, export\n\n".encode("cp1252") + csv(x).encode(),
    "a padded title": lambda x: "Plant A;;;;;\n;;;;;\n" + csv(x, sep=";", decimal=","),
    "empty rows": lambda x: csv(x).replace("\n", "\n\n,,,,,\n", 40),
    "last separators": lambda x: csv(x).replace("\n", ",\n"),
    "letter case": lambda x: csv(x.rename(columns=lambda name: f" {name.upper()} ")),
    "day first": lambda x: csv(x, date_format="%d.%m.%Y %H:%M").replace(" 00:00", ""),
    "slashes": lambda x: csv(x, date_format="%d/%m/%Y %H:%M:%S"),
    "month first": lambda x: csv(x, date_format="%m/%d/%Y %I:%M %p"),
    "short years": lambda x: csv(x, date_format="%m/%d/%y %H:%M"),
    "month names": lambda x: csv(x, date_format="%d %b %Y %H:%M"),
    "a zone": lambda x: csv(x, date_format="%Y-%m-%dT%H:%M:%S+01:00"),
    "a date and a time": lambda x: csv(
        x.assign(Date=x.timestamp.dt.date, Time=x.timestamp.dt.time).drop(columns="timestamp")
    ),
    "shuffled": lambda x: csv(x.sample(frac=1, random_state=0)[x.columns[::-1]]),
    "rows twice": lambda x: csv(pd.concat([x, x[:10]])),
    "a row of totals": lambda x: csv(x) + "Total,,480000,960,240,-3.5\n",
    "an index": lambda x: x.to_csv(),
    "parquet": lambda x: x.set_index("timestamp").to_parquet(),
}


@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_gives_the_same_episodes(way, tmp_path):
    saved, path = SAVED[way](clean()), tmp_path / ("x.parquet" if way == "parquet" else "x.CSV")
    path.write_bytes(saved if isinstance(saved, bytes) else saved.encode())
    expected = plain(read(clean())[0])
    assert len(expected) == 20 and plain(read(path)[0]) == expected
    assert str(read(path, spec=None)[2]).lower() == str(read(clean(), spec=None)[2]).lower()


def test_a_folder_s_files_go_on_from_each_other(tmp_path):
    frame = clean()
    (tmp_path / "b.csv").write_text(csv(frame[:100], sep=";", decimal=","))
    frame[100:].rename(columns=str.title).to_parquet(tmp_path / "a.parquet")
    assert plain(read(tmp_path)[0]) == plain(read(frame)[0])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (csv(clean(5), date_format="%d/%m/%Y %H:%M"), "day first or the month"),
        ("level;shift;action;reward\n1,250;1;0;1\n1,500;2;1;0\n", "decimals or thousands"),
        (csv(clean().rename(columns={"level": "depth"})), "'level'.*--observation_columns"),
        (csv(clean().assign(Level=1).rename(columns={"level": "LEVEL"})), "could each be"),
        (csv(clean().drop(columns="reward")), "--reward_column"),
        (csv(clean().assign(level=5000)), "(?s)Too much.*480, where level is outside 0 to 2000"),
        (csv(clean().drop(columns="timestamp").sample(frac=1, random_state=0)), "--time_column"),
        (csv(clean(), header=False), "no header"),
        (csv(clean()) + "1,2,3,4,5,6,7,8,9\n", "cannot be read"),
        ("", "no header"),
    ],
    ids=range(10),
)
def test_what_cannot_be_known_is_named(text, message, tmp_path):
    (tmp_path / "x.csv").write_text(text)
    with pytest.raises(UserError, match=message):
        read(tmp_path / "x.csv")


def test_an_episode_is_split_at_a_gap_and_at_a_faulty_row_and_a_hair_is_clipped():
    frame = clean(1, 40).astype({"level": object, "action": float})
    frame.loc[5, "level"], frame.loc[15, "action"], frame.loc[30, "level"] = "Bad", np.nan, 2003
    episodes, report, _ = read(frame.drop(index=[22, 23]))
    assert [len(x.reward) for x in episodes] == [4, 9, 5, 15]
    assert episodes[3].observation[0][6] == 2000 and np.isnan(episodes[1].last_reward)
    for said in ("2 are dropped", "1, where level holds no", "Clipped 1 of level", "episode: 1"):
        assert said in report


def test_the_names_of_episodes_stay_text(tmp_path):
    frame = clean(3).assign(episode=np.repeat(["007", "7", "NA"], 24))
    (tmp_path / "x.csv").write_text(csv(frame))
    assert [len(x.reward) for x in read(tmp_path / "x.csv")[0]] == [23] * 3


def test_flags_say_which_column_is_what():
    frame = clean().set_axis(["when", "batch", "Tank, litres", "crew", "valve", "gain"], axis=1)
    flags = dict(time_column="WHEN", episode_column="batch", reward_column="gain")
    for seen in (["shift=crew", "level=Tank, litres"], '"Tank, litres", crew'):
        found, report, _ = read(frame, observation_columns=seen, action_columns="valve", **flags)
        assert plain(found) == plain(read(clean())[0]) and "shift from crew" in report


def test_with_no_environment_the_columns_make_the_spaces():
    counts = np.random.default_rng(0).poisson(2, 480)
    frame = clean().assign(queue=counts, next_level=1.5, note="ok", action=np.arange(480) % 48 / 10)
    spec = read(frame, spec=None)[2]
    assert {x.path[0]: x.sizes for x in spec.leaves} == {"level": (), "queue": (), "shift": (3,)}
    assert spec.action_vector.high == pytest.approx([4.7]) and spec.from_columns


def test_arrays_and_masks_are_read_from_columns_and_from_cells():
    spec = EnvSpec.of(spaces.Box(0, 9, (2,)), spaces.Discrete(2), True, False)
    text = "obs0,obs1,action,reward,action_mask_0,action_mask_1\n" + "1,2,0,1,true,false\n" * 9
    wide = pd.read_csv(io.StringIO(text))
    wide.loc[4, "action"] = 1
    cells = wide[["action", "reward"]].assign(observation=[[1, 2]] * 9, action_mask=[[1, 0]] * 9)
    for frame in (wide, cells):
        episodes, report, _ = read(frame, spec)
        assert [x.observation[0].tolist() for x in episodes] == [[[1, 2]] * n for n in (5, 4)]
        assert episodes[0].legal_actions[0].tolist() == [True, False] and "mask forbids" in report


def test_where_an_action_never_varies_is_said():
    frame = clean()
    assert variation.unvaried(read(frame)[0], SPEC) == []
    frame.loc[frame["shift"] == 2, "action"] = 1
    (said,) = variation.unvaried(read(frame)[0], SPEC)
    assert said.startswith("action is always 1 where shift is 2,")


def test_with_no_environment_what_is_no_reading_is_named():
    frame = clean().assign(door="Open", No=range(480))
    frame.loc[7, "action"] = frame.loc[40, "level"] = -99_999
    _, report, spec = read(frame, spec=None)
    assert "leaves out door, No" in report and "2 are dropped" in report
    assert spec.num_actions == 2 and -25_000 < spec.leaves[0].low[0] < 0
    with pytest.raises(UserError, match=r"'heat' holds 2\.9 °C"):
        read(frame.assign(heat="2.9 °C"), spec=None)
    spec = read(frame, spec=None, observation_columns="depth=level")[2]
    assert [x.path for x in spec.leaves] == [("depth",)]


def test_a_name_that_is_not_utf_8_does_not_become_a_key(tmp_path):
    (tmp_path / "x.csv").write_bytes(csv(clean().assign(Außen=0.5)).encode("cp1252"))
    assert len(read(tmp_path / "x.csv")[0]) == 20
    with pytest.raises(UserError, match="Save it as UTF-8"):
        read(tmp_path / "x.csv", spec=None)
