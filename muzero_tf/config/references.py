"""The user's own code, as a flag names it: `module:name`."""

import difflib
import functools
import importlib
import os
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any, Self

from muzero_tf.errors import UserError

_passed: dict[str, Callable[..., Any]] = {}  # What `fit` was given, which may have no module.


class Reference(str):
    """A name together with what it stands for, which thus travels to actors with the settings."""

    target: Any

    @classmethod
    def to(cls, target: Callable[..., Any]) -> Self:
        """From a class or a function. This process can find it again by the name."""
        reference = cls(name_of(target))
        reference.target = _passed[str(reference)] = target
        return reference

    @classmethod
    def resolve(cls, flag: str, name: str) -> Self:
        """Imports the class or the function that `--flag=name` stands for."""
        if isinstance(name, cls):
            return name
        reference = cls(name)
        if name in _passed:
            reference.target = _passed[name]
            return reference
        module_name, colon, attribute = name.partition(":")
        if not colon:
            raise UserError(f"--{flag}={name} must be module:name.")
        if "<" in name:
            raise UserError(
                f"--{flag}={name} was passed to `fit` and cannot be imported. Define it at the top "
                "level of a module, so that other processes can use the run."
            )
        module = import_module(flag, name)
        reference.target = getattr(module, attribute, None)
        if not callable(reference.target):
            advice = nearest_name(attribute, module) or f" {module_name} must define {attribute}."
            raise UserError(f"--{flag}={name} is not a class or a function.{advice}")
        return reference


def name_of(target: Callable[..., Any]) -> str:
    """The `module:name` of a class or a function."""
    named = target.func if isinstance(target, functools.partial) else target
    name = f"{named.__module__}:{getattr(named, '__qualname__', type(named).__qualname__)}"
    # Angle brackets, as in `<lambda>`, mark what its name does not bring back.
    if not isinstance(target, functools.partial):
        return name
    # Plain arguments are part of the name, so that a resume notices when they change.
    arguments = [*enumerate(target.args), *sorted(target.keywords.items())]
    plain = "".join(f" {k}={v!r}" for k, v in arguments if isinstance(v, int | float | str))
    return f"{name}.<partial{plain}>"


def can_find(name: str) -> bool:
    """Whether another process could get the object back from its name."""
    return "<" not in name and not name.startswith("__main__:")


def import_module(flag: str, name: str) -> ModuleType:
    """The module of `--flag=module:name`, from the Python path or the current folder."""
    module_name = name.partition(":")[0]
    if not all(part.isidentifier() for part in module_name.split(".")) or module_name[-3:] == ".py":
        raise UserError(f"--{flag}={name}: write module:name, with no folder and no `.py`.")
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    importlib.invalidate_caches()  # A notebook may have written the file a moment ago.
    try:
        return importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        if not f"{module_name}.".startswith(f"{error.name}."):
            raise  # The user's module is there, and one of its own imports failed.
        raise UserError(
            f"--{flag}={name}: there is no module {module_name!r} in {os.getcwd()} or on the "
            "Python path."
        ) from None


def nearest_name(attribute: str, module: ModuleType) -> str:
    """A sentence that suggests one of the module's names, or nothing."""
    nearest = difflib.get_close_matches(attribute, set(dir(module)) - {attribute}, 1, 0.75)
    return f" Did you mean {nearest[0]}?" if nearest else ""
