"""The examples in docstrings and in the manual run, with training cut short."""

import doctest
import importlib
import re
from pathlib import Path
from unittest import mock

import keras
import numpy as np
import pandas as pd
import pytest

import keras_gnl as gnl
from keras_gnl.models import MODELS
from keras_gnl.training.trainer import Trainer
from tests.manual import PAGES, ROOT, blocks
from tests.tables import driven, noise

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


@pytest.mark.slow
@pytest.mark.parametrize("module", MODULES)
def test_docstrings(module):
    failed, tried = doctest.testmod(importlib.import_module(module))
    assert tried and not failed


@pytest.mark.parametrize("page", EXAMPLES)
@pytest.mark.slow
def test_pages(page, monkeypatch):
    monkeypatch.setattr(gnl.datasets, "los_loop", speeds)
    monkeypatch.setattr(gnl.datasets, "exchange_rate", rates)
    write_files()
    write_pet_shop()
    code = re.sub(r"\b(num_trials|max_epochs)=\d+", r"\1=2", EXAMPLES[page])
    code = re.sub(r"\bepochs=\d+", "epochs=1", code)
    names = {}
    exec(compile(code, page, "exec"), names)
    for result in names.keys() & {"forecast", "graph", "edges", "parts"}:
        assert len(names[result]), result


def write_files():
    """Writes the files that the page on reading them opens."""
    table = noise(40, index=pd.date_range("2024", periods=40))
    table.to_csv("wind.csv")
    table.to_csv("speed.csv", date_format="%d/%m/%Y")
    Path("edges.csv").write_text("source,target\na,b\n")


def speeds():
    """Stands in for Los-loop: its week, with fewer rows and sensors."""
    times = pd.date_range("2012-03-01", periods=336, freq="30min")
    sensors = ["717446", "717450", "716331"]
    table = 60 + driven(336, index=times).set_axis(sensors, axis=1)
    return table, pd.DataFrame(1 - np.eye(3), sensors, sensors)


def rates():
    """Stands in for the exchange rates, with every tenth day."""
    days = pd.RangeIndex(0, 7588, 10)
    moves = noise(len(days), ["AUD", "NZD", "CAD", "GBP", "CHF"], index=days)
    moves = moves.add(moves["AUD"] + moves["GBP"], axis=0)
    return 1 + moves.cumsum() / 1000, None


def write_pet_shop():
    """Writes PetShop's layout, for a site that calls a database."""
    folder, names = Path("petshop/dataset/low_traffic"), ["db", "PetSite", "c"]
    columns = pd.MultiIndex.from_product([names, ["latency"], ["Average"]])
    table = driven(205).set_axis(columns, axis=1).rename_axis("unix_timestamp")
    for case, rows in {
        "noissue": table[:200],
        "test/issue_0": table[200:] + 9,
    }.items():
        (folder / case).mkdir(parents=True)
        rows.to_csv(folder / case / "metrics.csv")
    calls = pd.DataFrame(0.0, names, names)
    calls.loc["PetSite", "db"] = 1
    calls.to_csv(folder / "graph.csv")
