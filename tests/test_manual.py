"""The README and the docs: their examples run, their links lead somewhere, and their tables are complete."""

import importlib.util
import re
import sysconfig

import pytest

from robots_middleware._tools.audit.findings import KINDS

from .support.manual import BLOCK, follow
from .support.servers import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# By title: what proves a recipe to work, and would be of no use to its reader.
CHECKS = {
    "Seeing who visits": "traffic.md",
    "AWS Lambda": "aws-lambda.md",
    "Dash": "dash.md",
    'A "hide from search" switch on each page': "page-switch.md",
    "FastHTML": "fasthtml.md",
    "NiceGUI": "nicegui.md",
}


def prose(page):
    return BLOCK.sub("", page.read_text("utf-8"))


def examples():
    for page in PAGES:
        text = page.read_text("utf-8")
        # On these pages a reader copies one section, so each must work alone.
        parts = re.split(r"(?m)^## ", text) if page.stem in ("jobs", "recipes", "other-stacks") else [text]
        for part in parts:
            title = part.splitlines()[0].lstrip("# ")
            if title in CHECKS:
                part += (ROOT / "tests" / "manual_checks" / CHECKS[title]).read_text("utf-8")
            if "```console" in part or "```pycon" in part:
                yield pytest.param(part, id=f"{page.stem}: {title}")


@pytest.mark.parametrize("text", list(examples()))
@pytest.mark.processes
def test_the_examples_do_what_the_page_shows(text, tmp_path):
    for package in re.findall(r"(?m)^(?:from|import) (apig_wsgi|dash|fasthtml|litestar|nicegui)\b", text):
        if not importlib.util.find_spec(package):
            pytest.skip(f"{package} is not installed")
    follow(text, tmp_path, sysconfig.get_path("scripts"))


@pytest.mark.processes
def test_a_page_that_shows_the_wrong_output_fails(tmp_path):
    with pytest.raises(AssertionError, match="The page shows"):
        follow("```console\n$ echo one\ntwo\n```\n", tmp_path, sysconfig.get_path("scripts"))


def test_links_lead_somewhere():
    links = [(page, *link) for page in PAGES for link in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose(page))]
    for page, path, anchor in links:
        target = page.parent / path if path else page
        assert target.exists(), (page.name, path)
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", prose(target))
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings], (
                page.name,
                anchor,
            )
    assert {ROOT / path for page, path, _ in links if page == PAGES[0]} >= set(PAGES[1:])


def test_every_finding_is_listed_with_its_level():
    rows = [row.split("|")[2:4] for row in prose(ROOT / "docs" / "audit.md").splitlines() if row.startswith("| ")]
    cells = (pair for row in rows for pair in zip(("error", "warning"), row, strict=True))
    listed = {name: level for level, cell in cells for name in re.findall("`(.*?)`", cell)}
    assert listed == {name: level for name, (level, _) in KINDS.items()}
