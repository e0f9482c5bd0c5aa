"""Several replicas train as one device does."""

import contextlib
import json
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import keras_gnl as gnl
from keras_gnl.cli.job import FILES
from keras_gnl.cli.main import main
from tests.distributed import jobs

ROOT = Path(__file__).parents[2]
# Workers listen on all interfaces, so they get a network of their own.
APART = "unshare -rn sh -ec 'ip link set lo up; eval \"$0\"' "


def call(job, index=None):
    words = [sys.executable, "-m", "tests.distributed.jobs", job]
    if index is not None:
        config = {
            "cluster": {"worker": ["127.0.0.1:2222", "127.0.0.1:2223"]},
            "task": {"type": "worker", "index": index},
        }
        words = ["env", f"TF_CONFIG={json.dumps(config)}", *words]
    return shlex.join(words)


def run(script, folder):
    """Runs a shell script, and returns the results of each process."""
    if sys.platform == "win32":
        pytest.skip("It needs a POSIX shell.")
    process = subprocess.Popen(
        script,
        shell=True,
        cwd=folder,
        env={**os.environ, "PYTHONPATH": str(ROOT)},
        start_new_session=True,
    )
    try:
        assert process.wait(400) == 0
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    files = sorted(folder.glob("results-*.json"))
    return [json.loads(file.read_text()) for file in files]


def run_cluster(chief, other, folder):
    if subprocess.run(APART + "true", shell=True).returncode:
        pytest.skip("It needs `unshare -rn` and `ip`, to keep its ports shut.")
    return run(APART + shlex.quote(f"({other}) & {chief}; wait $!"), folder)


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("alone")):
        return jobs.default_fit()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    calls = (call("two_workers", index) for index in (0, 1))
    return folder, *run_cluster(*calls, folder)


def assert_same_training(found, expected):
    assert len(found["losses"]) == jobs.NUM_STEPS
    for name, atol in {"losses": 1e-6, "weights": 1e-6, "upper": 1e-3}.items():
        np.testing.assert_allclose(found[name], expected[name], atol=atol)


@pytest.mark.slow
def test_two_devices_give_the_weights_of_one(alone, tmp_path):
    (found,) = run(call("two_devices"), tmp_path)
    assert_same_training(found, alone)
    loaded = gnl.load(tmp_path / "model-None.keras")
    assert list(loaded.predict(jobs.GAPPY)["upper"]) == found["upper"]
    assert np.isfinite(found["single_windows"]).sum() == jobs.NUM_STEPS


@pytest.mark.slow
def test_two_workers_give_the_weights_of_one_process(alone, cluster):
    _, chief, other = cluster
    assert_same_training(chief, alone)
    assert other["upper"] == chief["upper"]


@pytest.mark.slow
def test_only_the_chief_writes_and_calls_back(cluster):
    folder, _, other = cluster
    assert not other["losses"] and not (folder / "exported").exists()
    assert [file.name for file in folder.glob("*.keras")] == ["model-0.keras"]


@pytest.mark.slow
def test_ctrl_c_on_the_chief_ends_the_fit_on_all(cluster):
    _, chief, other = cluster
    assert chief["stopped"] == [3, other["stopped"][1]]


@pytest.mark.slow
def test_every_worker_hears_what_is_wrong(cluster):
    for worker in cluster[1:]:
        assert "different tables" in worker["tables"]
        assert "different settings" in worker["settings"]
        assert "could not convert" in worker["failure"]


@pytest.mark.slow
def test_training_survives_a_worker_that_is_killed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    jobs.GAPPY.to_csv("table.csv")
    twice = f"{call('command', 1)} || {call('command', 1)}"
    assert run_cluster(call("command", 0), twice, tmp_path) == [0, 0]
    taken = list(map(int, Path("steps-0").read_text().split()))
    assert taken == [*range(6), *range(5, jobs.NUM_STEPS), -1]
    assert {file.name for file in Path("out-0").iterdir()} == set(FILES)
    assert not Path("out-1").exists()
    with jobs.short():
        assert main([*jobs.COMMAND, "--out", "alone"]) == 0
    found, expected = (
        jobs.flat(gnl.load(f"{out}/model.keras").model)
        for out in ("out-0", "alone")
    )
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_batch_statistics_are_learned_in_a_scope():
    with tf.distribute.OneDeviceStrategy("CPU:0").scope():
        model = jobs.small_fit(model="graph_wavenet", num_blocks=1).model
    means = [w.numpy() for w in model.weights if w.name == "moving_mean"]
    assert means[0].any()


def test_a_scope_ends_with_the_weights_of_a_plain_fit():
    """The pass over the last rows goes on from Adam's moments in both."""
    with tf.distribute.OneDeviceStrategy("CPU:0").scope():
        scoped = jobs.small_fit()
    found, expected = (jobs.flat(f.model) for f in (scoped, jobs.small_fit()))
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_another_kind_of_strategy_is_refused():
    strategy = tf.distribute.experimental.CentralStorageStrategy()
    with strategy.scope(), pytest.raises(ValueError, match="CentralStorage"):
        jobs.small_fit()
