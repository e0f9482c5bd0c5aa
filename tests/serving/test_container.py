"""The files in `serving/`, and the real server where Docker can run it."""

import json
import os
import re
import shutil
import subprocess
import sys
import urllib.request
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from google.protobuf import text_format
from tensorflow_serving.config import model_server_config_pb2

from keras_gnl.serving import Client
from keras_gnl.serving.client import MAX_BATCH
from keras_gnl.serving.server import KEPT_VERSIONS
from tests.exporting import cases
from tests.exporting.test_signatures import request
from tests.serving.test_server import wait_until

FOLDER = Path(__file__).parents[2] / "serving"


def test_the_settings_agree_with_the_client_and_the_local_server():
    models, batching, compose, image = (
        (FOLDER / name).read_text()
        for name in (
            "models.config",
            "batching.config",
            "compose.yaml",
            "Dockerfile",
        )
    )
    config = model_server_config_pb2.ModelServerConfig()
    (model,) = text_format.Parse(models, config).model_config_list.config
    assert model.name == "gnl"
    assert model.model_version_policy.latest.num_versions == KEPT_VERSIONS
    assert f"max_batch_size {{ value: {MAX_BATCH} }}" in batching
    assert f"target: {model.base_path}\n      read_only: true" in compose
    assert re.findall(r"- (.*):\$.*:850.\n", compose) == ["127.0.0.1"] * 2
    tags = set(re.findall(r"tensorflow/serving:(\S+)", compose + image))
    assert tags == {"2.21.0", "2.21.0-gpu"}
    assert "platform: linux/amd64" in compose


def docker(*words, **environment):
    return subprocess.run(
        ["docker", *words],
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )


@pytest.fixture(params=["cpu", "gpu"])
def container(request, tmp_path):
    """Yields the gRPC and REST addresses of a server of `tmp_path`."""
    if not shutil.which("docker") or (info := docker("info")).returncode:
        assert "REQUIRE_DOCKER" not in os.environ, "No Docker engine answers."
        pytest.skip("No Docker engine answers, so TF Serving can't run.")
    if sys.platform != "linux":
        pytest.skip("The image is for Linux.")
    if request.param == "gpu" and "nvidia" not in info.stdout:
        pytest.skip("The Docker engine has no NVIDIA runtime.")
    tmp_path.chmod(0o755)
    cases.rich().install(tmp_path, 1)

    def compose(*words):
        done = docker(
            *("compose", "-f", FOLDER / "compose.yaml", "--profile", "gpu"),
            *("-p", f"keras-gnl-test-{os.getpid()}", *words),
            MODEL_DIR=str(tmp_path),
            GRPC_PORT="0",
            REST_PORT="0",
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    try:
        compose("up", "--build", "--detach", request.param)
        yield [compose("port", request.param, p) for p in ("8500", "8501")]
    finally:
        compose("down", "--rmi", "local")


def served_version(client):
    try:
        return client.metadata()["version"]
    except (ConnectionError, ValueError):
        return None


def test_tf_serving_gives_the_forecasters_tables(container, tmp_path):
    (address, rest), case = container, cases.rich()
    table, known = case.table, case.covariates
    with Client(address) as client:
        wait_until(lambda: served_version(client) == 1)
        both, start = (client, case.forecaster), table.index[300]
        case.assert_close(*(x.backtest(table, start, **known) for x in both))
        graphs = (x.graph(table, start, **known) for x in both)
        pd.testing.assert_frame_equal(*graphs, atol=1e-4)
        case.assert_close(
            *(x.stream().update(table[:24], **known) for x in both)
        )

        inputs = request(case, np.array([399]), case.forecaster.window)
        body = json.dumps(
            {"inputs": {k: v.tolist() for k, v in inputs.items()}}
        )
        url = f"http://{rest}/v1/models/gnl:predict"
        with urllib.request.urlopen(url, body.encode()) as reply:
            found = json.load(reply)["outputs"]["forecast"]
        wanted = case.forecaster.predict(table, **known)
        case.assert_close(wanted.assign(forecast=np.ravel(found)), wanted)

        case = cases.plain()
        case.install(tmp_path, 2)
        wait_until(lambda: served_version(client) == 2)
        both = (client, case.forecaster)
        case.assert_close(*(x.predict(case.table) for x in both))
