"""Turns what an earlier release stored into today's format, in memory, as it is read.

No file is rewritten. A resumed run saves its next checkpoint in today's format, as atomically as
any other, so a kill at any moment leaves a run that opens.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from muzero_tf.config.flagfile import Assignment
from muzero_tf.config.options import Option, as_text
from muzero_tf.storage.migrations import format_1, retired

FORMAT_VERSION = 2
NEEDED_KEYS = ("format_version", "flags", "spec")  # The rest of a state means nothing without them.


def upgraded(state: dict[str, Any]) -> dict[str, Any]:
    """A checkpoint's state, or any part of it that has `NEEDED_KEYS`."""
    return format_1.upgraded(state) if state["format_version"] == 1 else state


def upgraded_lines(
    lines: Sequence[Assignment], agent: object = None
) -> tuple[list[Assignment], str]:
    """A flagfile's lines, and a sentence on what became of those that are retired, if any are.

    `agent` is any that is given beside the file.
    """
    lines = [retired.spelt_out(line) for line in lines]
    old = {line.name: line.text for line in lines}
    new = retired.upgraded_flags(old, agent)
    origin = lines[0].origin.rpartition(", line")[0] if lines else ""
    changed = {k: as_text(x) for k, x in new.items() if k not in old or x != old[k]}
    kept = [line for line in lines if line.name in new.keys() - changed.keys()]
    dropped = ", ".join(f"--{name}" for name in old if name not in new)
    taken = ", ".join(f"--{name}={text}" for name, text in changed.items())
    parts = [f"dropped {dropped}"] * bool(dropped) + [f"took {taken}"] * bool(taken)
    note = f"{origin} is from an earlier release, so this one {' and '.join(parts)}."
    return kept + [Assignment(*flag, origin) for flag in changed.items()], note * bool(parts)


def completed(stored: Mapping[str, Any], options: Mapping[str, Option]) -> dict[str, Any]:
    """A stored run's flags. Those that are newer than the run have their dataclass's default.

    So a new flag must be declared with the default that does what the releases before it did.
    """
    return {name: each.default for name, each in options.items()} | dict(stored)
