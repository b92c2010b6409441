"""The flags that say which column is what."""

import csv
import dataclasses
import io
from typing import Any

from muzero_tf.config.options import Options, option
from muzero_tf.errors import UserError


def names(flag: str) -> list[str]:
    """The columns in a flag's text. A name that holds a comma is in double quotes."""
    return [name.strip() for name in next(csv.reader([flag], skipinitialspace=True), [])]


def _read(given: Any) -> str:
    if given is None or isinstance(given, str):
        return (given or "").strip()
    if not isinstance(given, list | tuple):
        raise UserError(f"Columns are named by text or by a list, not by {given!r}.")
    csv.writer(line := io.StringIO(), lineterminator="").writerow(given)
    return line.getvalue()


def _column(help: str) -> str:
    return option("", help, fixed=True, read=_read)


@dataclasses.dataclass(frozen=True)
class Columns(Options):
    """An empty one is found by its usual names."""

    observation_columns: str = _column(
        "A table's columns that the agent sees, with commas between, each as column or key=column. "
        "By default those named as the space's keys, or with no environment all other numbers."
    )
    action_columns: str = _column("Likewise those of the action, by default `action`.")
    reward_column: str = _column("That of the reward which followed, by default `reward`.")
    episode_column: str = _column("That which names a row's episode, by default `episode`.")
    time_column: str = _column("That which orders the rows, or a date's and a time's.")
    terminated_column: str = _column("That which is true where an episode ended for good.")

    @classmethod
    def flag(cls, name: str) -> str:
        """Declares one of these in a command's own config."""
        return cls.with_default(name, "")
