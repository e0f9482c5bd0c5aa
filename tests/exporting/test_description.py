import dataclasses

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

from keras_gnl.data.schema import Schema
from keras_gnl.data.seasons import Season
from keras_gnl.serving import signatures
from keras_gnl.serving.description import Description
from tests.tables import hours, noise

TENTHS = pd.date_range("2024", periods=30, freq="100ms")


def describe(table, freq=None):
    schema = Schema.infer(table, freq=freq)
    schema = dataclasses.replace(schema, seasons=[Season(7.3, 7, 1)])
    return Description(schema, 4, 2, True, 0)


@pytest.mark.parametrize(
    "index, freq, unit",
    [
        (
            hours(30, start="2024-10-26 05:00", tz="Europe/Paris"),
            None,
            "seconds",
        ),
        (pd.date_range("1950", periods=30, freq="MS"), None, "seconds"),
        (TENTHS, None, "microseconds"),
        (TENTHS, "100ms", "microseconds"),
        (hours(30), "rows", "rows"),
        (np.arange(30) * 5 - 13, None, "rows"),
        (np.arange(30) / 4 + 0.1, None, "microsteps"),
    ],
)
def test_times_give_the_phases_of_the_table(index, freq, unit):
    table = noise(30, index=index)
    about = Description.from_json(describe(table, freq).metadata()["config"])
    assert about == describe(table, freq) and about.time_unit()[0] == unit
    panel = about.schema.encode(table, 2)
    request = about.request(panel, np.array([29]), 4)
    inputs = signatures._model_inputs(
        about, {name: tf.constant(array) for name, array in request.items()}
    )
    np.testing.assert_allclose(
        inputs["phases"][0], panel.phases[-6:], atol=1e-6
    )


def test_a_newer_format_is_refused():
    with pytest.raises(ValueError, match="format version 99.*Upgrade"):
        Description.from_json('{"format_version": 99}')


def test_a_long_list_of_edges_keeps_the_strongest(monkeypatch):
    monkeypatch.setattr(signatures, "MAX_EDGES", 2)
    monkeypatch.setattr(signatures, "MAX_EDGES_A_NODE", 0)
    graph = tf.constant([[[0, 1, 0], [-3, 0, 0], [0, 2, 0]]], "float32")
    found = signatures.graph(
        lambda inputs: graph,
        np.indices((3, 3))[0],
        describe(noise(30)),
        {"values": tf.zeros((1, 4, 3)), "times": tf.zeros((1, 6), "int64")},
    )
    assert {name: value.numpy().tolist() for name, value in found.items()} == {
        "source": [[1, 2]],
        "target": [[0, 1]],
        "weight": [[-3, 2]],
        "count": [3],
    }
