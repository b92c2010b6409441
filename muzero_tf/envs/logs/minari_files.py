"""Reads and writes Minari's datasets. Nothing is downloaded, and no environment is recovered."""

import contextlib
import dataclasses
import functools
import operator
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from muzero_tf import files
from muzero_tf.config import references
from muzero_tf.envs import arguments
from muzero_tf.envs.adapters.vector_env import OneCopy
from muzero_tf.envs.logs import episodes as logs
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.envs.vector.batch import stack
from muzero_tf.envs.vector.recording import Recording
from muzero_tf.errors import UserError

_ID = re.compile(r"([-\w]+/)*[-\w]+-v\d+")


def read(name: str) -> logs.Dataset:
    """The dataset with this folder or id."""
    data, minari = _data_folder(name), _minari()
    with _explaining(f"--dataset={name}"):
        if not {"observation_space", "action_space"} <= _metadata(data).keys():
            raise ValueError("it holds no spaces, and finding them would run code that it names")
        dataset = minari.MinariDataset(data)
    return taken(dataset, f"--dataset={name}")


def taken(dataset: Any, name: str = "The dataset") -> logs.Dataset:
    """A `MinariDataset`, or any other collection of episodes."""
    names = "observation_space", "action_space"
    own = tuple(getattr(dataset, x) for x in names) if hasattr(dataset, names[0]) else ()
    minari = sys.modules.get("minari")
    if not (minari and isinstance(dataset, minari.MinariDataset)):
        return logs.Dataset(logs.listed(dataset), own)
    with _explaining(name):
        episodes, repeat = list(dataset), dataset.storage.metadata.get("action_repeat")
    return logs.Dataset(logs.listed(episodes), own, repeat)


def action_repeat(name: str) -> int | None:
    """That of `read`, without reading the episodes."""
    data = _data_folder(name)
    with _explaining(f"--dataset={name}"):
        return _metadata(data).get("action_repeat")


def exists(name: str) -> bool:
    """Whether this machine has a dataset with this folder or id, and Minari to read it."""
    try:
        return bool(_data_folder(name) and _minari())
    except UserError:
        return False


def _metadata(data: Path) -> dict[str, Any]:
    return _minari().dataset.minari_storage.MinariStorage.read_raw_metadata(data)


