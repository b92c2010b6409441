r"""Reads and writes flagfiles.

absl takes each line of a flagfile as one argument, so a byte-order mark, `--x 1`, quotes or a
trailing comment lose a flag or corrupt its value. This reader takes such a file as it was meant,
or names the line that it cannot read.

`shlex` reads a value in quotes. It cannot split whole lines, since a value without quotes is the
user's text: it would take the spaces, apostrophes and backslashes out of a path, and the quotes out
of JSON. Every stored `config.flags` has such values.
"""

import contextlib
import io
import itertools
import json
import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from muzero_tf.errors import UserError

# What word processors and web pages put in place of the ASCII characters.
_HYPHENS, _LONG_DASHES = "\u2010\u2011\u2212", "\u2012\u2013\u2014\u2015"
_SINGLE, _DOUBLE = "\u2018\u2019\u201a", "\u201c\u201d\u201e"
_INVISIBLE = "\u200b\u2060\ufeff"
_PLAIN = str.maketrans(_HYPHENS + "\u00a0\u2007\u202f", "---   ", _INVISIBLE)
_PLAIN_WITH_QUOTES = _PLAIN | str.maketrans(_DOUBLE, '"""')

_SPACE, _DASH = rf"(?:[^\S\n]|[{_INVISIBLE}])", rf"[-{_HYPHENS}{_LONG_DASHES}]"
_NAME, _COMMENT = r"[^\W\d][\w.-]*", r"(?:#|//(?!\S)).*"
_CONTINUATION = rf"[\\^`](?:{_SPACE}+{_COMMENT}|{_SPACE}*)\n"  # sh, cmd and PowerShell.
_GAP = rf"(?:{_SPACE}|{_CONTINUATION})"
# After a single dash, `-inf` is a number and `-old/runs` is part of a path.
_NEXT_FLAG = rf"{_DASH}{{2}}{_NAME}|{_DASH}(?!(?i:inf|infinity|nan)\b){_NAME}(?![^\s=])"
_BETWEEN_FLAGS = re.compile(rf"\A(?:{_GAP}|\n|(?:#|//).*)*+")
_FLAG = re.compile(rf"{_DASH}{{1,2}}({_NAME})(?=[\n=]|{_GAP})({_GAP}*=)?")
_NO_VALUE = re.compile(rf"{_GAP}*+$|{_GAP}++(?:{_COMMENT}|{_NEXT_FLAG})", re.MULTILINE)
_END = re.compile(rf"{_SPACE}*\n|{_SPACE}+(?:{_COMMENT}|{_CONTINUATION}|{_NEXT_FLAG})")
_ESCAPE = r"\\(?:[\\'nrt]|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4})"
_STRING = r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""


class Assignment(NamedTuple):
    """A flag's name, its text (None for a bare flag), and where it stands: "a.flags, line 3"."""

    name: str
    text: str | None
    origin: str


def read(path: Path, including: tuple[Path, ...] = (), prefix: str = "") -> list[Assignment]:
    """A flagfile's flags in order, with each `--flagfile` replaced by that file's flags."""
    if not path.exists() or path.is_dir():
        problem = "is a folder" if path.is_dir() else "does not exist"
        raise UserError(f"{prefix}The flagfile {path} {problem}.")
    if any(map(path.samefile, including)):
        cycle = " -> ".join(map(str, (*including, path)))
        raise UserError(f"{prefix}A flagfile includes itself ({cycle}). Remove this --flagfile.")
    try:
        content = decode(path.read_bytes())
    except (OSError, UnicodeDecodeError) as error:
        raise UserError(f"{prefix}The flagfile {path} cannot be read: {error}.") from None
    found = []
    for name, text, origin in parse(content, str(path)):
        if name != "flagfile":
            found.append(Assignment(name, text, origin))
        elif text and "\x00" not in text:  # Forward slashes work on every system.
            included = path.parent / Path(text.replace("\\", "/")).expanduser()
            found += read(included, (*including, path), f"{origin}: ")
        else:
            raise UserError(f"{origin}: --flagfile needs the path of a file.")
    return found


def decode(data: bytes) -> str:
    """UTF-8, -16 or -32. Other bytes become surrogates, which are harmless in a comment."""
    return data.decode(json.detect_encoding(data), "surrogateescape")


def parse(text: str, source: str) -> Iterator[Assignment]:
    """The flags in a text, which `source` names in errors."""
    lines = text.splitlines()
    rest = "\n".join(lines) + "\n"
    while rest := _BETWEEN_FLAGS.sub("", rest):
        number = len(lines) + 1 - rest.count("\n")
        origin = f"{source}, line {number}"
        try:
            name, value, rest = _take_flag(rest)
        except UserError as error:
            raise UserError(f"{origin}: {error}") from None
        yield Assignment(name, value, origin)


