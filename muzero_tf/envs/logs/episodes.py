"""Checks recorded episodes against the spaces, and encodes them as an agent sees them."""

import functools
import hashlib
import itertools
import math
import operator
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from muzero_tf.envs.actions import Part
from muzero_tf.envs.environment import mask_in
from muzero_tf.envs.spaces import Leaf, Observation, Path, by_path, name_of, read_array, stacked
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.errors import NonFiniteError, UserError

_KEYS = ("observations", "actions", "rewards", "terminations", "truncations")
_ROUNDING = 1e-5  # As a share of a bound, how far past it an observation may lie.


class LoggedEpisode(NamedTuple):
    """T steps. An episode that did not terminate counts as cut by a time limit."""

    observation: Observation  # `[T + 1, ...]` per leaf.
    legal_actions: np.ndarray  # `[T + 1, A]`, all true where the logs have no mask.
    to_play: np.ndarray  # `[T + 1]`
    action: np.ndarray  # `[T, ...]`
    reward: np.ndarray  # `[T]`
    terminated: bool
    last_reward: float = math.nan  # In a table, that of a last row, whose outcome is unknown.

    @property
    def total(self) -> float:
        """Its return."""
        return float(self.reward.sum(dtype=float) + np.nan_to_num(self.last_reward))

    def part(self, first: int, last: int) -> "LoggedEpisode":
        """From one of its states to a later one."""
        states, steps, is_end = slice(first, last + 1), slice(first, last), last == len(self.reward)
        return LoggedEpisode(
            tuple(x[states] for x in self.observation),
            *(self.legal_actions[states], self.to_play[states]),
            *(self.action[steps], self.reward[steps]),
            self.terminated and is_end,
            self.last_reward if is_end else math.nan,
        )

    @property
    def rows(self) -> int:
        """Those that it takes in replay, where the state at a time limit has one of its own."""
        return len(self.reward) + (not self.terminated)


class Cuts(NamedTuple):
    """`[E]` each, where one long run of states holds episodes."""

    first: np.ndarray
    last: np.ndarray
    terminated: np.ndarray
    last_reward: np.ndarray


class Dataset(NamedTuple):
    """The result of `listed`, and what a Minari dataset says of itself.

    Attributes:
        episodes: a dict for each.
        spaces: those of the observations and of the actions, or none.
        action_repeat: the `--action_repeat` under which `evaluate` recorded it, if it did.
        cuts: for a table, whose rows are checked and encoded as one episode, the real ones.
        report: what was dropped or changed.
    """

    episodes: list[dict[str, Any]]
    spaces: tuple[Any, ...] = ()
    action_repeat: int | None = None
    cuts: Cuts | None = None
    report: Sequence[str] = ()

    def encoded(self, spec: EnvSpec, space: Any = None) -> list[LoggedEpisode]:
        """With the observation `space`, readings outside its bounds are refused too."""
        found = encoded(self.episodes, spec, space)
        if self.cuts is None:
            return found
        return [
            found[0].part(first, last)._replace(terminated=terminated, last_reward=reward)
            for first, last, terminated, reward in zip(
                *(x.tolist() for x in self.cuts), strict=True
            )
        ]

    def digest(self, spec: EnvSpec) -> str:
        """A hash of all that is learned from, whatever holds it and however it is then encoded."""
        cuts = b"".join(np.asarray(x, "<i8").tobytes() for x in (self.cuts or ())[:3])
        return _digest(self.episodes, spec, cuts)


def listed(episodes: Any) -> list[dict[str, Any]]:
    """Dicts, from dicts or from Minari's episodes, with steps along each array's first axis."""
    if isinstance(episodes, Mapping | bytes) or not isinstance(episodes, Iterable):
        raise UserError(
            "dataset must be a path, a Minari id, a DataFrame or a list of episodes, not a "
            f"{type(episodes).__name__}."
        )
    found = []
    for number, each in enumerate(episodes):
        fields = each if isinstance(each, Mapping) else getattr(each, "__dict__", {})
        found.append({key: stacked(fields[key]) for key in _KEYS if key in fields})
        found[-1]["infos"] = _by_key(fields.get("infos"), number)
    if not found:
        raise UserError("The dataset holds no episode.")
    return found


def label(episodes: list[dict[str, Any]]) -> str:
    """The `--dataset` that stands for episodes from Python. Stored runs hold it, so it is fixed."""
    digest = hashlib.sha256()
    for episode in episodes:
        digest.update(repr(np.asarray(episode.get("rewards", ()), object).tolist()).encode())
    return f"<{len(episodes)} episodes from Python, {digest.hexdigest()[:8]}>"


