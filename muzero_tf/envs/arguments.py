"""`--env_kwargs`: the keyword arguments of an environment, as JSON or in a JSON file.

An object whose only key is `$tuple`, `$env` or `$text` stands for what JSON cannot say: a tuple, a
secret that an environment variable holds, and text that only looks like a secret.
"""

import enum
import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from muzero_tf.config import flagfile
from muzero_tf.errors import UserError

_EXAMPLE = """--env_kwargs='{"size": 8, "slippery": false}'"""
_MARKS = {"$tuple": list, "$env": str, "$text": str}
# Anyone may have written a stored run, so it can read only variables that were set aside for it.
_VARIABLE = re.compile(r"MUZERO_TF_\w+", re.ASCII)
_CREDENTIAL = re.compile(
    r"(password|passwd|passphrase|authorization|(api|access|secret|private|license)[-_]?key"
    r"|(api|access|auth|bearer|refresh|client)[-_]?(token|secret))$",
    re.IGNORECASE,
)
# A game's token or secret is a letter or a word, so under these keys only long text counts.
_MAYBE_CREDENTIAL, _LONG_WORD = re.compile("(token|secret)$", re.I), re.compile(r"[^\s<>]{8,}")
_URL_WITH_PASSWORD = re.compile(r"\w://[^/\s:@]*:[^/\s@]+@")


class Secret(str):
    """A variable's value. Gymnasium shows the `repr` of all arguments when one is wrong."""

    variable: str

    def __repr__(self) -> str:
        return f"<${self.variable}>"


def as_json(given: Any, folder: Path = Path()) -> str:
    """One spelling of a dict, of JSON, or of the file that a path in `folder` leads to.

    A run stores this text, so it does not depend on the file afterwards. No arguments give "".
    """
    if isinstance(given, os.PathLike | str):
        given = _parse(os.fspath(given).strip(), folder)
    if not isinstance(given, Mapping | None):
        raise UserError(f"--env_kwargs must be a JSON object, as in {_EXAMPLE}; not {given!r}.")
    if not given:
        return ""
    stored = _storable(dict(given))
    if marks := stored.keys() & _MARKS.keys():
        raise UserError(f"--env_kwargs: {min(marks)} stands for a value, and needs a keyword.")
    return json.dumps(dict(sorted(stored.items())), ensure_ascii=False)


def keywords(stored: str) -> dict[str, Any]:
    """What the environment is called with, for a result of `as_json`."""
    return json.loads(as_json(json.loads(stored)) or "{}", object_hook=_unmarked)


def refuse_secrets(flag: str, given: Mapping[str, Any]) -> None:
    """Raises for a credential that a run would store. The message does not repeat it."""
    for key in _secret_keys("", given):
        variable = "MUZERO_TF_" + re.sub(r"\W", "_", key, flags=re.ASCII).upper()
        raise UserError(
            f"--{flag}: {key!r} looks like a credential, and every checkpoint would hold a copy. "
            f"Put it in the environment variable {variable}, and in its place in "
            f'--{flag.removesuffix("_kwargs")}_kwargs write "{key}": {{"$env": "{variable}"}}. '
            f'If it is no secret, write "{key}": {{"$text": "..."}}.'
        )


def concealed(value: Any, key: str = "") -> Any:
    """A nest of arguments in which no secret is left."""
    if isinstance(value, Secret):
        return {"$env": value.variable}
    if isinstance(value, Mapping):
        return {name: concealed(part, str(name)) for name, part in value.items()}
    if isinstance(value, list | tuple):
        return [concealed(part, key) for part in value]
    held = [text for name, text in os.environ.items() if text and _VARIABLE.fullmatch(name)]
    holds_one = isinstance(value, str) and any(text in value for text in held)
    return None if holds_one or _is_secret(key, value) else value


def overlaid(base: str, changes: str) -> str:
    """Both are results of `as_json`, and the second wins."""
    return as_json(json.loads(base or "{}") | json.loads(changes or "{}"))


def _parse(text: str, folder: Path) -> Any:
    if not text:
        return None
    origin = f"--env_kwargs={text}"
    if not text.startswith(("{", "[")):
        path = folder / Path(text).expanduser()
        try:
            origin, text = str(path), flagfile.decode(path.read_bytes())
            text.encode()
        except UnicodeError:
            raise UserError(f"{path} is not UTF-8 or UTF-16 text. Save it as UTF-8.") from None
        except (OSError, ValueError):
            raise UserError(
                f"{origin} is neither JSON nor a file that can be read. Write it as in {_EXAMPLE}."
            ) from None
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise UserError(
            f"{origin} is not valid JSON: {error.msg} at line {error.lineno}, column "
            f"{error.colno}. Write it as in {_EXAMPLE}."
        ) from None


def _storable(value: Any) -> Any:
    """The value in JSON's own types. Refuses what would come back as something else."""
    if isinstance(value, enum.Enum):  # As a number or as text, it would fail a test with `is`.
        raise _not_storable(f"the enum {type(value).__name__}")
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        value = value.item()
    if isinstance(value, tuple):
        return {"$tuple": list(map(_storable, value))}
    if isinstance(value, list):
        return list(map(_storable, value))
    if isinstance(value, Mapping):
        for key, part in value.items():
            if not isinstance(key, str) or isinstance(key, enum.Enum):
                raise _not_storable(f"the key {key!r}")
            if key in _MARKS:
                _check_mark(key, part, alone=len(value) == 1)
        return {key: _storable(part) for key, part in value.items()}
    if not isinstance(value, str | int | float | None):
        raise _not_storable(f"a {type(value).__name__}")
    return value


def _check_mark(mark: str, content: Any, alone: bool) -> None:
    if not (alone and isinstance(content, _MARKS[mark])):
        example = "[1, 2]" if mark == "$tuple" else '"..."'
        raise UserError(f'--env_kwargs: write {mark} by itself, as in {{"{mark}": {example}}}.')
    if mark == "$env" and not _VARIABLE.fullmatch(content):
        raise UserError(
            "--env_kwargs: $env takes the name of a variable that starts with MUZERO_TF_, so that "
            "a stored run can read no other. Set one, as in MUZERO_TF_TOKEN=$MY_TOKEN, and write "
            '{"$env": "MUZERO_TF_TOKEN"}.'
        )


def _unmarked(found: dict[str, Any]) -> Any:
    if "$tuple" in found:
        return tuple(found["$tuple"])
    if "$env" not in found:
        return found.get("$text", found)
    if not (secret := Secret(os.environ.get(variable := found["$env"], ""))):
        raise UserError(f"--env_kwargs needs the environment variable {variable}. Set it.")
    secret.variable = variable
    return secret


def _secret_keys(key: str, value: Any) -> Iterator[str]:
    if isinstance(value, Mapping):
        for name, part in value.items():
            if name not in ("$env", "$text"):
                yield from _secret_keys(key if name == "$tuple" else name, part)
    elif isinstance(value, list):
        for part in value:
            yield from _secret_keys(key, part)
    elif _is_secret(key, value):
        yield key


def _is_secret(key: str, value: Any) -> bool:
    return isinstance(value, str) and bool(
        (value and _CREDENTIAL.search(key))
        or (_MAYBE_CREDENTIAL.search(key) and _LONG_WORD.fullmatch(value))
        or _URL_WITH_PASSWORD.search(value)
    )


def _not_storable(what: str) -> UserError:
    return UserError(
        f"env_kwargs is stored as JSON, which cannot hold {what}. Pass env= a function that makes "
        "the environment with it."
    )