def render(values: Mapping[str, str]) -> str:
    """The text of a flagfile that, saved as UTF-8, reads back as exactly `values`."""
    if bad := [name for name in values if name == "flagfile" or not re.fullmatch(_NAME, name)]:
        raise ValueError(f"{bad[0]!r} cannot be written as a flag's name.")
    return "".join(f"--{name}={_spell(text)}\n" for name, text in values.items())


def _take_flag(text: str) -> tuple[str, str | None, str]:
    """The name and the value of the flag that starts `text`, and the text after it."""
    if not (flag := _FLAG.match(text)):
        found = _require_decoded(text.partition("\n")[0][:60])
        advice = "Write a flag as --name=value, and start a comment with #."
        raise UserError(f"Expected a flag, but found {found!r}. {advice}")
    name, rest = flag[1], text[flag.end() :]
    if _NO_VALUE.match(rest):
        return name, "" if flag[2] else None, rest
    rest = re.sub(rf"\A{_GAP}*", "", rest)
    line = rest[: rest.index("\n") + 1]
    if line.startswith(("$'", *"\"'", *_SINGLE, *_DOUBLE)):
        value, end = _quoted(name, line)
    else:
        value, end = _json(name, line) if line[0] in "{[" else _bare(name, line)
    _require_decoded(line[:end])
    return name, value, rest[end:]


def _quoted(name: str, line: str) -> tuple[str, int]:
    """The value that starts `line`, and where it ends. `_json` and `_bare` give the same."""
    if line[0] in "\"'":
        # Backslashes are literal, for Windows paths. Only "{\"a\": 1}" needs the shell's escapes.
        for posix in (False, True) if '\\"' in line else (False,):
            stream = io.StringIO(line)
            lexer = shlex.shlex(stream, posix=posix)
            lexer.whitespace_split, lexer.commenters = True, ""
            with contextlib.suppress(ValueError):  # The quote is not closed.
                word = next(lexer)
                end = len(line[: stream.tell()].rstrip())
                if line[end - 1] == line[0] and _END.match(line, end):
                    return word if posix else word[1:-1], end
    # As in bash, `$'...'` can spell any string. `shlex` knows neither that nor curly quotes.
    if escaped := re.match(rf"\$'((?:{_ESCAPE}|[^'\\])*)'(?={_END.pattern})", line):
        value = re.sub(_ESCAPE, lambda x: x[0].encode().decode("unicode_escape"), escaped[1])
        return value, escaped.end()
    for plain, curly in (('"', _DOUBLE), ("'", _SINGLE)):
        quote = f"[{plain}{curly}]"
        if found := re.match(rf"{quote}([^{plain}]*?){quote}(?={_END.pattern})", line):
            return found[1].translate(_PLAIN_WITH_QUOTES), found.end()
    raise UserError(f"The quotes of --{name} must enclose its whole value, on one line.")


def _json(name: str, line: str) -> tuple[str, int]:
    """It ends outside its strings and brackets. Punctuation in a plain string is kept."""
    masked = _masked(rf"{_STRING}|[{_DOUBLE}].*?[{_DOUBLE}]", line)
    if not re.search(r"[]}]", masked):
        raise UserError(f"The value of --{name} has a bracket that is not closed on the same line.")
    depths = list(itertools.accumulate((x in "{[") - (x in "]}") for x in masked))
    ends = (i for i, depth in enumerate(depths) if depth <= 0 and _END.match(masked, i))
    end = next(ends, len(line.rstrip()))
    value = re.sub(
        f"({_STRING})|.", lambda x: x[1] or x[0].translate(_PLAIN_WITH_QUOTES), line[:end]
    )
    return value, end


def _bare(name: str, line: str) -> tuple[str, int]:
    """It ends at a comment or another flag, but not inside the quotes of `key="a #b"`."""
    end = next(_END.finditer(_masked(r'(?<=[=:,])"[^"]*"', line))).start()
    value = line[:end].translate(_PLAIN)
    if re.fullmatch(r"[^\\]*[^\\:]\\", value):  # A Windows path has more than that one.
        raise UserError(
            f"The backslash that ends --{name} needs a space before it, or quotes around."
        )
    number = re.sub(_DASH, "-", value)  # A long dash may be real in a folder's name, but not here.
    return number if re.fullmatch(r"-?[\d.]+(?:[eE][-+]?\d+)?", number) else value, end


def _masked(pattern: str, line: str) -> str:
    return re.sub(pattern, lambda x: '"' * len(x[0]), line)


def _require_decoded(text: str) -> str:
    if re.search("[\x00\udc80-\udcff]", text):
        raise UserError("This line is not UTF-8 text. Save the file as UTF-8.")
    return text


def _spell(text: str) -> str:
    """The plainest spelling that reads back as `text`."""
    for spelling in (text, f'"{text}"', f"'{text}'") if text.isprintable() else ():
        with contextlib.suppress(UserError):
            if [each.text for each in parse(f"--name={spelling}", "")] == [text]:
                return spelling
    return "$'" + text.encode("unicode_escape").decode("ascii").replace("'", r"\'") + "'"
