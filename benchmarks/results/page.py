"""The text of docs/results.md."""

import inspect
import textwrap
from collections.abc import Mapping, Sequence

from benchmarks.results import records
from benchmarks.results.records import Measurement

OPENING = """\
# Results

This page has every figure that the manual relies on, each with the commands that measured it.
`make results` writes it from the files in `benchmarks/results/data/`, and
[Development](development.md#measuring) says how to measure again. Do not edit it by hand.

The machine is a virtual one with two cores, under Linux. The timings in the first part were taken
with nothing else running. They drift from hour to hour, so trust their ratios, which are taken
round by round. Where a cell has brackets, it gives the median and the range. The other runs shared
the machine with other work, so their seconds on the clock are upper bounds. A score with ± has its
standard error over episodes, and seeds can differ by much more than that. The peers are mctx
0.0.71 and Stable-Baselines3 2.9.2.
"""


def text(parts: Mapping[str, Sequence[Measurement]]) -> str:
    """A measurement without a result is left out."""
    blocks = [OPENING.strip()]
    for title, measurements in parts.items():
        blocks.append(f"## {title}")
        for measurement in measurements:
            if record := records.read(measurement):
                blocks += _section(measurement, record)
    return "\n\n".join(blocks) + "\n"


def _section(measurement: Measurement, record: dict) -> list[str]:
    output = "\n".join(record["output"])
    where = f"It ran at commit `{record['commit']}` on {record['machine']}."
    first, *others = inspect.cleandoc(measurement.method).split("\n\n")
    return [
        f"### {measurement.title}",
        textwrap.fill(f"{first} {where}", 100, break_long_words=False, break_on_hyphens=False),
        f"```sh\n{measurement.script}\n```",
        output if output.startswith("|") else f"```text\n{output}\n```",
        *others,
    ]
