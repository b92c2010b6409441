"""`--limits`: bounds on entries of the observation, which a planning agent keeps to."""

import difflib
import json
import math
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from muzero_tf.envs import entries
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.errors import UserError

HELP = 'Bounds to keep the observation within, as in {"key or index": [80, null]}.'
WHO_FORECASTS = (
    "--agent=lookahead has one, unless --members is 0, as it is for pictures. Limits also work "
    "with --model=simulator."
)
UNBOUNDED = 1e30
HORIZON = 6  # The steps for which a move must leave a way to keep the limits.
MARGIN = 2.6  # Standard deviations of a forecast, which leave out 1 in 200 on each side.
_MOST_ESCAPES = 12
_NAMES_SHOWN = 12


def read(given: Any) -> str:
    """One spelling of the flag's JSON, or of a dict. It is empty if there are no limits."""
    if given is None or (isinstance(given, str) and not given.strip()):
        return ""
    try:
        parsed = json.loads(given) if isinstance(given, str) else given
    except ValueError:
        parsed = None
    if not isinstance(parsed, Mapping):
        raise UserError(
            'limits must give a low and a high by key, as in {"charge": [80, null]}, with None in '
            f"Python for null. These are {given!r}."
        )
    pairs = {entries.key_of([key]): _pair(key, pair) for key, pair in parsed.items()}
    return json.dumps(pairs, ensure_ascii=False) if pairs else ""


def _pair(key: Any, pair: Any) -> list[Any]:
    try:
        low, high = (
            np.asarray(none if x is None else x).astype(float, casting="same_kind")
            for x, none in zip(pair, (-np.inf, np.inf), strict=True)
        )
        is_ordered = (low <= high).all()
    except (TypeError, ValueError):
        raise UserError(
            f"The limit on {key!r} must be two numbers or None, not {pair!r}."
        ) from None
    if np.isnan(low).any() or np.isnan(high).any():
        raise UserError(f"The limit on {key!r} holds a NaN. Give None for no bound.")
    if not is_ordered:
        raise UserError(f"The limit on {key!r} has its low, {low}, above its high, {high}.")
    return [
        None if np.isinf(x).all() else x.clip(-UNBOUNDED, UNBOUNDED).tolist() for x in (low, high)
    ]


class Limits(NamedTuple):
    """`[1, entries]` each, in the units of an encoded observation. In a graph, `[B, entries]`."""

    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, spec: EnvSpec, *texts: str) -> Self | None:
        """From `read`'s texts, of which a later one wins. None if nothing is bounded."""
        if not any(texts):
            return None
        offsets = entries.offsets(spec.leaves)
        bounds = np.outer([-UNBOUNDED, UNBOUNDED], np.ones_like(offsets))
        places = _places(spec)
        for key, pair in (x for text in texts if text for x in json.loads(text).items()):
            if key not in places:
                raise _unknown(key, list(places))
            for side, none, value in zip(bounds, (-UNBOUNDED, UNBOUNDED), pair, strict=True):
                shape = places[key].shape
                if np.ndim(value) and np.shape(value) != shape:
                    raise UserError(
                        f"The limit on {key!r} must be one number, or have the shape {shape}."
                    )
                side[places[key]] = (none if value is None else value) - offsets[places[key]]
        is_bounded = (np.abs(bounds) < UNBOUNDED / 2).any()
        return cls(*bounds[:, None].astype(np.float32)) if is_bounded else None

    def breached(self, rows: np.ndarray) -> np.ndarray:
        """`[N]` whether each of `[N, entries]` observations is outside them."""
        return np.any((rows < self.low) | (rows > self.high), axis=1)


def _places(spec: EnvSpec) -> dict[str, np.ndarray]:
    """By name, where each entry and each whole array is in a flat observation."""
    places = {}
    for leaf, span in zip(spec.own_leaves, entries.spans(spec.leaves), strict=False):
        own = np.arange(span.start, span.stop).reshape(leaf.shape)
        places[entries.key_of(leaf.path) or "0"] = own if leaf.path else own.ravel()[:1].reshape(())
        places |= {
            entries.key_of((*leaf.path, *i)) or "0": own[i] for i in np.ndindex(leaf.shape) if i
        }
    return places


def _unknown(key: str, known: list[str]) -> UserError:
    nearest = "".join(f" Did you mean {x!r}?" for x in difflib.get_close_matches(key, known, 1))
    plain = [name for name in known if name.rpartition(".")[0] not in known]
    shown = ", ".join(plain[:_NAMES_SHOWN]) + ", ..." * (len(plain) > _NAMES_SHOWN)
    return UserError(f"limits name {key!r}, and the observation has only {shown}.{nearest}")


def escapes(spec: EnvSpec) -> np.ndarray:
    """`[C, ...]` actions to hold, to get away from a limit: the middle, and the extremes."""
    if (vector := spec.action_vector) is None:
        count = min(spec.num_actions, _MOST_ESCAPES)
        spread = np.linspace(0, spec.num_actions - 1, count).round().astype(np.int32)
        return spread[np.argsort(np.abs(spread - spread.mean()), kind="stable")]
    size = math.prod(spec.action_shape)
    ends = [np.zeros(size), *(sign * x for x in (np.ones(size), *np.eye(size)) for sign in (-1, 1))]
    shares = (1 + np.array(ends[: 3 if size == 1 else _MOST_ESCAPES])) / 2
    actions = shares * vector.highest
    actions[:, : len(vector.sizes)] = actions[:, : len(vector.sizes)].round()
    return actions.astype(spec.action_dtype)
