"""The manual's links lead somewhere, and its results page is the one that the result files give."""

import re

import pytest

from benchmarks.results import page, records
from benchmarks.results.catalogue import PARTS
from tests.runs import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def prose(path):
    return re.sub(r"```.*?```", "", path.read_text("utf-8"), flags=re.DOTALL)


def anchors(path):
    titles = re.findall(r"^#+ (.*)", prose(path), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_to_files_and_headings(path):
    broken = []
    for link in re.findall(r"\]\((?!https:)(.*?)\)", prose(path)):
        name, _, anchor = link.partition("#")
        target = path.parent / name if name else path
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_the_results_page_is_written_from_the_result_files():
    assert (ROOT / "docs/results.md").read_text("utf-8") == page.text(PARTS)


def test_a_result_counts_only_for_the_commands_that_gave_it():
    stored = PARTS["Speed"][1]
    edited = stored._replace(script=f"{stored.script} --other")
    assert records.read(stored) and not records.read(edited)
    assert stored.title not in page.text({"Speed": [edited]})
