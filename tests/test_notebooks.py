"""The notebooks run, shortened and offline, and give the results they tell of.

Their code cells run in this process, on the made-up files of `publishing`.
"""

import re
import sys
import types
from pathlib import Path

import matplotlib.pyplot as plt
import nbformat
import numpy as np
import pandas as pd
import pytest

import keras_gnl as gnl
from keras_gnl.training.trainer import Trainer
from tests.data.publisher import SENSORS, publishing
from tests.manual import ROOT
from tests.tables import driven, long_form
from tests.uncompiled import uncompiled

NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))


@pytest.fixture(autouse=True)
def shortened(tmp_path, monkeypatch):
    """Gives each training no time, so that it ends at once."""
    train = Trainer.train

    def train_at_once(self, num_steps, deadline, *others, **named):
        return train(self, num_steps, 0, *others, **named)

    monkeypatch.setattr(Trainer, "train", train_at_once)
    monkeypatch.setattr(plt, "show", lambda: plt.gcf().draw_without_rendering())
    monkeypatch.chdir(tmp_path)
    with publishing(tmp_path / "cache"), uncompiled(), plt.rc_context():
        yield
    plt.close("all")


def code_cells(path):
    cells = nbformat.read(path, as_version=4).cells
    return [cell for cell in cells if cell.cell_type == "code"]


def run(number, changes=()):
    """Runs a notebook with some text changed, and returns its names."""
    path = NOTEBOOKS[number - 1]
    code = "\n".join(cell.source for cell in code_cells(path))
    code = re.sub(r"%pip .*", "raise AssertionError", code)
    for old, new in changes:
        assert old in code
        code = code.replace(old, new)
    names = {}
    exec(compile(code, path.name, "exec"), names)
    return types.SimpleNamespace(**names)


def test_all_are_valid_without_outputs_and_install_alike():
    assert len(NOTEBOOKS) == 7
    for path in NOTEBOOKS:
        nbformat.validate(nbformat.read(path, as_version=4))
        cells = code_cells(path)
        assert not any(cell.outputs or cell.execution_count for cell in cells)
        assert cells[0].source == code_cells(NOTEBOOKS[0])[0].source


@pytest.mark.slow
@pytest.mark.colab
def test_your_own_table_runs_on_its_sample():
    result = run(1)
    first = result.errors.loc[1]
    assert first["model"] < 0.6 * first["last_value"]
    assert len(pd.read_csv("forecast.csv")) == 6 * 10
    assert result.forecast["time"].min() == pd.Timestamp("2012-03-08")
    assert gnl.load("model.keras").nodes == list(result.table)
    assert SENSORS[1] in Path("report.html").read_text("utf-8")


@pytest.mark.slow
def test_your_own_table_takes_an_upload_in_long_form(monkeypatch):
    long_form(driven(200)).to_csv("mine.csv", index=False)
    files = types.SimpleNamespace(upload=lambda: {"mine.csv": b""})
    colab = types.SimpleNamespace(files=files)
    monkeypatch.setitem(sys.modules, "google.colab", colab)
    edges = run(1, [("UPLOAD = False", "UPLOAD = True")]).edges
    found = edges.query("selected")[["source", "target"]]
    assert found.to_numpy().tolist() == [["a", "b"]]


@pytest.mark.slow
@pytest.mark.colab
def test_plain_keras_finds_the_true_edges_with_their_signs():
    result = run(2, [("epochs=8", "epochs=2")])
    true = result.true != 0
    np.testing.assert_array_equal(np.asarray(result.edges)[0] != 0, true)
    assert (np.sign(result.found) == np.sign(result.true))[true].all()
    assert np.mean(result.found[~true] == 0) > 0.8
    loss = result.loaded.evaluate(result.validation, verbose=0)
    assert loss == pytest.approx(result.history.history["val_loss"][-1], 1e-4)


@pytest.mark.slow
def test_only_proximal_methods_give_zeros_and_the_best_trial_is_kept():
    result = run(3, [("max_trials=10", "max_trials=2")])
    zeros = result.methods["share exactly 0"]
    assert zeros["f"] == zeros["pw"] == 0 < zeros["pg"]
    assert result.methods["held-back MAE"].notna().sum() == 4
    trials = result.trials.sort_values("val_loss")
    assert len(trials) == 2 and result.best.model.beta == trials["beta"].iloc[0]
    errors = result.scores["mae"]
    assert errors["model"] < 0.8 * errors["last_value"]


@pytest.mark.slow
def test_the_changing_graph_runs_with_the_jams_and_pairs_currencies():
    result = run(4)
    assert len(result.pairs) == 5
    pair = result.pairs[0]
    jammed = result.sizes[pair][result.table[pair[1]] < 35]
    assert result.means.at[pair, "jam"] == pytest.approx(jammed.mean())
    assert all(SENSORS.index(j) < SENSORS.index(i) for j, i in result.pairs)
    assert result.importance.graph > 0.1
    assert set(result.together.iloc[0][["source", "target"]]) == {"AUD", "NZD"}


@pytest.mark.slow
def test_intervals_cover_warnings_beat_the_rules_and_the_fault_is_found():
    # The stand-in is jammed at that hour, so it drops by as much as free flow.
    result = run(5, [("node] = 0", "node] = -40")])
    assert result.scores["coverage"].between(0.8, 0.97).all()
    precision = result.skill["average_precision"]
    assert precision["model"] > 2 * precision[["persistence", "seasonal"]].max()
    surprises = result.surprises.set_index(["time", "node"])
    assert surprises.at[("2012-03-07 03:00", result.node), "alarm"]


@pytest.mark.slow
def test_all_three_grpc_queries_give_the_forecasters_answer():
    result = run(6)
    expected = result.forecaster.predict(result.table)["forecast"]
    for answer in (result.served.forecast, result.streamed.forecast):
        np.testing.assert_allclose(answer, expected, atol=1e-4)
    np.testing.assert_allclose(result.answer.ravel(), expected, atol=1e-4)


@pytest.mark.slow
def test_the_weekly_job_names_learns_and_serves_the_new_edge():
    result = run(7)
    assert result.quiet.empty and set(result.changes.source) == {"v1", "v3"}
    strong = result.served.query("target == 'v2' and weight > 0.2")
    assert strong.source.tolist() == ["v3"]
    assert result.errors["updated"] < 1.15 < result.errors["first"]
