"""The examples in docstrings and in the manual run, with training cut short."""

import doctest
import importlib
import re
from pathlib import Path

import keras
import pandas as pd
import pytest

import keras_gnl as gnl
from keras_gnl.forecasting.training import Trainer
from tests.tables import fit_start, noise

ROOT = Path(__file__).parents[1]
MODULES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts)
    for path in sorted(ROOT.glob("keras_gnl/**/*.py"))
    if ">>>" in path.read_text(encoding="utf-8")
]
PAGES = {
    path.name: "\n".join(blocks)
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if (
        blocks := re.findall(
            r"(?s)```python\n(.*?)```", path.read_text("utf-8")
        )
    )
}


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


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


@pytest.fixture(scope="module")
def given():
    """The names that a page may use without defining them."""
    times = pd.date_range(end="2012-06-27 18:00", periods=300, freq="5min")
    table = gnl.simulate.network(4, 300, "steady").table.set_axis(times)
    days = pd.date_range(end="2024-06-20", periods=200)
    training = gnl.Windows(table[:40], window=4, horizon=3)
    return {
        "gnl": gnl,
        "table": table,
        "later_table": (5 * noise(200, index=days)).abs().round(),
        "adjacency": pd.DataFrame(
            [table.columns[:2]], columns=["source", "target"]
        ),
        "forecaster": fit_start(table),
        "training": training,
        "inputs": training[0][0],
    }


@pytest.fixture
def files(given):
    """Writes the files that the pages read."""
    table = given["table"]
    table.to_csv("speeds.csv")
    table.to_csv("wind.csv")
    table.asfreq("D").to_csv("speed.csv", date_format="%d/%m/%Y")
    given["later_table"].to_csv("sales.csv")
    given["adjacency"].to_csv("edges.csv", index=False)
    events = pd.DataFrame({"time": given["later_table"].index[:9]})
    events = events.assign(longitude=-118, latitude=34, magnitude=3.5)
    events.to_csv("quakes.csv", index=False)
    events.assign(zip_code="01234").to_csv("crashes.csv", index=False)


@pytest.mark.parametrize("page", PAGES)
def test_pages(page, given, files, request):
    whole = page in ("README.md", "keras.md")
    code, names = PAGES[page], {} if whole else dict(given)
    code = re.sub(r"\b(num_trials|max_epochs)=\d+", r"\1=2", code)
    code = re.sub(r"\bepochs=\d+", "epochs=1", code)
    if "Client(" in code:
        given["forecaster"].export("served")
        server = gnl.serving.Server("served")
        request.addfinalizer(server.close)
        code = re.sub(r"Client\([^,)]*", f"Client({server.address!r}", code)
    exec(compile(code, page, "exec"), names)
    if whole:
        assert len(names["forecast"]) and len(names["graph"])
