import os
import socket
import subprocess
import sys
import time
import types
from pathlib import Path

import keras
import keras_tuner
import numpy as np
import pandas as pd
import pytest
from keras_tuner.src.distribute import oracle_chief

import keras_gnl as gnl
from keras_gnl.models import MODELS
from keras_gnl.tuning import GNLHyperModel, beta_path, plot_path, search
from tests import tiny_model
from tests.tables import driven, noise

TABLE = driven(200)
TINY = {"model": "tiny", "window": 1}
QUICK = {**TINY, "epochs": 3, "verbose": 0}
SCRIPT = """
import sys
import keras_gnl as gnl
from tests import tables, tiny_model
gnl.models.MODELS["tiny"] = tiny_model.Tiny
search = gnl.tuning.search
print("ready", flush=True)
found = search(tables.driven(200), 4, directory=sys.argv[1], **{!r})
assert found is None
""".format(QUICK)  # noqa: UP032


@pytest.fixture(autouse=True)
def tiny(monkeypatch, tmp_path):
    monkeypatch.setitem(MODELS, "tiny", tiny_model.Tiny)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def start(tmp_path):
    """Starts the search of `SCRIPT` in another process."""
    started = []

    def start(**variables):
        started.append(
            subprocess.Popen(
                [sys.executable, "-c", SCRIPT, str(tmp_path)],
                cwd=Path(__file__).parents[1],
                env=os.environ | variables,
                stdout=subprocess.PIPE,
            )
        )
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def has_about_the_loss(forecaster, loss):
    """It was scored on the last eighth, and has learned from that since."""
    mae = forecaster.evaluate(TABLE, start=174)["mae"][0]
    return mae == pytest.approx(loss, rel=0.03)


@pytest.mark.parametrize(
    ("kind", "size"),
    [
        (keras_tuner.RandomSearch, {"max_trials": 2}),
        (
            keras_tuner.BayesianOptimization,
            {"max_trials": 3, "num_initial_points": 2},
        ),
        (keras_tuner.Hyperband, {"max_epochs": 2, "factor": 2}),
    ],
)
@pytest.mark.filterwarnings("error:.*(Skipping variable|built automatically)")
@pytest.mark.slow
def test_stock_tuners_give_back_the_best_model(kind, size):
    hypermodel = GNLHyperModel(TABLE, ["beta", "learning_rate"], **TINY)
    tuner = kind(hypermodel, "val_loss", seed=1, **size)
    tuner.search(epochs=2, verbose=0)
    trials = tuner.oracle.trials.values()
    assert {trial.status for trial in trials} == {"COMPLETED"}
    best = min(trials, key=lambda trial: trial.score)
    forecaster = hypermodel.forecaster(tuner.get_best_models()[0])
    assert has_about_the_loss(forecaster, best.score)
    assert forecaster.model.beta == best.hyperparameters["beta"]
    factor = best.hyperparameters["rate_factor"]
    assert forecaster.model.learning_rate == pytest.approx(0.05 * factor)


@pytest.mark.slow
def test_a_killed_search_resumes_in_a_new_process(start, tmp_path):
    process = start()
    while not list(tmp_path.glob("*/trial_2/trial.json")):
        assert process.poll() is None
        time.sleep(0.01)
    time.sleep(0.1)
    process.kill()
    process.wait()
    files = sorted(tmp_path.glob("*/trial_[01]/*.h5"))
    written = [file.stat().st_mtime_ns for file in files]
    forecaster, trials = search(TABLE, 4, directory=tmp_path, **QUICK)
    assert [file.stat().st_mtime_ns for file in files] == written
    assert len(files) == 2 and sorted(trials["trial"]) == [0, 1, 2, 3]
    assert trials["val_loss"].is_monotonic_increasing
    assert not trials["error"].any()
    assert has_about_the_loss(forecaster, trials["val_loss"][0])


@pytest.mark.slow
def test_a_chief_and_two_workers_complete(start, tmp_path, monkeypatch):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    monkeypatch.setenv("KERASTUNER_ORACLE_IP", "127.0.0.1")
    monkeypatch.setenv("KERASTUNER_ORACLE_PORT", str(port))
    monkeypatch.setenv("KERASTUNER_TUNER_ID", "chief")
    monkeypatch.setenv("no_grpc_proxy", "127.0.0.1")
    workers = [start(KERASTUNER_TUNER_ID=f"tuner{n}") for n in range(2)]
    assert all(worker.stdout.readline() for worker in workers)

    def wait_for_workers(seconds):
        assert [worker.wait(300) for worker in workers] == [0, 0]

    clock = types.SimpleNamespace(sleep=wait_for_workers)
    monkeypatch.setattr(oracle_chief, "time", clock)
    forecaster, trials = search(TABLE, 4, directory=tmp_path, **QUICK)
    assert len(trials) == 4 and not trials["error"].any()
    # The chief trained nothing: these weights come from another process.
    assert has_about_the_loss(forecaster, trials["val_loss"][0])
    with pytest.raises(ValueError, match="shared `directory`"):
        search(TABLE)


