"""The text of docs/results.md."""

import inspect
import re
import textwrap
from collections.abc import Mapping, Sequence

from benchmarks.results import records
from benchmarks.results.records import Measurement

OPENING = """\
# Results

This page has every figure that the manual relies on. Each section links to a file with its commands
and all that they printed, and names the commit that it holds for. Do not edit the page by hand:
`make results ARGS="--again NAME"` [measures again](development.md#measuring), and writes it.

The machines are virtual ones with two cores of an AMD EPYC, under Linux, and their speeds differ.
Trust the ratios, which are taken round by round with nothing else running. Brackets give the range
about a median. Runs that learn had one core each, with other work on the second. A score with ± has
its standard error over episodes, and seeds can differ by much more. The peers are mctx 0.0.71,
Stable-Baselines3 2.9.2 and SBX 0.28.0.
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
    name = measurement.name
    source = f"See [`{name}`](../benchmarks/results/data/{name}.json), at `{record['commit']}`."
    first, *others = inspect.cleandoc(measurement.method).split("\n\n")
    output = record["output"]
    if measurement.summary:  # A sentence that quotes the output.
        first, output = f"{first} {measurement.summary(chr(10).join(output))}", []
    elif output[0].startswith("|"):
        output = output[:2] + [x for x in output[2:] if re.search(measurement.shown, x)]
    else:
        first, output = " ".join([first, *output]), []
    filled = textwrap.fill(f"{first} {source}", 100, break_long_words=False, break_on_hyphens=False)
    return [f"### {measurement.title}", filled, *["\n".join(output)] * bool(output), *others]
