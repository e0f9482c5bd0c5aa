import numpy as np
import pytest

import keras_gnl as gnl
from keras_gnl.training.data import TrainingData
from keras_gnl.training.trainer import Trainer
from tests.tables import fit, noise


def may_gain(table, horizon=1):
    data = TrainingData(gnl.Forecaster(horizon).settings, table)
    return Trainer(data, data.predictor(data.prepared_model())).may_gain()


def test_a_linear_network_is_not_trained(monkeypatch):
    monkeypatch.setattr(Trainer, "optimize", lambda *_: pytest.fail("trained"))
    table = gnl.simulate.network(5, 1500, "steady").table
    table.iloc[100:160, 0] = np.nan
    assert fit(table).model.estimate["num_edges"] >= 5


def test_a_law_that_the_estimate_lacks_calls_for_training():
    table = noise(1500, "abc")
    values = table.to_numpy().copy()
    for row in range(1, len(values)):
        values[row] = 0.3 * values[row] + np.sin(4 * values[row - 1])
    table[:] = values
    assert may_gain(table)
