"""Reads and writes Minari's datasets. Nothing is downloaded, and no environment is recovered."""

import contextlib
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

from muzero_tf import files
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.envs.vector.batch import stack
from muzero_tf.envs.vector.recording import Recording
from muzero_tf.errors import UserError

_ID = re.compile(r"([-\w]+/)*[-\w]+-v\d+")


def read(name: str) -> tuple[list[Any], Any, Any]:
    """The episodes of the dataset with this folder or id, and its observation and action spaces."""
    with _opened(name) as (data, stored):
        if not {"observation_space", "action_space"} <= stored.keys():
            raise ValueError("it holds no spaces, and finding them would run code that it names")
        dataset = _minari().MinariDataset(data)
        return list(dataset), dataset.observation_space, dataset.action_space


def action_repeat(name: str) -> int | None:
    """The `--action_repeat` under which `evaluate` recorded this dataset, if it did."""
    with _opened(name) as (_, stored):
        return stored.get("action_repeat")


@contextlib.contextmanager
def _opened(name: str) -> Iterator[tuple[Path, dict[str, Any]]]:
    """The dataset's folder and metadata. A failure to read inside is explained."""
    storage, data = _minari().dataset.minari_storage.MinariStorage, _data_folder(name)
    try:
        yield data, storage.read_raw_metadata(data)
    except (OSError, ValueError, LookupError, AssertionError, ImportError) as error:
        raise UserError(f"--dataset={name} cannot be read: {error}") from None


def _data_folder(name: str) -> Path:
    minari, folder = _minari(), files.local_path("dataset", name)
    places = [folder, folder / "data"]
    if _ID.fullmatch(name):
        places.append(minari.storage.get_dataset_path(name) / "data")
    if not (data := next((x for x in places if (x / "metadata.json").is_file()), None)):
        raise UserError(
            f"--dataset={name} is neither the folder of a Minari dataset nor the id of one on this "
            "machine. `minari download ID` fetches a public one."
        )
    return data


def new_folder(name: str) -> Path:
    """Where `--record=name` writes: in Minari's own folder for an id, and else at that path."""
    minari = _minari()
    folder = (
        minari.storage.get_dataset_path(name)
        if _ID.fullmatch(name)
        else files.local_path("record", name)
    )
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise UserError(f"--record={name} would replace {folder}. Choose a new name.")
    return folder


def write(
    name: str,
    folder: Path,
    episodes: Sequence[Recording],
    spec: EnvSpec,
    env: Any,
    agent: str,
    action_repeat: int = 1,
) -> None:
    """Writes a whole dataset or none in the `new_folder` of `name`, with the spaces of `env`."""
    minari = _minari()
    label = re.sub(r"[^-\w]", "_", folder.name)
    identity = next(x for x in (name, label, f"{label}-v0") if _ID.fullmatch(x))
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".record-", dir=folder.parent) as scratch:
            storage = minari.dataset.minari_storage.MinariStorage.new(
                Path(scratch, "data"), env.observation_space, env.action_space, jpeg_encoding=False
            )
            storage.update_metadata(
                dict(dataset_id=identity, minari_version=minari.__version__, algorithm_name=agent)
                | {"action_repeat": action_repeat}
            )
            storage.update_episodes(
                minari.data_collector.EpisodeBuffer(**_fields(each, spec, env.observation_space))
                for each in episodes
            )
            folder.mkdir(exist_ok=True)
            shutil.move(Path(scratch, "data"), folder)
    except (OSError, TypeError) as error:
        raise UserError(f"--record={name} cannot be written: {error}") from None


def _fields(episode: Recording, spec: EnvSpec, space: Any) -> dict[str, Any]:
    states = stack(episode.states)
    leaves = {
        x.path: x.decode(seen) for x, seen in zip(spec.leaves, states.observation, strict=True)
    }

    def observations(part: Any, path: tuple) -> Any:
        if isinstance(part, spaces.Dict):
            return {key: observations(x, (*path, key)) for key, x in part.items()}
        if isinstance(part, spaces.Tuple):
            return tuple(observations(x, (*path, i)) for i, x in enumerate(part))
        return leaves[path].astype(part.dtype)

    truncations = states.truncated[1:].copy()
    truncations[-1] = not states.terminated[-1]  # An evaluation may have cut it short.
    infos = {"action_mask": states.legal_actions} if spec.masked else {}
    return dict(
        observations=observations(space, ()),
        actions=spec.decode_actions(np.array(episode.actions)),
        rewards=states.reward[1:],
        terminations=states.terminated[1:],
        truncations=truncations,
        infos=infos | ({"to_play": states.to_play} if spec.two_player else {}),
    )


def _minari() -> Any:
    try:
        import h5py  # noqa: F401
        import minari
    except ImportError:
        raise UserError("Minari's datasets need: pip install 'muzero_tf[minari]'") from None
    return minari
