import contextlib
import re
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from muzero_tf.config import flagfile
from muzero_tf.errors import UserError

ROOT = Path(__file__).parents[2]
SAMPLES = ROOT / "testdata" / "flagfiles"
CLEAN = [
    ("env", "CartPole-v1"),
    ("learning_rate", "5e-2"),
    ("stop_at_return", "-110"),
    ("run_dir", r"C:\my runs\#1"),
    ("env_kwargs", '{"a": "b #c"}'),
    ("noprogress", None),
]

SYNTAX = [*"\"'\\#= \t\n\r{}[]$^`:,-a1\xa0\u2013\u2212\u201c\u201d\u2019\ufeff", "--a", " #", "//"]
ANY_TEXT = st.text(st.characters(exclude_categories=())) | st.lists(
    st.sampled_from(SYNTAX), max_size=12
).map("".join)
# Each example overwrites the one file, so sharing `path` between examples is safe.
PROPERTY = settings(
    max_examples=500,
    deadline=None,
    derandomize=True,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "my.flags"


def pairs(path):
    return [(assignment.name, assignment.text) for assignment in flagfile.read(path)]


@pytest.mark.parametrize("sample", ["clean", "typed", "shell", "word_processor", "including"])
def test_samples_mean_what_the_clean_file_does(sample):
    assert pairs(SAMPLES / f"{sample}.flags") == CLEAN


@pytest.mark.parametrize("line_break", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("sample", ["shell", "word_processor"])
def test_encodings_and_line_breaks_change_nothing(path, sample, encoding, mark, line_break):
    text = (SAMPLES / f"{sample}.flags").read_text(encoding="utf-8")
    path.write_bytes((mark + text.replace("\n", line_break)).encode(encoding))
    if encoding != "utf-8" and not mark and not text[0].isascii():  # Nothing says what it is.
        with pytest.raises(UserError, match=r"line 1: .*Save the file as UTF-8"):
            pairs(path)
    else:
        assert pairs(path) == CLEAN


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", []),
        ("--a", [("a", None)]),
        ("--a # off --b", [("a", None)]),
        ("--a\\\n--b", [("a", None), ("b", None)]),
        ("--a=", [("a", "")]),
        ("--a= --b=1", [("a", ""), ("b", "1")]),
        ('--a=""', [("a", "")]),
        ("--a=--b", [("a", "--b")]),
        ("--a -inf", [("a", "-inf")]),
        ("--a=1 -b=2", [("a", "1"), ("b", "2")]),
        ("--a=1\n--a=2", [("a", "1"), ("a", "2")]),
        ("--a=1 // note", [("a", "1")]),
        ("--a=1 \\ # note\n--b=2 ^\n--c=3 `\n", [("a", "1"), ("b", "2"), ("c", "3")]),
        ("--a=#1", [("a", "#1")]),
        ("--a //server/share", [("a", "//server/share")]),
        ("--a=64, 64", [("a", "64, 64")]),
        ("--a=[64, [1, 2]] --b", [("a", "[64, [1, 2]]"), ("b", None)]),
        ("--a={'k': '] --b #c'}", [("a", "{'k': '] --b #c'}")]),
        ('--a=k="b #c"', [("a", 'k="b #c"')]),
        ("--a=Bob's runs # Ann's", [("a", "Bob's runs")]),
        ("--a=runs \u2013 old", [("a", "runs \u2013 old")]),
        ("--a=C:\\new\\\n--b=D:\\", [("a", "C:\\new\\"), ("b", "D:\\")]),
        ('--a="\\\\server\\new\\" --b="c"', [("a", "\\\\server\\new\\"), ("b", "c")]),
        ("--a=\u2018{\u201ck\u201d: 1}\u2019", [("a", '{"k": 1}')]),
        ("--a=\u201c{\u201ck\u201d: 1}\u201d", [("a", '{"k": 1}')]),
        ("--a=[[1] #b]", [("a", "[[1] #b]")]),  # An early release wrote this without quotes.
        ('--a=5" k="b #c" #d', [("a", '5" k="b #c"')]),
        ("--learning-rate=1", [("learning-rate", "1")]),
    ],
)
def test_spellings(path, text, expected):
    path.write_bytes(text.encode())
    assert pairs(path) == expected


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"seed=1", "Expected a flag"),
        (b"--seed: 1", "Expected a flag"),
        (b"-- seed=1", "Expected a flag"),
        (b'--env="CartPole', "quotes of --env"),
        (b'--env="Cart"Pole', "quotes of --env"),
        (b'--env_kwargs={"a": 1,', "not closed"),
        (b"--run_dir=runs\\", "backslash"),
        (b"--run_dir=caf\xe9", "UTF-8"),
        ("--seed=1".encode("utf-16-le"), "UTF-8"),
        (b"--flagfile", "needs the path"),
        (b"--flagfile=absent.flags", "absent.flags does not exist"),
        (b"--flagfile=.", "is a folder"),
        (b"--flagfile=my.flags", "includes itself"),
    ],
)
def test_errors_name_the_file_and_line(path, line, cause):
    path.write_bytes(b"--a=1 \\\r\n\r\n" + line + b'\r\n--b="2"\r\n')
    with pytest.raises(UserError, match=rf"^{re.escape(str(path))}, line 3: .*{cause}"):
        flagfile.read(path)


