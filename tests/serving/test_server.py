import shutil
import time

import grpc
import numpy as np
import pytest
from tensorflow_serving.apis import (
    get_model_metadata_pb2,
    get_model_status_pb2,
    model_service_pb2_grpc,
    prediction_service_pb2_grpc,
)

import keras_gnl as gnl
from benchmarks.serving_load import clients
from keras_gnl.serving import Client, Server
from keras_gnl.serving.connection import Connection
from keras_gnl.serving.server import VersionManager
from tests.exporting import cases
from tests.exporting.test_signatures import request


def wait_until(condition):
    for _ in range(2400):
        if condition():
            return
        time.sleep(0.05)
    pytest.fail("The condition never came true.")


@pytest.fixture(scope="module")
def server():
    with Server(cases.paper().folder.parent) as server:
        yield server


@pytest.fixture
def connection(server):
    connection = Connection(server.address, "gnl", 60, None)
    with connection.channel:
        yield connection


def test_bad_requests_get_clear_errors_and_it_goes_on(connection):
    good = request(cases.paper(), np.array([9, 10]), 3)
    values, times = good.values()
    infinite = values.copy()
    infinite[1, 2, 3] = -np.inf
    for change, words in [
        ({"values": values[..., :3]}, r"float32 \[batch, 3, 4\].*\[2, 3, 3\]"),
        ({"values": values.astype("float64")}, "Received: float64"),
        ({"values": np.array(["a"])}, "`values` must be float32"),
        ({"values": infinite}, r"holds -inf at \[1, 2, 3\]"),
        ({"times": times[:1]}, "differ in their batch size"),
        ({"values": values[:0], "times": times[:0]}, "batch is empty"),
        ({"speed": values}, "takes 'times', 'values'. Received: 'speed'"),
    ]:
        with pytest.raises(ValueError, match=words):
            connection.call("serving_default", good | change, None)
    with pytest.raises(ValueError, match="no signature 'guess'"):
        connection.call("guess", good, None)
    version, outputs = connection.call("", good, None)
    assert version == 1 and np.isfinite(outputs["forecast"]).all()


def test_messages_may_exceed_four_mebibytes(connection):
    batch = {"batch": np.zeros(8000, "int64")}
    assert (
        sum(map(len, connection.call("metadata", batch, 1)[1]["config"])) > 1e6
    )
    with pytest.raises(ValueError, match="Received: float64"):
        connection.call("metadata", {"batch": np.zeros(2**20)}, 1)


def test_it_answers_the_official_status_and_metadata_calls(connection):
    spec = {"name": "gnl"}
    status = model_service_pb2_grpc.ModelServiceStub(
        connection.channel
    ).GetModelStatus(
        get_model_status_pb2.GetModelStatusRequest(model_spec=spec)
    )
    (only,) = status.model_version_status
    assert (only.version, only.state) == (1, only.AVAILABLE)
    stub = prediction_service_pb2_grpc.PredictionServiceStub(connection.channel)
    ask = get_model_metadata_pb2.GetModelMetadataRequest(model_spec=spec)
    with pytest.raises(grpc.RpcError, match="signature_def"):
        stub.GetModelMetadata(ask)
    ask.metadata_field.append("signature_def")
    found = get_model_metadata_pb2.SignatureDefMap()
    stub.GetModelMetadata(ask).metadata["signature_def"].Unpack(found)
    assert set(found.signature_def["step"].inputs) == {
        "values",
        "times",
        "state",
    }


def test_it_keeps_to_loopback_and_to_a_port_of_its_own(server, tmp_path):
    host, port = server.address.split(":")
    assert host == "127.0.0.1"
    with pytest.raises(OSError, match=f"port {port} is in use"):
        Server(cases.paper().folder.parent, port=int(port))
    with pytest.raises(ValueError, match="holds no numbered version"):
        Server(tmp_path)


@pytest.mark.slow
def test_a_broken_version_leaves_the_old_one_serving(tmp_path, caplog):
    case = cases.paper()
    case.install(tmp_path, 1)
    manager = VersionManager(tmp_path)
    for version in (2, 3):
        case.install(tmp_path, version)
    shutil.rmtree(tmp_path / "3/assets.extra")
    (tmp_path / "2/saved_model.pb").write_bytes(b"half")
    manager.refresh()
    manager.refresh()
    assert list(manager.loaded) == [1]
    assert caplog.text.count("is not served") == 2
    for version in (2, 3):
        shutil.copytree(
            case.folder, tmp_path / str(version), dirs_exist_ok=True
        )
    manager.refresh()
    assert list(manager.loaded) == [2, 3]


@pytest.mark.slow
def test_16_clients_lose_nothing_when_a_bare_model_takes_over(tmp_path):
    case = cases.paper()
    case.install(tmp_path, 1)
    table = case.table.iloc[:, ::-1] + 5
    training, validation = gnl.Windows(table, 3, 2).split()
    model = gnl.models.GNLPaper(2)
    model.prepare(training)
    inputs, _ = validation.cut(validation.origins[-1:] + 1)
    first = case.forecaster.predict(table)
    second = first.assign(
        node=np.tile(table.columns, 2), forecast=np.ravel(model(inputs))
    )
    made = gnl.serving.export(model, tmp_path / "aside", validation, 0.8)
    with Server(tmp_path) as server, Client(server.address) as client:
        with clients(server.address, table[-3:], [first, second]) as counts:
            wait_until(lambda: counts[0] > 32)
            made.rename(tmp_path / "2")
            wait_until(lambda: counts[1] > 32 or len(counts) > 2)
        assert set(counts) == {0, 1}
        rows = client.backtest(table, validation.origins[0]).dropna()
    inside = rows["actual"].between(rows["lower"], rows["upper"])
    assert inside.mean() == pytest.approx(0.8, abs=0.03)


def test_a_bare_model_needs_windows_that_fit_it(tmp_path):
    case = cases.paper()
    model, fitting = case.forecaster.model, gnl.Windows(case.table, 3, 2)
    for given, windows, words in [
        (model, case.table, "must be `Windows`"),
        (gnl.models.GNL(2), fitting, "must be a trained model"),
        (model, gnl.Windows(case.table, 3), "2 steps ahead, but .* have 1"),
        (model, gnl.Windows(case.table[["w"]], 3, 2), "4 nodes"),
    ]:
        with pytest.raises(ValueError, match=words):
            gnl.serving.export(given, tmp_path, windows)
