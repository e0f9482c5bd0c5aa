import time

import numpy as np
import pytest

import keras_gnl as gnl
from keras_gnl.models import recipe
from keras_gnl.training.progress import ProgressBar
from tests.tables import fit, fit_start, mae, selected


def test_the_bar_moves_by_the_clock_and_never_back():
    bar = ProgressBar(True, 1e-3)
    bar.mininterval = 0.01
    with bar.ticking():
        while not bar.n:
            time.sleep(0.01)
        bar.advance(0.2)
        assert bar.n == 0.99
        bar.finish("Fitted")
    assert bar.n == 1


@pytest.mark.slow
def test_an_estimate_out_of_time_is_plainer_but_works(monkeypatch):
    monkeypatch.setattr(recipe, "LEAST_SECONDS", 0)
    table = gnl.simulate.network(6, 1600, num_graphs=2).table
    whole = fit_start(table[:1400])
    hurried = fit(table[:1400], 1, max_minutes=1e-9)
    assert whole.model.estimate["num_regimes"] == 2
    assert hurried.model.estimate["num_regimes"] == 1
    assert len(selected(hurried, table) & selected(whole, table)) >= 6
    errors = mae(hurried, table, 1400).loc[1]
    assert errors["model"] < errors["median"]

    # The rows that it had no time for are left for an update.
    before = hurried.predict(table)["forecast"]
    after = hurried.update(table[:1400], 0, 0).predict(table)["forecast"]
    assert not np.allclose(before, after)


@pytest.mark.slow
def test_a_fit_out_of_time_adds_no_regime_but_an_update_does(monkeypatch):
    monkeypatch.setattr(recipe, "LEAST_SECONDS", 0)
    table = gnl.simulate.replaced_edge().table
    hurried = fit(table, 1, max_minutes=1e-9)
    assert hurried.model.architecture.num_graphs == 1
    assert not hurried.changes(table).empty
    assert hurried.update(table, 0, 0).model.architecture.num_graphs == 2
