import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import keras_gnl as gnl
from tests.tables import hours, noise
from tests.uncompiled import uncompiled

pytestmark = pytest.mark.colab


def saved_tables():
    index = hours(1002, start="2024", tz="Europe/Amsterdam")
    past, future = (
        noise(1000, ["wind"], 1, index[:1000]),
        noise(1002, ["sale"], 2, index),
    )
    table = gnl.simulate.network(3, 1000, num_graphs=2).table.set_axis(
        past.index
    )
    table["v1"] += 3 * past["wind"].abs().shift(fill_value=0) + future["sale"]
    table["v2"] += 3 * np.sin(2 * np.pi * table.index.hour / 24)
    return table, {"past": past, "future": future}


@pytest.fixture
def path(fitted, tmp_path):
    fitted.save(tmp_path / "model.keras")
    return tmp_path / "model.keras"


def test_a_loaded_forecaster_answers_alike_and_saves_again(
    fitted, simulation, path
):
    gnl.load(path).save(path)
    loaded = gnl.load(str(path))
    for method in ("backtest", "graph"):
        pair = [
            getattr(f, method)(simulation.table, 1400) for f in (loaded, fitted)
        ]
        pd.testing.assert_frame_equal(*pair)
    assert (loaded.window, loaded.horizon, loaded.nodes) == (
        fitted.window,
        3,
        fitted.nodes,
    )
    with zipfile.ZipFile(path) as archive:
        assert sorted(archive.namelist()) == [
            "config.json",
            "metadata.json",
            "model.weights.h5",
        ]


def test_a_file_of_format_version_1_gives_its_forecast():
    """The file is `Forecaster(2)`, fitted to these tables."""
    table, covariates = saved_tables()
    folder = Path(__file__).parent
    forecast = gnl.load(folder / "version_1.keras").predict(table, **covariates)
    expected = pd.read_csv(folder / "version_1.csv")
    assert list(forecast["time"].astype(str)) == list(expected["time"])
    columns = ["forecast", "lower", "upper"]
    np.testing.assert_allclose(forecast[columns], expected[columns], atol=1e-4)


def test_a_file_of_format_version_2_gives_its_forecast_and_graphs():
    """The file has even effects, products, and two graphs of each kind."""
    table = noise(40, "abcd")
    folder = Path(__file__).parent
    forecaster = gnl.load(folder / "version_2.keras")
    expected = json.loads((folder / "version_2.json").read_text())
    found = forecaster.predict(table)[["forecast", "lower", "upper"]]
    np.testing.assert_allclose(found, expected.pop("forecast"), atol=1e-4)
    for kind, weights in expected.items():
        graph = forecaster.graph(table, start=39, kind=kind)
        np.testing.assert_allclose(graph["weight"], weights, atol=1e-4)


def test_a_file_of_format_version_3_gives_its_distribution():
    """The file has two heads, a context, seasons and a likelihood."""
    table, covariates = saved_tables()
    folder = Path(__file__).parent
    forecaster = gnl.load(folder / "version_3.keras")
    expected = pd.read_csv(folder / "version_3.csv")
    found = forecaster.distribution(table, **covariates).frame[list(expected)]
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_a_gtrans_file_of_format_version_3_gives_its_forecast():
    """Keras 3.16 wrote its two Transformer layers as lists of lists."""
    folder = Path(__file__).parent
    forecast = gnl.load(folder / "gtrans_3.keras").predict(noise(40))
    expected = pd.read_csv(folder / "gtrans_3.csv")
    np.testing.assert_allclose(forecast[list(expected)], expected, atol=1e-4)


def test_a_file_of_format_version_4_gives_its_forecast_and_graphs():
    """The file has edge lists, of both kinds."""
    folder = Path(__file__).parent
    forecaster = gnl.load(folder / "version_4.keras")
    expected = json.loads((folder / "version_4.json").read_text())
    table = noise(40, forecaster.nodes)
    found = forecaster.predict(table)[["forecast", "lower", "upper"]]
    np.testing.assert_allclose(found, expected.pop("forecast"), atol=1e-4)
    for kind, edges in expected.items():
        graph = forecaster.graph(table, start=39, kind=kind)
        assert list(graph["source"] + graph["target"]) == list(edges)
        assert list(graph["weight"]) == pytest.approx(
            list(edges.values()), abs=1e-4
        )


def test_a_deep_file_of_format_version_4_keeps_its_two_learned_channels():
    folder = Path(__file__).parent
    forecaster = gnl.load(folder / "deep_4.keras")
    table = np.sin(np.arange(400)).reshape(8, 50)
    found = forecaster.predict(pd.DataFrame(table, columns=forecaster.nodes))
    expected = pd.read_csv(folder / "deep_4.csv")
    np.testing.assert_allclose(found[list(expected)], expected, atol=1e-4)
    assert forecaster.model.architecture.num_learned == 2


def test_a_file_of_format_version_5_gives_its_forecast():
    """The file has seasons, covariates, and a guard that hides a wild value."""
    table, covariates = saved_tables()
    table.iloc[-1, 0] = 1e4
    folder = Path(__file__).parent
    forecaster = gnl.load(folder / "version_5.keras")
    expected = pd.read_csv(folder / "version_5.csv")
    found = forecaster.predict(table, **covariates)[list(expected)]
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize(
    "name",
    [
        "version_4",
        *(
            pytest.param(name, marks=pytest.mark.slow)
            for name in ("version_1", "version_2", "version_3", "gtrans_3")
        ),
    ],
)
def test_a_file_of_each_format_is_updated_and_saved_again(name, tmp_path):
    forecaster = gnl.load(Path(__file__).parent / f"{name}.keras")
    table, covariates = noise(200, forecaster.nodes), {}
    if forecaster.predictor.schema.dated:
        table, covariates = saved_tables()
    before = forecaster.predict(table, **covariates)
    with uncompiled():
        forecaster.update(table, 0, verbose=0, **covariates)
        forecaster.save(tmp_path / "model.keras")
        loaded = gnl.load(tmp_path / "model.keras")
        after = loaded.predict(table, **covariates)
    assert not loaded.predictor.seen.is_new(
        loaded.predictor.schema.encode(table, loaded.horizon, **covariates)
    ).any()
    assert (after.lower < after.upper).all()
    assert not np.allclose(after.upper, before.upper)
