"""The manual's links lead somewhere, and its commands and names exist."""

import re
import shlex

import pytest

from docs import write_api
from keras_gnl.cli.parser import build_parser
from tests.manual import PAGES, ROOT, blocks

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def prose(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text("utf-8"))


def links(page):
    """Yields the file and the anchor of each relative link."""
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    """Returns the names that GitHub gives to the headings."""
    titles = re.findall(r"(?m)^#+ (.+)", prose(page))
    return [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]


def commands(page, program):
    """Yields the words after `program` in each of a page's shell commands."""
    for line in blocks(page, "sh").replace("\\\n", " ").splitlines():
        if found := re.search(rf"(?:^|\s){program}(.*)", line):
            yield shlex.split(re.split(r" [&|>#]", found[1])[0])


@each_page
def test_links_resolve(page):
    for path, anchor in links(page):
        assert path.exists(), path
        assert not anchor or anchors(path).count(anchor) == 1, (path, anchor)


def test_the_readme_lists_every_page_and_notebook():
    readme, *others = PAGES
    listed = {path for path, _ in links(readme)}
    assert not {*others, *ROOT.glob("notebooks/*.ipynb")} - listed


def test_every_picture_is_shown():
    shown = {path for page in PAGES for path, _ in links(page)}
    assert not set(ROOT.glob("docs/*.png")) - shown


def test_commands_parse():
    found = [words for page in PAGES for words in commands(page, "keras-gnl ")]
    parser = build_parser()
    shown = {parser.parse_args(words).command for words in found}
    assert {"fit", "graph", "tune", "events", "serve"} < shown


@each_page
def test_benchmarks_and_their_flags_exist(page):
    for name, *words in commands(page, r"-m benchmarks\."):
        source = (ROOT / f"benchmarks/{name}.py").read_text("utf-8")
        for used in re.findall(r"from benchmarks\.(\w+)", source):
            source += (ROOT / f"benchmarks/{used}.py").read_text("utf-8")
        for flag in (word for word in words if word.startswith("--")):
            assert f'"{flag}"' in source, (name, flag)


def test_the_api_reference_is_current():
    written = write_api.PAGE.read_text("utf-8")
    assert written == write_api.page(), "Run `make api`."
    assert not re.findall(r"(?m)^.*: $", written), "These need docstrings."
