"""Keeps a search from reading, in a copy, what a player cannot see.

No trial can show that an environment hides nothing, so its author must say so.
"""

import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np

from muzero_tf.envs.adapters.vector_env import OneCopy
from muzero_tf.envs.simulators.layers import has_clone, layers_of
from muzero_tf.errors import UserError

_KEY = "fully_observed"
_FULLY_OBSERVED_TASKS = (
    *(
        f"{library}.envs.{family}."
        for library in ("gymnasium", "gym")
        for family in ("classic_control", "toy_text", "mujoco", "box2d", "phys2d")
    ),
    "gymnasium.envs.tabular.cliffwalking",
    "minatar.",
    *(f"pettingzoo.classic.{game}." for game in ("chess", "connect_four", "go", "tictactoe")),
)
_WRAPPER_MODULES = ("gymnasium.wrappers.", "gym.wrappers.", "pettingzoo.utils.wrappers.")
# The libraries' wrappers that drop nothing from an observation, and keep no secret of their own.
_LOSSLESS_WRAPPERS = {
    *("TimeLimit", "OrderEnforcing", "PassiveEnvChecker", "RecordEpisodeStatistics", "Autoreset"),
    *("RenderCollection", "RecordVideo", "HumanRendering", "AddWhiteNoise", "ObstructView"),
    *("ClipAction", "RescaleAction", "DiscretizeAction", "TransformAction", "RepeatAction"),
    *("FlattenObservation", "ReshapeObservation", "RescaleObservation", "NormalizeObservation"),
    *("TimeAwareObservation", "FrameStackObservation", "FrameStack"),
    *("ClipReward", "TransformReward", "NormalizeReward"),
    *("OrderEnforcingWrapper", "TerminateIllegalWrapper", "CaptureStdoutWrapper"),
    *("AssertOutOfBoundsWrapper", "ClipOutOfBoundsWrapper"),
}
# A subclass that defines only these plays by the rules of its base.
_NOT_RULES = {"__init__", "close", "render", "symmetries"}


class Undeclared(UserError):
    """Nothing is known to be wrong with the copies, but nobody has vouched for them."""

    remedy = ""  # In one clause, for those who may never need a copy.


def require_fair_copies(env: Any, name: str) -> None:
    """Raises `UserError` unless the copies hold nothing hidden, or draw it anew.

    A declaration or a `clone()` speaks for its own layer and those inside it, but not for a wrapper
    around it.
    """
    if isinstance(env.unwrapped, OneCopy):
        raise UserError(f"{name} is a VectorEnv, which cannot be copied. Give one environment.")
    *wrappers, core = layers = layers_of(env)
    for layer, inner in zip(wrappers, layers[1:], strict=True):
        if _declares_fair_copies(layer, inner):
            return
        if not _is_lossless(layer):
            raise _refusal(name, layer, is_wrapper=True)
    if not (_declares_fair_copies(core) or type(core).__module__.startswith(_FULLY_OBSERVED_TASKS)):
        raise _refusal(name, core, is_wrapper=False)


def has_known_hidden_state(core: Any) -> bool:
    """Whether it is one of the two of Gymnasium's own tasks that draw something in advance."""
    kind = type(core)
    draws_ahead = kind.__name__ == "BlackjackEnv" or vars(core).get("fickle_passenger")
    return bool(draws_ahead) and kind.__module__.startswith(_FULLY_OBSERVED_TASKS)


def resample_hidden_state(core: Any) -> None:
    """Does for such a task what a `clone()` would."""
    if hasattr(core, "dealer"):  # The deck is endless, so the cards in view say nothing of it.
        core.dealer[1] = min(int(core.np_random.integers(1, 14)), 10)
    else:
        # A taxi passenger's change of mind is drawn at reset, and shows on leaving a depot.
        is_at_depot = tuple(core.decode(core.s))[:2] in core.locs
        chance = getattr(core, "fickle_probability", 0.3)
        core.fickle_step = is_at_depot and core.np_random.random() < chance


def _declares_fair_copies(layer: Any, inner: Any = None) -> bool:
    if type(layer).__module__.startswith(("muzero_tf.", "gymnasium.wrappers.rendering")):
        return False  # These hold a copy of the metadata that is inside them.
    if has_clone(layer) and _own(layer, "clone"):
        return True
    # A Gymnasium wrapper keeps metadata that it is given under the second name.
    declared = vars(layer).get("_metadata") or _own(layer, "metadata")
    is_passed_on = inner is not None and declared is getattr(inner, "metadata", None)
    return isinstance(declared, Mapping) and bool(declared.get(_KEY)) and not is_passed_on


def _own(layer: Any, name: str) -> Any:
    """An attribute, unless it is inherited by a class that has changed the rules since."""
    if name in vars(layer):
        return vars(layer)[name]
    for kind in type(layer).__mro__:
        if name in vars(kind):
            return getattr(layer, name) if _is_foreign(kind) else None
        methods = {key for key, value in vars(kind).items() if inspect.isfunction(value)}
        if methods - _NOT_RULES:
            break
    return None


def _is_foreign(kind: type) -> bool:
    """The libraries' base classes declare nothing, though a user may write into their metadata."""
    return kind.__module__ not in ("gymnasium.core", "gym.core", "pettingzoo.utils.env")


def _is_lossless(wrapper: Any) -> bool:
    module, name = type(wrapper).__module__, type(wrapper).__name__
    if not module.startswith(_WRAPPER_MODULES):
        return module.startswith("muzero_tf.")
    if name == "DtypeObservation":
        return np.issubdtype(wrapper.dtype, np.floating)
    return name in _LOSSLESS_WRAPPERS


def _refusal(name: str, layer: Any, is_wrapper: bool) -> Undeclared:
    kind = type(layer).__name__
    holder = f"its wrapper {kind}" if is_wrapper else kind
    message = (
        f"A search through copies of {name} would see whatever {holder} hides or draws in advance, "
        f"such as a shuffled deck. If the observation shows the whole state, add this to {kind}, "
        "and keep any other keys that its metadata has:\n"
        f'    metadata = {{"{_KEY}": True}}\n'
        "or, where you make it:\n"
        f'    env.metadata = env.metadata | {{"{_KEY}": True}}\n'
        "If something is hidden, import copy, and add a method that draws it anew:\n"
        "    def clone(self):\n"
        "        twin = copy.deepcopy(self)\n"
        "        twin.np_random.shuffle(twin.deck)  # Whatever the player to move cannot see.\n"
        "        return twin"
    )
    metadata = getattr(layer, "metadata", None) or {}
    if not is_wrapper and (has_clone(layer) or metadata.get(_KEY)):
        message += f"\n{kind} has rules of its own, so what it inherits does not count."
    refusal = Undeclared(message)
    refusal.remedy = (
        f'give {holder} metadata = {{"{_KEY}": True}} if it hides nothing, or else a clone() that '
        "draws its hidden parts anew"
    )
    return refusal
