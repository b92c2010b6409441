"""Serialises an object that refers to the user's code, in memory, for another process."""

import contextlib
import dataclasses
import os
import pickle
import site
import sys
import sysconfig
from pathlib import Path
from types import ModuleType
from typing import Any, Self

import cloudpickle

from muzero_tf.errors import UserError


@dataclasses.dataclass(frozen=True)
class Serialized:
    """The object twice: with the user's modules by name, and with their code included.

    A process that can import those modules does so, which also finds their data files. One that
    shares no file system with the sender falls back on the included code.
    """

    search_path: list[str]
    by_name: bytes
    with_code: bytes | None

    @classmethod
    def of(cls, contents: Any) -> Self:
        """Packs `contents`, which holds an environment's factory."""
        try:
            by_name = cloudpickle.dumps(contents)
        except Exception as error:
            raise UserError(
                f"The environment's factory cannot be sent to another process ({error}). Have it "
                "create such objects itself, or name it as module:name."
            ) from None
        with_code = None
        # This fails if the code refers to, say, an open file. Importing may still work.
        with contextlib.suppress(Exception), contextlib.ExitStack() as stack:
            for module in users_modules():
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
            with_code = cloudpickle.dumps(contents)
        return cls([os.path.abspath(folder) for folder in sys.path], by_name, with_code)

    def load(self) -> Any:
        """Unpacks the contents."""
        sys.path.extend(folder for folder in self.search_path if folder not in sys.path)
        try:
            return pickle.loads(self.by_name)
        except (ImportError, AttributeError):
            if self.with_code is None:
                raise
        return pickle.loads(self.with_code)


def users_modules() -> list[ModuleType]:
    """The imported modules that belong to neither Python, an installed package nor this one."""
    installed = [sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()]
    installed.append(str(Path(__file__).parents[1]))
    return [
        module
        for name, module in list(sys.modules.items())
        if type(module) is ModuleType
        and module.__name__ == name
        and str(vars(module).get("__file__")).endswith(".py")
        and not any(Path(str(module.__file__)).is_relative_to(folder) for folder in installed)
    ]
