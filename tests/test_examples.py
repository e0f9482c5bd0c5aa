"""The examples in docstrings and in the manual run, with training cut short."""

import doctest
import importlib
import re
from pathlib import Path
from unittest import mock

import keras
import pandas as pd
import pytest

from keras_gnl.models import MODELS
from keras_gnl.training.trainer import Trainer
from tests.manual import PAGES, ROOT, blocks
from tests.tables import noise

MODULES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts)
    for path in sorted(ROOT.glob("keras_gnl/**/*.py"))
    if ">>>" in path.read_text(encoding="utf-8")
]
EXAMPLES = {
    page.name: code for page in PAGES if (code := blocks(page, "python"))
}


@pytest.fixture(autouse=True)
def leave_no_trace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with mock.patch.dict(MODELS):
        yield


@pytest.fixture(autouse=True)
def hurry(monkeypatch):
    """Gives each training no time, and runs its few steps without tracing."""
    train = Trainer.train

    def train_at_once(self, num_steps, deadline, *others, **named):
        return train(self, num_steps, 0, *others, **named)

    monkeypatch.setattr(Trainer, "train", train_at_once)
    always = property(lambda model: True, lambda model, value: None)
    monkeypatch.setattr(keras.Model, "run_eagerly", always)


@pytest.mark.parametrize("module", MODULES)
def test_docstrings(module):
    failed, tried = doctest.testmod(importlib.import_module(module))
    assert tried and not failed


@pytest.mark.parametrize("page", EXAMPLES)
@pytest.mark.slow
def test_pages(page):
    if page == "files.md":
        write_files()
    code = re.sub(r"\b(num_trials|max_epochs)=\d+", r"\1=2", EXAMPLES[page])
    code = re.sub(r"\bepochs=\d+", "epochs=1", code)
    names = {}
    exec(compile(code, page, "exec"), names)
    for result in names.keys() & {"forecast", "graph", "edges"}:
        assert len(names[result]), result


def write_files():
    """Writes the user's files, which only the page on reading them needs."""
    table = noise(40, index=pd.date_range("2024", periods=40))
    table.to_csv("wind.csv")
    table.to_csv("speed.csv", date_format="%d/%m/%Y")
    Path("edges.csv").write_text("source,target\na,b\n")
