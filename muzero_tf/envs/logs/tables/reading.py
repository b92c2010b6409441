"""From CSV and Parquet files, as people save them, to a DataFrame."""

import collections
import csv
import itertools
import json
import re
import warnings
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from muzero_tf import files
from muzero_tf.envs.entries import plain
from muzero_tf.errors import UserError, needing_extra

PARQUET, TEXT = (".parquet", ".pq"), (".csv", ".tsv", ".txt")
FILE, OVERFLOW = " file", " overflow"  # Columns of our own. A header's names are stripped.

_SEPARATORS = ",;\t|"
_TITLE_LINES, _SAMPLE_LINES = 30, 1000
_WITH_COMMA = r"[-+]?[\d.]*\d,\d+(?:[eE][-+]?\d+)?"
_GROUPED = r"[-+]?[1-9]\d{{0,2}}(?:[{0}]\d{{3}})+(?:[{1}]\d+)?"  # Takes the two marks.
_TRUTHS = {"true": "1", "yes": "1", "false": "0", "no": "0"}


class Table(NamedTuple):
    """`decimal` is the mark in numbers that are still text."""

    frame: Any
    decimal: str = "."


def pandas() -> Any:
    """The module, or advice on installing it."""
    with needing_extra("tables", "A table of logs"):
        import pandas
        import pyarrow  # noqa: F401
    return pandas


def paths(name: str) -> list[Path]:
    """The file that `--dataset` names, or the tables in that folder."""
    path = files.local_path("dataset", name)
    if not path.is_dir():
        return [path] * path.is_file()
    tables = (x for x in files.listed(path) if x.suffix.lower() in (*PARQUET, *TEXT[:2]))
    return [x for x in tables if not x.name.startswith((".", "~"))]


def read(found: list[Path], as_text: Collection[str]) -> Table:
    """Joins the files. `as_text` has the `plain` names of columns that are never numbers."""
    tables = [_read_one(path, as_text) for path in found]
    if len(tables) == 1:
        return tables[0]
    spelling, frames = {plain(x): x for x in tables[0].frame}, []
    for number, (path, (frame, decimal)) in enumerate(zip(found, tables, strict=True)):
        if odd := {plain(x) for x in frame if x != OVERFLOW} ^ spelling.keys() - {plain(OVERFLOW)}:
            raise UserError(f"Only one of {found[0]} and {path} has the column {min(odd)!r}.")
        frame = frame.rename(columns=lambda x: spelling.get(plain(x), x))
        for name in frame if decimal == "," else ():  # The others may have another mark.
            values = numbers(Table(frame, decimal), name)
            if plain(name) not in as_text and np.isfinite(values).mean() > 0.5:
                frame[name] = values
        frames.append(frame.assign(**{FILE: number}))
    return Table(pandas().concat(frames, ignore_index=True))


def of_frame(frame: Any) -> Table:
    """Leaves the user's own as it is. A named index counts, and an array's entries are columns."""
    if frame.index.dtype.kind == "M" and frame.index.name is None:
        frame = frame.rename_axis("time")
    levels = [x for x in frame.index.names if x is not None and x not in frame.columns]
    frame = (frame.reset_index(levels) if levels else frame).reset_index(drop=True)
    frame = frame.set_axis(_unique([str(x).strip() for x in frame.columns]), axis=1)
    for name in [x for x in frame if frame[x].dtype == object and frame[x].notna().any()]:
        if isinstance(first := frame[name].dropna().iloc[0], list | tuple | np.ndarray):
            shape = np.shape(first)
            cells = [x if np.shape(x) == shape else np.full(shape, np.nan) for x in frame[name]]
            keys = [".".join(map(str, (name, *index))) for index in np.ndindex(shape)]
            entries = np.reshape(cells, (len(cells), -1)).T
            frame = frame.drop(columns=name).assign(**dict(zip(keys, entries, strict=True)))
    return Table(frame.dropna(how="all"))


