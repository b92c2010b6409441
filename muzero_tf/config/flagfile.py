r"""Reads and writes flagfiles.

absl takes each line of a flagfile as one argument, so a byte-order mark, `--x 1`, quotes or a
trailing comment lose a flag or corrupt its value. This reader takes such a file as it was meant,
or names the line that it cannot read. `_VALUE` lists the ways to write a value.
"""

import json
import re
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
_NAME, _COMMENT = r"[^\W\d][\w.-]*", r"(?:#|//(?!\S))[^\n]*"
_CONTINUATION = rf"[\\^`](?:{_SPACE}+{_COMMENT}|{_SPACE}*)(?:\n|\Z)"  # sh, cmd and PowerShell.
_GAP = rf"(?:{_SPACE}|{_CONTINUATION})"
# After a single dash, `-inf` is a number and `-old/runs` is part of a path.
_NEXT_FLAG = rf"{_DASH}{{2}}{_NAME}|{_DASH}(?!(?i:inf|infinity|nan)\b){_NAME}(?![^\s=])"
_ESCAPE = r"\\(?:[\\'nrt]|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4})"
_STRING = r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
_JSON = rf"(?>{_STRING}|[{_DOUBLE}].*?[{_DOUBLE}]|.)*?"
_VALUE = "|".join(
    [
        r"""(?P<quoted>"[^"\n]*"|'[^'\n]*')""",  # Backslashes are literal, for Windows paths.
        rf"""(?P<curly>["{_DOUBLE}][^"\n]*?["{_DOUBLE}]|['{_SINGLE}][^'\n]*?['{_SINGLE}])""",
        r'"(?P<shell>(?:\\.|[^"\\\n])*)"',  # "{\"a\": 1}", which has no other reading.
        rf"\$'(?P<escaped>(?:{_ESCAPE}|[^'\\\n])*)'",  # As in bash. It can spell any string.
        rf"(?P<json>[{{\[]{_JSON}[}}\]]{_JSON})",
        rf"""(?!\$'|["'{_SINGLE}{_DOUBLE}{{\[])(?P<bare>(?>(?<=[=:,])"[^"\n]*"|.)*?)""",
    ]
)
_END = rf"(?={_SPACE}*(?:\n|\Z)|{_SPACE}+(?:{_COMMENT}|{_CONTINUATION}|{_NEXT_FLAG}))"
_NO_VALUE = rf"{_SPACE}*(?=\n|\Z)|{_GAP}++(?=\n|\Z|{_COMMENT}|{_NEXT_FLAG})"
_BETWEEN_FLAGS = re.compile(rf"(?:{_GAP}|\n|(?:#|//)[^\n]*)*+")
_FLAG = re.compile(
    rf"{_DASH}{{1,2}}(?P<name>{_NAME})(?=\Z|[\n=]|{_GAP})(?P<equals>{_GAP}*=)?+"
    rf"(?:{_NO_VALUE}|{_GAP}*+(?:(?:{_VALUE}){_END}|(?P<unclosed>.)))"
)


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
    # Detection looks for an ASCII character first, and a word processor's dash is not one.
    start = re.sub(b"^[\x10-\x15] ", b"-\0", re.sub(b"^ [\x10-\x15]", b"\0-", data[:4]))
    encoding = json.detect_encoding(start)
    return re.sub("\r+\n|[\r\x85\u2028\u2029]", "\n", data.decode(encoding, "surrogateescape"))


def parse(text: str, source: str) -> Iterator[Assignment]:
    """The flags in a text, which `source` names in errors."""
    end = 0
    while (start := _BETWEEN_FLAGS.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        origin = f"{source}, line {len(text[: start + 1].split(chr(10)))}"
        flag = _FLAG.match(text, start)
        written = flag[0] if flag else text[start:].partition("\n")[0][:60]
        if re.search("[\x00\udc80-\udcff]", written):
            raise UserError(f"{origin}: This line is not UTF-8 text. Save the file as UTF-8.")
        if not flag:
            advice = "Write a flag as --name=value, and start a comment with #."
            raise UserError(f"{origin}: Expected a flag, but found {written!r}. {advice}")
        yield Assignment(flag["name"], _value(flag, origin), origin)
        end = flag.end()


def render(values: Mapping[str, str]) -> str:
    """The text of a flagfile that, saved as UTF-8, reads back as exactly `values`."""
    if bad := [name for name in values if name == "flagfile" or not re.fullmatch(_NAME, name)]:
        raise ValueError(f"{bad[0]!r} cannot be written as a flag's name.")
    return "".join(f"--{name}={_spell(text)}\n" for name, text in values.items())


def _value(flag: re.Match[str], origin: str) -> str | None:
    name, kind = flag["name"], flag.lastgroup
    text = flag[kind or 0]
    match kind:
        case "name" | "equals":
            return "" if kind == "equals" else None
        case "quoted" | "curly":
            return text[1:-1].translate(_PLAIN_WITH_QUOTES if kind == "curly" else {})
        case "shell":
            return re.sub(r'\\(["\\])', r"\1", text)
        case "escaped":
            return re.sub(_ESCAPE, lambda x: x[0].encode().decode("unicode_escape"), text)
        case "json":  # Punctuation inside a plain string is the user's text.
            return re.sub(
                f"({_STRING})|.", lambda x: x[1] or x[0].translate(_PLAIN_WITH_QUOTES), text
            )
        case "unclosed" if text in "{[":
            problem = f"The value of --{name} has a bracket that is not closed on the same line."
        case "unclosed":
            problem = f"The quotes of --{name} must enclose its whole value, on one line."
        case _ if re.fullmatch(r"[^\\]*[^\\:]\\", text):  # A Windows path has more than that one.
            problem = f"The backslash that ends --{name} needs a space before it, or quotes around."
        case _:  # A long dash may be real in a folder's name, but not in a number.
            number = re.sub(_DASH, "-", text := text.translate(_PLAIN))
            return number if re.fullmatch(r"-?[\d.]+(?:[eE][-+]?\d+)?", number) else text
    raise UserError(f"{origin}: {problem}")


def _spell(text: str) -> str:
    """The plainest spelling that reads back as `text`."""
    for spelling in (text, f'"{text}"', f"'{text}'") if text.isprintable() else ():
        try:
            if [each.text for each in parse(f"--name={spelling}\n", "")] == [text]:
                return spelling
        except UserError:
            continue
    return "$'" + text.encode("unicode_escape").decode("ascii").replace("'", r"\'") + "'"
