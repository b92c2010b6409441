"""The text of docs/results.md."""

import inspect
import itertools
import textwrap
from collections.abc import Mapping, Sequence

from benchmarks.results import records
from benchmarks.results.records import Measurement

OPENING = """\
# Results

This page has every figure that the manual relies on. After each stands the commit that it holds
for, which links to NAME.json, with its commands and all that they printed. Do not edit by hand:
`make results ARGS="--again NAME"` [measures again](development.md#measuring), and writes it.

The machines are virtual ones with two cores, under Linux. Each file names its own, and their speeds
differ. Trust the ratios, which are taken round by round with nothing else running. Brackets give
the range about a median. Runs that learn had one core each, with other work on the second. A score
with ± has its standard error over episodes, and seeds can differ by much more. The peers are mctx
0.0.71, Stable-Baselines3 2.9.2 and SBX 0.28.0.
"""


def text(parts: Mapping[str, Sequence[Measurement]]) -> str:
    """A measurement without a result is left out. Neighbours with one title share a section."""
    blocks = [OPENING.strip()]
    for part, measurements in parts.items():
        blocks.append(f"## {part}")
        found = [(x, record) for x in measurements if (record := records.read(x))]
        for title, group in itertools.groupby(found, lambda pair: pair[0].title):
            blocks += [f"### {title}", *_section(list(group))]
    return "\n\n".join(blocks) + "\n"


def _section(found: list[tuple[Measurement, dict]]) -> list[str]:
    """A paragraph, or a list if there are several measurements. Then any table and pictures."""
    items, table, pictures = [], [], []
    first, later = ("- ", "  ") if len(found) > 1 else ("", "")
    wrapper = textwrap.TextWrapper(
        100, first, later, break_long_words=False, break_on_hyphens=False
    )
    for measurement, record in found:
        name, output = measurement.name, record["output"]
        method, *others = inspect.cleandoc(measurement.method).split("\n\n")
        sentences = [method]
        pictures += others
        if measurement.summary:
            sentences.append(measurement.summary("\n".join(output)))
        elif output[0].startswith("|"):
            table = (table or output[:2]) + output[2:]
        else:
            sentences += output
        sentences.append(f"([`{record['commit']}`](../benchmarks/results/data/{name}.json))")
        items.append(wrapper.fill(" ".join(sentences)))
    return ["\n".join(items), *["\n".join(table)] * bool(table), *pictures]
