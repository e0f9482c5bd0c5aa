"""A likelihood in a file, a stream, an export and the client."""

import io
import types

import numpy as np
import pandas as pd
import pytest

import keras_gnl as gnl
from keras_gnl.cli.main import main
from keras_gnl.serving import Client, Runtime, Server, signatures
from keras_gnl.uncertainty.error_model import ErrorModel
from tests.exporting import cases
from tests.exporting.test_signatures import request


@pytest.fixture(scope="module")
def case():
    return cases.counts()


@pytest.fixture(scope="module")
def server(case):
    with Server(case.folder.parent) as server:
        yield server


@pytest.mark.slow
def test_a_file_a_stream_and_the_client_give_the_same(case, server, tmp_path):
    rows = case.table[100:][: case.forecaster.window]
    wanted = case.forecaster.distribution(rows).frame
    case.forecaster.save(tmp_path / "model.keras")
    loaded = gnl.load(tmp_path / "model.keras")
    with Client(server.address) as client:
        streams = [loaded.stream(), client.stream()]
        with pytest.raises(ValueError, match="Call `update` first"):
            streams[0].distribution()
        for stream in streams:
            stream.update(rows)
        found = [stream.distribution() for stream in streams]
        found.append(client.distribution(rows))
        assert client.metadata()["parameters"] == list(wanted)[-3:]
    for each in found:
        pd.testing.assert_frame_equal(each.frame, wanted, rtol=1e-4, atol=1e-5)
    assert (wanted["lower"] == 0).any() and (wanted["forecast"] > 0).all()


def test_the_command_line_asks_for_either(case, server, tmp_path, capsys):
    case.table.to_csv(tmp_path / "data.csv", index=False)
    command = ["query", str(tmp_path / "data.csv"), "--address", server.address]
    ahead = case.forecaster.distribution(case.table)
    for flag, wanted in [
        ("--quantiles=0.5,0.9", ahead.quantiles([0.5, 0.9])),
        ("--threshold=0", ahead.probability(0)),
    ]:
        assert not main([*command, flag])
        found = pd.read_csv(io.StringIO(capsys.readouterr().out))
        pd.testing.assert_frame_equal(found, wanted, False, atol=1e-5)
    assert main([*command, "--threshold=0", "--quantiles=0.5"]) == 2


def test_the_signatures_answer_as_python_does(case):
    runtime = Runtime(case.folder)
    inputs = request(case, np.array([120, 120]), case.forecaster.window)
    parameters = runtime.run("serving_default", inputs)["parameters"]
    wanted = case.forecaster.distribution(case.table[:121])

    def ask(signature, **inputs):
        return runtime.run(signature, {"parameters": parameters, **inputs})

    found = ask("quantile", level=np.float32([0.75, 2]))["quantile"]
    assert found[0].ravel().tolist() == list(wanted.quantiles(0.75)["quantile"])
    assert np.isnan(found[1]).all()
    limits = pd.Series([0, 2.5, 30], case.table.columns, "float32")
    found = ask("probability", threshold=np.stack([limits] * 2))
    for side in ("above", "below"):
        chances = wanted.probability(limits)[side]
        np.testing.assert_allclose(found[side][1].ravel(), chances, atol=1e-5)
    pair = ask("sample", seed=np.array([7, 3]))["sample"]
    parameters = parameters.repeat(500, axis=0)
    draws = ask("sample", seed=np.arange(1000))["sample"]
    np.testing.assert_array_equal(pair, draws[[7, 3]])
    errors = draws.mean(axis=0) - parameters[0, ..., 0]
    assert (np.abs(errors) < 4 * draws.std(axis=0) / 1000**0.5).all()


@pytest.mark.parametrize("likelihood", gnl.likelihoods.PARAMETERS)
def test_senseless_parameters_end_at_once(likelihood):
    size = len(gnl.likelihoods.parameter_columns(likelihood))
    bad = np.float32([0, -1, np.nan, 1e30]).repeat(size).reshape(4, 1, 1, size)
    inputs = {"parameters": bad, "seed": np.arange(4)}
    description = types.SimpleNamespace(
        likelihood=likelihood, dtype=lambda name: "float32"
    )
    errors = ErrorModel.independent(1, 1)
    found = signatures.sample(description, errors, inputs)["sample"]
    assert np.isnan(found[2])


def test_intervals_are_enough_for_the_signatures_and_the_client():
    case = cases.paper()
    rows = case.table[: case.forecaster.window]
    wanted, runtime = case.forecaster.distribution(rows), Runtime(case.folder)
    shape = (1, case.forecaster.horizon, -1)

    def ask(signature, **inputs):
        count = len(*inputs.values())
        for name in ("forecast", "lower", "upper"):
            values = wanted.frame[name].to_numpy().reshape(shape)
            inputs[name] = values.repeat(count, axis=0)
        return runtime.run(signature, inputs)

    found = ask("quantile", level=np.float32([0.2, 0, 1, 2]))["quantile"]
    assert np.allclose(found[0].ravel(), wanted.quantiles(0.2)["quantile"])
    assert np.isnan(found[1:]).all()
    limits = case.table.mean()
    found = ask("probability", threshold=limits.to_numpy(found.dtype)[None])
    for side, chances in found.items():
        expected = wanted.probability(limits)[side]
        np.testing.assert_allclose(chances.ravel(), expected, atol=1e-4)
    served = ask("sample", seed=np.arange(2000))["sample"].reshape(2000, -1).T
    paths = wanted.sample(2000)["value"].to_numpy().reshape(-1, 2000)
    assert np.abs(np.corrcoef(served) - np.corrcoef(paths)).max() < 0.15
    assert np.allclose(served.std(axis=1), paths.std(axis=1), rtol=0.15)
    with Server(case.folder.parent) as server, Client(server.address) as client:
        found = client.distribution(rows).sample(5)
    pd.testing.assert_frame_equal(found, wanted.sample(5), atol=1e-3)
