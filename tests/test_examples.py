"""The examples in docstrings and in the manual run."""

import doctest
import importlib
import re
from pathlib import Path

import pytest

import keras_gnl as gnl

ROOT = Path(__file__).parents[1]
MODULES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts)
    for path in sorted(ROOT.glob("keras_gnl/**/*.py"))
    if ">>>" in path.read_text(encoding="utf-8")
]


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("module", MODULES)
def test_docstrings(module):
    failed, tried = doctest.testmod(importlib.import_module(module))
    assert tried and not failed


@pytest.mark.parametrize("page", ["README.md", "docs/keras.md"])
def test_pages(page):
    table = gnl.simulate.network(4, 300, "steady").table
    table.to_csv("speeds.csv")
    text = (ROOT / page).read_text(encoding="utf-8")
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.S)), names)
    assert len(names["forecast"]) and len(names["graph"])