def numbers(table: Table, name: str) -> np.ndarray:
    """`[rows]` floats, with NaN for a cell that holds no number."""
    pd, column = pandas(), table.frame[name]
    if not pd.api.types.is_numeric_dtype(column):
        mark = "," if table.decimal == "." else "."
        text = column.astype("str").str.strip().str.lower().replace(_TRUTHS)
        text = text.str.replace("\u2212", "-").str.replace("[ \u00a0\u202f']", "", regex=True)
        marked = text[text.str.contains(mark, regex=False)]
        if marked.str.fullmatch(_GROUPED.format(mark, table.decimal)).all():
            text = text.str.replace(mark, "")
        column = pd.to_numeric(text.str.replace(table.decimal, "."), errors="coerce")
    return column.to_numpy(float, na_value=np.nan)


def _read_one(path: Path, as_text: Collection[str]) -> Table:
    pd = pandas()
    with files.explaining("read", path):
        with path.open("rb") as file:
            start = file.read(4)
        try:
            if start == b"PAR1":
                return of_frame(pd.read_parquet(path))
            if path.suffix.lower() not in TEXT:
                raise ValueError("it is neither a .csv nor a Parquet file. Save it as one of those")
            return _read_text(path, json.detect_encoding(start), as_text)
        except (ValueError, csv.Error, pd.errors.ParserWarning) as error:
            raise UserError(f"{path} cannot be read: {str(error).strip().rstrip('.')}.") from None


def _read_text(path: Path, encoding: str, as_text: Collection[str]) -> Table:
    with path.open(encoding=encoding, errors="backslashreplace") as file:
        sample = csv.reader(itertools.islice(file, _SAMPLE_LINES), delimiter="\0", quotechar=None)
        separator, title, rows = _layout(["".join(line) for line in sample])
        header = _unique(rows[0])
        decimal = _decimal_mark([cell for row in rows[1:] for cell in row])
        file.seek(0)
        collections.deque(itertools.islice(file, title + 1), 0)
        texts = {x: str for x in header if plain(x) in as_text}
        with warnings.catch_warnings():  # Of a column with some text in it, and of lost cells.
            warnings.simplefilter("ignore", pandas().errors.DtypeWarning)
            warnings.simplefilter("error", pandas().errors.ParserWarning)
            frame = pandas().read_csv(
                file,
                sep=separator,
                decimal=decimal,
                names=[*header, OVERFLOW],
                index_col=False,
                skipinitialspace=True,
                dtype=texts,
                keep_default_na=False,
                na_values={
                    x: [""] + ["NaN", "nan", "NA", "NULL"] * (x not in texts)
                    for x in (*header, OVERFLOW)
                },
            )
    return Table(frame.dropna(how="all"), decimal)


def _layout(lines: list[str]) -> tuple[str, int, list[list[str]]]:
    """The separator, the lines above the header, and the cells from there on.

    The header is the line with the most names, of those that are as wide as the usual row.
    """
    found = []
    for separator in _SEPARATORS:
        rows = [_cells(line, separator) for line in lines]
        widths = collections.Counter(len(row) for row in rows if row).most_common(1)
        for title, row in enumerate(rows[:_TITLE_LINES]):
            count = sum(
                bool(re.search(r"[^\W\d_]", x)) and not re.match(r"[-+.]?\d", x) for x in row
            )
            if count > 1 and len(row) >= widths[0][0] > 1:
                found.append(((len(row) <= widths[0][0] + 2, count, -title), separator, rows))
    if not found:
        raise ValueError("it has no header that names its columns, above rows with as many cells")
    (*_, title), separator, rows = max(found, key=lambda x: x[0])
    return separator, -title, rows[-title:]


def _cells(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    while cells and not cells[-1].strip():
        cells.pop()
    return [cell.strip() for cell in cells]


def _unique(header: list[str]) -> list[str]:
    if twice := [x for x, count in collections.Counter(header).items() if x and count > 1]:
        raise UserError(f"Two columns are called {twice[0]!r}. Rename one.")
    return [name or f"Unnamed: {i}" for i, name in enumerate(header)]


def _decimal_mark(cells: list[str]) -> str:
    commas = [x for x in cells if re.fullmatch(_WITH_COMMA, x)]
    if not all(re.fullmatch(_GROUPED.format(",", "."), x) for x in commas):
        return ","
    if commas and not any(re.fullmatch(r"[-+]?[\d,]+\.\d+", x) for x in cells):
        raise ValueError(
            f"the comma in {commas[0]} may set off decimals or thousands. Save the numbers with a "
            "decimal point, and no mark for thousands"
        )
    return "."
