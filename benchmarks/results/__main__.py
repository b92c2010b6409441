"""Makes the measurements that have no stored result, and writes docs/results.md.

It needs Linux, `make peers` and the `benchmarks` extra. Each result is stored when it is whole, and
runs are kept under `runs/`, so the same command goes on where it stopped.
"""

import argparse

from benchmarks.results import page, records
from benchmarks.results.catalogue import PARTS

BY_NAME = {x.name: x for measurements in PARTS.values() for x in measurements}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="*", help=f"some of {', '.join(BY_NAME)}; by default all")
parser.add_argument("--again", action="store_true", help="replace stored results too")
parser.add_argument("--page_only", action="store_true", help="measure nothing")
arguments = parser.parse_args()
if unknown := set(arguments.names) - BY_NAME.keys():
    parser.error(f"there is no measurement {unknown.pop()}")
for name in () if arguments.page_only else arguments.names or BY_NAME:
    if arguments.again or not records.read(BY_NAME[name]):
        note = " It is a timing, so run nothing else." * BY_NAME[name].is_timed
        print(f"Measuring {name}.{note}", flush=True)
        records.measure(BY_NAME[name])
(records.ROOT / "docs/results.md").write_text(page.text(PARTS), "utf-8")