def _digest(episodes: list[dict[str, Any]], spec: EnvSpec, start: bytes) -> str:
    found, (seen, taken) = hashlib.sha256(start), _arrays(spec)
    for episode, read in zip(episodes, encoded(episodes, spec, None), strict=True):
        given, steps = _arranged(episode, spec), len(read.reward)
        arrays = [_column(given["observations"], x, (steps + 1, *y), z) for x, y, z in seen]
        arrays += [_column(given["actions"], x, (steps, *y), z) for x, y, z in taken]
        arrays += [read.reward, read.legal_actions, read.to_play]
        found.update(f"{steps} {read.terminated}".encode())
        kinds = ["u1" if leaf.dtype == "uint8" else "<f8" for leaf in spec.own_leaves]
        for values, kind in itertools.zip_longest(arrays, kinds, fillvalue="<f8"):
            found.update(np.asarray(values, kind).tobytes())
    return found.hexdigest()


def conventions(episodes: list[dict[str, Any]]) -> dict[str, Any]:
    """What the logs say of masks and players, as the keywords of `EnvSpec.of`."""
    return {
        "masked": any(_masks_of(each) is not None for each in episodes),
        "players": 1 + any("to_play" in each["infos"] for each in episodes),
    }


def encoded(episodes: list[dict[str, Any]], spec: EnvSpec, space: Any) -> list[LoggedEpisode]:
    """Raises `UserError` with the number of the first episode that does not fit."""
    logged = []
    for number, episode in enumerate(episodes):
        try:
            logged.append(_encoded(_arranged(episode, spec), spec, space))
        except UserError as error:
            raise type(error)(
                f"Episode {number} of the dataset, counting from 0: {error}."
            ) from None
    return logged


def raw(episodes: list[dict[str, Any]], spec: EnvSpec, key: str, array: Leaf | Part) -> np.ndarray:
    """`[N, ...]` one array of the "observations" or the "actions" of episodes that fit `spec`."""
    nests = (_arranged(each, spec)[key] for each in episodes)
    return np.concatenate(
        [np.asarray(functools.reduce(operator.getitem, array.path, x)) for x in nests]
    )


def _by_key(infos: Any, number: int) -> dict[str, Any]:
    """An episode's `infos`, from a dict of columns, a table, or a dict for each observation."""
    if infos is None or isinstance(infos, Mapping) or hasattr(infos, "columns"):
        return {} if infos is None else {key: infos[key] for key in infos}
    rows = [{} if row is None else row for row in infos] if isinstance(infos, Iterable) else [infos]
    if not all(isinstance(row, Mapping) for row in rows):
        raise UserError(
            f"Episode {number} of the dataset, counting from 0: infos must be a dict of arrays, or "
            "a dict for each observation."
        )
    return stacked(rows) or {}


def _arranged(episode: Mapping[str, Any], spec: EnvSpec) -> dict[str, Any]:
    """The episode, with its observations and actions nested as their spaces are."""
    if missing := [key for key in _KEYS if key not in episode]:
        raise UserError(f"it has no {missing[0]}; an episode is a dict of {', '.join(_KEYS)}")
    steps = max(_lengths(episode["rewards"]))
    seen, taken = ([path for path, *_ in arrays] for arrays in _arrays(spec))
    return dict(
        episode,
        observations=_nested(episode["observations"], seen, steps + 1),
        actions=_nested(episode["actions"], taken, steps),
    )


def _nested(given: Any, paths: Sequence[Path], rows: int) -> Any:
    """A tuple may hold the parts of a Tuple space, or one member for each row, as `zip` gives."""
    inside = {path[0]: [x[1:] for x in paths if x[0] == path[0]] for path in paths if path}
    if isinstance(given, tuple):
        has_parts = list(inside) == list(range(len(given)))
        if has_parts and len(given) == rows > 1 and all(isinstance(x, tuple) for x in given):
            raise UserError(
                f"a tuple of {rows} tuples could hold the steps or the parts of the space. Give "
                "the steps in a list, or each part as an array"
            )
        if has_parts and (len(given) != rows or _lengths(given) == {rows}):
            return tuple(_nested(part, inside[i], rows) for i, part in enumerate(given))
        given = list(given)
    if isinstance(given, Mapping):
        return {key: _nested(part, inside.get(key, ()), rows) for key, part in given.items()}
    return stacked(given)


def _arrays(spec: EnvSpec) -> tuple[list[tuple], list[tuple]]:
    """The path, the shape and the name of each array of an observation, and of an action."""
    parts = [(x.path, x.shape) for x in spec.action_vector.parts] if spec.action_vector else []
    return (
        [(x.path, x.shape, x.name) for x in spec.own_leaves],
        [(path, shape, name_of(path, "action")) for path, shape in parts or [((), ())]],
    )