@contextlib.contextmanager
def _explaining(name: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # A damaged HDF5 file can raise nearly anything.
        raise UserError(
            f"{name} cannot be read: {str(error) or type(error).__name__}. If it was only partly "
            "written or copied, fetch it again."
        ) from None


def _data_folder(name: str) -> Path:
    folder = files.local_path("dataset", name)
    places = [folder, folder / "data"]
    if _ID.fullmatch(name):
        places.append(_minari().storage.get_dataset_path(name) / "data")
    if not (data := next((x for x in places if (x / "metadata.json").is_file()), None)):
        raise UserError(
            f"--dataset={name} is neither a CSV or Parquet file, nor a folder of those, nor a "
            "Minari dataset on this machine."
            + " `minari download ID` fetches a public one."
            * bool(_ID.fullmatch(name))
        )
    return data


def new_folder(name: str) -> Path:
    """Where `--record=name` writes: in Minari's own folder for an id, and else at that path."""
    minari = _minari()
    if _ID.fullmatch(name):
        _require_listable(name)
    folder = (
        minari.storage.get_dataset_path(name)
        if _ID.fullmatch(name)
        else files.local_path("record", name)
    )
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise UserError(f"--record={name} would replace {folder}. Choose a new name.")
    return folder


def _require_listable(name: str) -> None:
    """One id that Minari cannot parse makes it fail to list any dataset."""
    try:
        _minari().dataset.minari_dataset.parse_dataset_id(name)
    except ValueError:
        raise UserError(
            f"--record={name} is not an id that Minari takes, since a namespace needs two "
            f"characters or more. Lengthen it, or write --record=./{name} for a folder."
        ) from None
    # Minari takes any folder that has a `data` for a dataset, and looks no further inside it.
    parts = name.split("/")
    above = (_minari().storage.get_dataset_path("/".join(parts[:i])) for i in range(len(parts)))
    if "data" in parts or any((folder / "data").exists() for folder in above):
        raise UserError(
            f"--record={name} would not be listed by Minari, whose namespaces cannot be datasets "
            f"or be called data. Choose another, or write --record=./{name} for a folder."
        )


def write(
    name: str,
    folder: Path,
    episodes: Sequence[Recording],
    spec: EnvSpec,
    env: Any,
    agent: str,
    action_repeat: int = 1,
    max_episode_steps: int | None = None,
) -> None:
    """Writes a whole dataset or none in the `new_folder` of `name`, with the spaces of `env`."""
    minari = _minari()
    label = re.sub(r"[^-\w]", "_", folder.name)
    identity = next(x for x in (name, label, f"{label}-v0") if _ID.fullmatch(x))
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with files.replacing(folder / "data", beside=folder) as draft:
            storage = minari.dataset.minari_storage.MinariStorage.new(
                draft, env.observation_space, env.action_space, jpeg_encoding=False
            )
            storage.update_metadata(
                dict(dataset_id=identity, minari_version=minari.__version__, algorithm_name=agent)
                | {"action_repeat": action_repeat}
                | _env_spec(env, max_episode_steps and max_episode_steps * action_repeat)
            )
            storage.update_episodes(
                minari.data_collector.EpisodeBuffer(**_fields(each, spec, env.observation_space))
                for each in episodes
            )
            folder.mkdir(exist_ok=True)
    except (OSError, TypeError) as error:
        raise UserError(f"--record={name} cannot be written: {error}") from None


def _env_spec(env: Any, step_limit: int | None) -> dict[str, str]:
    """The metadata from which Minari makes the environment again, if that can be said in JSON."""
    if not isinstance(spec := env.spec, gymnasium.envs.registration.EnvSpec):
        return {}
    kwargs, entry = dict(spec.kwargs), spec.entry_point
    if isinstance(env, OneCopy):
        vector = env.lockstep.env.unwrapped
        own = vector.single_observation_space, vector.single_action_space
        if own != (env.observation_space, env.action_space):  # No spec has a vector's wrappers.
            return {}
        for key in ("num_envs", "vectorization_mode", "vector_kwargs"):
            kwargs.pop(key, None)
        step_limit = kwargs.pop("max_episode_steps", step_limit)
    if callable(entry) and not references.can_find(entry := references.name_of(entry)):
        return {}
    wrappers = tuple(
        dataclasses.replace(x, kwargs=arguments.concealed(x.kwargs))
        for x in spec.additional_wrappers
        if not x.entry_point.startswith("muzero_tf.")
    )
    spec = dataclasses.replace(
        spec,
        entry_point=entry,
        kwargs=arguments.concealed(kwargs),
        additional_wrappers=wrappers,
        max_episode_steps=min(filter(None, (spec.max_episode_steps, step_limit)), default=None),
    )
    try:
        return {"env_spec": spec.to_json()}
    except (TypeError, ValueError):
        return {}


def _fields(episode: Recording, spec: EnvSpec, space: Any) -> dict[str, Any]:
    states = stack(episode.states)

    def observations(part: Any, path: tuple) -> Any:
        if isinstance(part, spaces.Dict):
            return {key: observations(x, (*path, key)) for key, x in part.items()}
        if isinstance(part, spaces.Tuple):
            return tuple(observations(x, (*path, i)) for i, x in enumerate(part))
        return np.array([functools.reduce(operator.getitem, path, x) for x in episode.observed])

    truncations = states.truncated[1:].copy()
    truncations[-1] = not states.terminated[-1]  # An evaluation may have cut it short.
    infos = {"action_mask": states.legal_actions} if spec.masked else {}
    return dict(
        observations=observations(space, ()),
        actions=spec.decode_actions(np.array(episode.actions)),
        rewards=states.reward[1:],
        terminations=states.terminated[1:],
        truncations=truncations,
        infos=infos | ({"to_play": states.to_play} if spec.multiplayer else {}),
    )


def _minari() -> Any:
    try:
        import h5py  # noqa: F401
        import minari
    except ImportError:
        raise UserError("Minari's datasets need: pip install 'muzero_tf[minari]'") from None
    return minari