def test_a_comment_may_be_in_any_encoding(path):
    path.write_bytes("# caf\xe9\n--a=1 # na\xefve\n".encode("cp1252"))
    assert pairs(path) == [("a", "1")]


def test_a_missing_file_is_named(path):
    with pytest.raises(UserError, match=r"my\.flags does not exist"):
        flagfile.read(path)


def test_origins_point_into_included_files():
    origins = [assignment.origin for assignment in flagfile.read(SAMPLES / "including.flags")]
    assert origins[-3:] == [
        f"{SAMPLES / 'nested' / 'inner.flags'}, line 2",
        f"{SAMPLES / 'nested' / 'middle.flags'}, line 3",
        f"{SAMPLES / 'including.flags'}, line 3",
    ]


def test_a_cycle_through_another_folder_is_reported(path):
    (path.parent / "sub").mkdir()
    (path.parent / "sub" / "other.flags").write_text("--flagfile=..\\my.flags")
    path.write_text("--flagfile=sub/other.flags")
    with pytest.raises(UserError, match=r"other\.flags, line 1: A flagfile includes itself"):
        flagfile.read(path)


def test_including_a_file_twice_is_not_a_cycle(path):
    (path.parent / "base.flags").write_text("--a=1")
    path.write_text("--flagfile=base.flags\n--flagfile=base.flags")
    assert pairs(path) == [("a", "1"), ("a", "1")]


@pytest.mark.parametrize(
    ("text", "spelling"),
    [
        ("", ""),
        (r"C:\my runs\#1", r"C:\my runs\#1"),
        ('{"a": "b #c"}', '{"a": "b #c"}'),
        ("a #b", '"a #b"'),
        ('"a"', "'\"a\"'"),
        ("it's\n", r"$'it\'s\n'"),
    ],
)
def test_render_quotes_only_where_needed(text, spelling):
    assert flagfile.render({"a": text}) == f"--a={spelling}\n"


@pytest.mark.parametrize("name", ["flagfile", "", "a b", "a=b"])
def test_render_refuses_a_name_that_would_not_read_back(name):
    with pytest.raises(ValueError, match="name"):
        flagfile.render({name: "1"})


@PROPERTY
@given(values=st.dictionaries(st.sampled_from(["a", "run_dir", "nob"]), ANY_TEXT))
@example(values={"a": "\\", "nob": "\ud83d\ude00\x00\U0010ffff"})
def test_read_gives_back_what_was_rendered(path, values):
    path.write_text(flagfile.render(values), encoding="utf-8")
    assert pairs(path) == list(values.items())


@PROPERTY
@given(text=ANY_TEXT)
def test_damage_is_a_user_error_or_leaves_other_lines_intact(path, text):
    path.write_bytes(f"--first=1\n--a {text}\n\n--last=2".encode(errors="surrogatepass"))
    with contextlib.suppress(UserError):
        found = pairs(path)
        assert (found[0], found[-1]) == (("first", "1"), ("last", "2"))


def test_importing_does_not_load_tensorflow():
    code = "import sys, muzero_tf.config.flagfile; sys.exit('tensorflow' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=False).returncode == 0