def _column(nest: Any, path: Path, shape: tuple[int, ...], name: str) -> np.ndarray:
    """`read_array` for steps along the first axis, which names the step of a NaN."""
    try:
        return read_array(nest, path, shape, name)
    except NonFiniteError as error:
        values = np.asarray(functools.reduce(operator.getitem, path, nest))
        raise NonFiniteError(f"{error} at step {np.argwhere(~np.isfinite(values))[0][0]}") from None


def _encoded(episode: Mapping[str, Any], spec: EnvSpec, space: Any) -> LoggedEpisode:
    lengths = {key: _lengths(episode[key]) for key in _KEYS}
    if not (steps := max(lengths["actions"] | lengths["rewards"])):
        raise UserError("it is empty")
    if any(lengths[key] != {steps + (key == "observations")} for key in _KEYS):
        counts = ", ".join(f"{' or '.join(map(str, x))} {key}" for key, x in lengths.items())
        raise UserError(f"it has {counts}; it needs one more observation than of all else")
    _, terminated, truncated = (_column(episode, (key,), (steps,), key) for key in _KEYS[2:])
    reward = read_array(episode, ("rewards",), (steps,), "rewards", np.float32)
    if len(early := np.flatnonzero(np.logical_or(terminated, truncated)[:-1])):
        raise UserError(f"it ends at step {early[0]}, and yet goes on to step {steps - 1}")
    to_play = np.zeros(steps + 1, int)
    if spec.multiplayer:
        to_play = _column(episode["infos"], ("to_play",), (steps + 1,), 'infos["to_play"]')
        if not np.isin(to_play[:-1], (0, 1)).all():
            raise UserError('infos["to_play"] must be 0 or 1')
        to_play = to_play.clip(0, 1)
    (seen, taken), boxes = _arrays(spec), by_path(space)
    for path, shape, name in seen:
        values = _column(episode["observations"], path, (steps + 1, *shape), name)
        _require_bounds(values, boxes.get(path), name)
    for path, shape, name in taken:
        _column(episode["actions"], path, (steps, *shape), name)
    observation = spec.encode(episode["observations"], to_play, (steps + 1,))
    action, legal = spec.encode_actions(episode["actions"], steps), _legal(episode, spec, steps)
    if len(forbidden := np.flatnonzero(~spec.allows(legal[:-1], action))):
        raise UserError(f"its mask forbids the action of step {forbidden[0]}")
    return LoggedEpisode(observation, legal, to_play, action, reward, bool(terminated[-1]))


def _legal(episode: Mapping[str, Any], spec: EnvSpec, steps: int) -> np.ndarray:
    legal, masks = np.ones((steps + 1, spec.num_actions), bool), _masks_of(episode)
    if masks is not None and (spec.masked or not spec.action_vector):
        if (given := len(masks) if hasattr(masks, "__len__") else 0) != steps + 1:
            raise UserError(
                f"it has {given} action masks, and needs {steps + 1}, counting that of reset"
            )
        # Nobody acts in the last state, so its mask may be missing or empty.
        # A table would be indexed by its labels.
        masks = list(masks.to_numpy() if hasattr(masks, "to_numpy") else masks)
        absent = [step for step, mask in enumerate(masks) if not hasattr(mask, "__len__")]
        if absent and absent[0] < steps:
            raise UserError(
                f"it has action masks, but none for step {absent[0]}. Give one with each "
                "observation, counting that of reset: a 0 or a 1 for each action"
            )
        count = steps + (not absent and bool(np.any(masks[-1])))
        legal[:count] = spec.encode_mask(masks[:count], (count,))
    return legal


def _masks_of(episode: Mapping[str, Any]) -> Any:
    return episode["infos"].get("action_mask", mask_in(episode.get("observations")))


def _lengths(nest: Any) -> set[int]:
    """Those of the arrays in dicts and tuples."""
    parts = list(nest.values()) if isinstance(nest, Mapping) else nest
    if isinstance(nest, Mapping | tuple) and all(hasattr(part, "__len__") for part in parts):
        return set().union(*map(_lengths, parts)) or {0}
    try:
        return {len(nest)}
    except TypeError:
        return {0}


def _require_bounds(values: np.ndarray, box: Any, name: str) -> None:
    if isinstance(box, spaces.Box):
        low, high = box.low.astype(float), box.high.astype(float)
        slack = _ROUNDING * np.issubdtype(box.dtype, np.floating)
        wrong = (values < low - slack * abs(low)) | (values > high + slack * abs(high))
        if wrong.any():
            raise UserError(
                f"{name} holds {values[wrong][0]:.12g} at step {np.argwhere(wrong)[0][0]}, which "
                "is outside its space. Mend the logs, or give an --env with wider bounds"
            )
