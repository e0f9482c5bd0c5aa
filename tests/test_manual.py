"""The manual's links lead somewhere, and its commands and names exist."""

import inspect
import pkgutil
import re
import shlex
import tomllib

import pytest

import keras_gnl as gnl
from keras_gnl.cli.parser import build_parser
from tests.manual import PAGES, ROOT, blocks

GUIDE = (ROOT / "docs/guide.md").read_text("utf-8")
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
    unlisted = {*others, *ROOT.glob("notebooks/*.ipynb")} - listed
    assert unlisted == {ROOT / "docs/index.md"}


def test_the_site_lists_every_page():
    nav = tomllib.loads((ROOT / "zensical.toml").read_text())["project"]["nav"]
    listed = re.findall(r"[\w-]+\.md", str(nav))
    assert sorted(listed) == sorted(page.name for page in PAGES[1:])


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


def public(thing):
    """Yields the classes and functions that a module offers, or `thing`."""
    if inspect.ismodule(thing):
        own = [
            name
            for name, member in vars(thing).items()
            if inspect.getmodule(member) is thing and not name.startswith("_")
        ]
        for name in getattr(thing, "__all__", own):
            yield from public(getattr(thing, name))
    elif callable(thing):
        yield thing


def test_the_api_reference_has_every_public_name():
    text = "".join(map(prose, ROOT.glob("docs/api*.md")))
    named = map(pkgutil.resolve_name, re.findall(r"(?m)^::: (\S+)", text))
    listed = {thing for each in named for thing in public(each)}
    assert not set(public(gnl)) - listed
    assert not [thing for thing in listed if not thing.__doc__]


def test_the_guide_says_what_each_model_supports():
    rows = re.findall(r"(?m)^\| \[`(\w+)`\]\S+ \| (.*) \|$", GUIDE)
    marks = {name: cells.split(" | ") for name, cells in rows}
    assert marks.keys() == gnl.models.MODELS.keys()
    for name, kind in gnl.models.MODELS.items():
        model = kind()
        abilities = [
            model.has_graph,
            model.has_bank,
            "adjacency" in model.hints,
            "static" in model.hints,
            model.recurrent,
        ]
        said = ["yes" if able else "–" for able in abilities]
        assert marks[name] == [*said, f"{model.most_nodes:,}"], name