def test_trials_on_other_data_are_never_reused():
    changed = TABLE.copy()
    changed.iloc[-1, 0] += 1e-3
    hint = pd.DataFrame({"source": ["a"], "target": ["b"]})
    first, again, *others = [
        GNLHyperModel(TABLE, **TINY),
        GNLHyperModel(TABLE.copy(), **TINY),
        GNLHyperModel(changed, **TINY),
        GNLHyperModel(TABLE.rename(columns=str.upper), **TINY),
        GNLHyperModel(TABLE, horizon=2, **TINY),
        GNLHyperModel(TABLE, adjacency=hint, **TINY),
        GNLHyperModel(TABLE, beta_range=(1, 2), **TINY),
        GNLHyperModel(TABLE, past=noise(200, "x", 1), **TINY),
        GNLHyperModel(TABLE, past=noise(200, "x", 2), **TINY),
    ]
    assert first.fingerprint == again.fingerprint
    assert len({h.fingerprint for h in [first, *others]}) == 8
    keras_tuner.RandomSearch(first, "val_loss", 2).save()
    with pytest.raises(ValueError, match="other data"):
        keras_tuner.RandomSearch(others[0], "val_loss", 2).search(verbose=0)


def test_a_search_whose_trials_all_fail_raises_with_the_cause():
    with pytest.raises(ValueError, match="All 2 trials failed.*diverged"):
        search(TABLE, 2, learning_rate=1e38, **QUICK)


def test_a_trial_that_ctrl_c_cut_short_is_not_scored():
    def interrupt(*_):
        raise KeyboardInterrupt

    tuner = keras_tuner.RandomSearch(GNLHyperModel(TABLE, **TINY), "val_loss")
    stop = keras.callbacks.LambdaCallback(on_epoch_begin=interrupt)
    with pytest.raises(KeyboardInterrupt):
        tuner.search(callbacks=[stop], verbose=0)
    assert [t.status for t in tuner.oracle.trials.values()] == ["RUNNING"]


def test_only_free_options_of_the_model_are_varied():
    everything = ["beta", "method", "sizes", "slope", "learning_rate"]
    hypermodel = GNLHyperModel(TABLE, everything, model="gnl_paper", units=2)
    hp = keras_tuner.HyperParameters()
    hp.values.update(method="pg", message_units=8, rate_factor=2.0)
    model = hypermodel.build(hp)
    assert (model.units, model.message_units) == (2, 8)
    assert isinstance(model.optimizer, gnl.optimizers.ProximalGradient)
    assert float(model.optimizer.learning_rate) == pytest.approx(0.2)
    assert hp.space[1].sampling == "log" and "negative_slope" in hp
    with pytest.warns(UserWarning, match="'slope' is not varied"):
        assert GNLHyperModel(TABLE, ["slope", "beta"], **TINY).varied == [
            "beta"
        ]
    assert GNLHyperModel(TABLE, beta=0.1, **TINY).varied == ["learning_rate"]


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (search, {"vary": "depth"}, "`vary` must be one of"),
        (search, {"beta_range": (1, 0.1)}, "smaller first"),
        (search, {"num_trials": 0}, "`num_trials` must"),
        (search, {"epochs": 0}, "`epochs` must"),
        (search, {"depth": 2}, "`option` must"),
        (beta_path, {"beta": 0.1}, "varies `beta`"),
        (beta_path, {"beta_range": (0, 1)}, "positive"),
    ],
)
def test_bad_arguments_are_refused(function, arguments, message):
    with pytest.raises(ValueError, match=message):
        function(TABLE, **TINY, **arguments)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["proximal_adam", "pw"])
def test_the_path_goes_on_from_its_weights_as_beta_grows(method, monkeypatch):
    seen = []
    monkeypatch.setattr(
        tiny_model.Tiny,
        "on_progress",
        lambda self, done: done or seen.append(self.kernel.numpy()),
    )
    forecaster, trials = beta_path(
        TABLE, 3, (1e-3, 10), 40, verbose=0, method=method, **TINY
    )
    assert trials["beta"].tolist() == pytest.approx([1e-3, 0.1, 10])
    assert not seen[0].any() and abs(seen[1]).max() > 0.5
    assert trials["val_loss"].iloc[-1] > 1.05 * trials["val_loss"].min()
    if method == "proximal_adam":
        assert trials["zero_share"].iloc[0] < trials["zero_share"].iloc[-1] == 1
    best = trials.loc[trials["val_loss"].idxmin()]
    assert has_about_the_loss(forecaster, best["val_loss"])
    assert forecaster.model.beta == best["beta"]


@pytest.mark.slow
def test_the_default_models_path_refits_its_initial_estimate():
    table = gnl.simulate.network(5, 500, "steady").table
    settings = {"num_graphs": 1, "window": 4}
    forecaster, trials = beta_path(
        table, 3, (1e-4, 1), max_minutes=0, verbose=0, **settings
    )
    assert trials["edges"][0] > trials["edges"][1] > trials["edges"][2] == 0
    assert not trials["trained"].any()
    cold = gnl.Forecaster(beta=forecaster.model.beta, **settings)
    cold.fit(table, max_minutes=0, verbose=0)
    pd.testing.assert_frame_equal(
        cold.predict(table), forecaster.predict(table)
    )
    losses, edges, _ = (axes.lines[0] for axes in plot_path(trials).axes)
    np.testing.assert_array_equal(losses.get_ydata(), trials["val_loss"])
    np.testing.assert_array_equal(edges.get_xydata(), trials[["beta", "edges"]])
