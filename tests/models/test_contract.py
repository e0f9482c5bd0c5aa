"""What every model must do. Each is fitted once, and all checks share it."""

import dataclasses
import warnings

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import keras_gnl as gnl
from keras_gnl.models import MODELS, NetworkModel
from tests.tables import driven, hours, noise
from tests.uncompiled import uncompiled

ROWS, KNOWN, WINDOW, HORIZON, STEPS = 800, 640, 4, 2, 300
NODES = list("abcde")
RING = pd.DataFrame({"source": NODES, "target": np.roll(NODES, -1)})
SMALL = {
    "units": 16,
    "skip_units": 16,
    "head_units": 16,
    "feed_forward_units": 16,
    "num_heads": 2,
    "num_blocks": 1,
    "num_layers": 1,
    "kernel_sizes": [2, 4],
    "num_graphs": 1,
    "order": 1,
    "batch_size": 16,
    "curriculum": False,
    "learning_rate": 0.01,
}
NEURAL = [
    name for name in MODELS if "learning_rate" in MODELS[name].option_names
]
RECURRENT = [name for name in MODELS if MODELS[name].recurrent]
BOTH_WAYS = ("mtgnn", "graph_wavenet", "gman")
"""Their weights need not favour the planted direction; their own tests check
which axis is the source."""

pytestmark = pytest.mark.filterwarnings("ignore:MTGNN reads `adjacency`")


def marked(names):
    """Leaves most baselines to the slow tests."""
    core = ("gnl", "gnl_paper", "mtgnn", "lstm", "linear")
    return [
        pytest.param(name, marks=[] if name in core else pytest.mark.slow)
        for name in names
    ]


def small(name):
    # One state of that model must hold the whole window of all nodes.
    sizes = SMALL | {"units": 48} if name == "lstm_ae" else SMALL
    return {k: v for k, v in sizes.items() if k in MODELS[name].option_names}


def has_graph(name):
    return MODELS[name].graph is not NetworkModel.graph


@dataclasses.dataclass
class Planted:
    """Each node follows itself, the node before it, and both covariates."""

    table: pd.DataFrame
    covariates: dict[str, pd.DataFrame]

    def windows(self, rows=ROWS):
        table = self.table[:rows]
        return gnl.Windows(table, WINDOW, HORIZON, 17, **self.covariates)


@pytest.fixture(scope="module")
def planted():
    index = hours(ROWS + HORIZON, start="2024", tz="Asia/Tokyo")
    past = noise(ROWS, [("rain", node) for node in NODES], 1, index[:ROWS])
    future = noise(len(index), ["sale"], 2, index)
    shocks = noise(ROWS, NODES).to_numpy()
    values = 0.4 * shocks + 0.2 * np.roll(shocks, 1, axis=1)
    for row in range(1, ROWS):
        before = values[row - 1]
        values[row] += 0.3 * before + 0.6 * np.roll(before, 1)
        values[row] += (
            0.4 * past.iloc[row - 1] + 0.15 * future["sale"].iloc[row]
        )
    values += 1.5 * np.sin(2 * np.pi * np.arange(ROWS) / 6)[:, None]
    table = pd.DataFrame(500 + 10 * values, index[:ROWS], NODES)
    gaps = np.random.default_rng(3).random(table.shape) < 0.02
    gaps[-1, 1] = True
    return Planted(table.mask(gaps), {"past": past, "future": future})


class Stop(keras.callbacks.Callback):
    def on_train_batch_end(self, batch, logs=None):
        self.model.stop_training = int(self.model.optimizer.iterations) >= STEPS


@pytest.fixture(scope="module", params=marked(MODELS))
def name(request):
    return request.param


@pytest.fixture(scope="module")
def forecaster(name, planted):
    hinted = "adjacency" in getattr(MODELS[name], "hints", ["adjacency"])
    return gnl.Forecaster(HORIZON, WINDOW, name, **small(name)).fit(
        planted.table[:KNOWN],
        RING if hinted else None,
        callbacks=[Stop()],
        verbose=0,
        **planted.covariates,
    )


@pytest.fixture(scope="module")
def forecast(forecaster, planted):
    return forecaster.predict(planted.table, **planted.covariates)


def test_it_learns_a_planted_signal_and_covers_it(name, forecaster, planted):
    start = planted.table.index[KNOWN]
    scores = forecaster.evaluate(planted.table, start, **planted.covariates)
    first = scores[scores["step"] == 1].set_index("method")
    share = first["mae"]["model"] / first["mae"].drop("model").min()
    assert share < 0.85
    assert 0.8 < first["coverage"]["model"] < 0.97


def test_a_change_travels_along_the_planted_edge(name, forecaster, planted):
    forecasts = []
    for push in (-5, 5):
        table = planted.table[-100:].copy()
        table["c"] += push * (np.arange(100) % WINDOW == WINDOW - 1)
        rows = forecaster.backtest(
            table, table.index[WINDOW - 1], 1, WINDOW, **planted.covariates
        )
        forecasts.append(rows.groupby("node")["forecast"].mean())
    effect = (forecasts[1] - forecasts[0]) / 10
    # The paper's messages are made of states that have not seen the last row.
    if name == "gnl_paper" or not has_graph(name):
        assert effect["c"] > 0.1 and not effect.drop("c").any()
    else:
        assert effect["d"] > 0.04
        assert effect["d"] > 2 * effect["b"] or name in BOTH_WAYS


@pytest.mark.parametrize("kind", ["past", "future"])
def test_covariates_move_the_forecast(kind, forecaster, planted):
    table, stride = planted.table, WINDOW + HORIZON
    more = planted.covariates[kind].copy()
    more.iloc[KNOWN + (kind == "future") :: stride] += 2
    plain, moved = (
        forecaster.backtest(table, table.index[KNOWN], 1, stride, **covariates)
        for covariates in (
            planted.covariates,
            planted.covariates | {kind: more},
        )
    )
    assert (moved["forecast"] - plain["forecast"]).mean() > 0.5


def test_batch_neighbours_do_not_matter(forecaster, planted, forecast):
    start = planted.table.index[-30]
    longer = planted.table.reindex(planted.covariates["future"].index)
    past = planted.covariates["past"].reindex(longer.index)
    many = forecaster.backtest(
        longer, start, **planted.covariates | {"past": past}
    )
    same = many[many["origin"] == planted.table.index[-1]]
    columns = ["forecast", "lower", "upper"]
    np.testing.assert_allclose(same[columns], forecast[columns], rtol=1e-6)


def test_the_graph_is_source_by_target(name, forecaster, planted):
    arguments = {"start": planted.table.index[-50], **planted.covariates}
    if not has_graph(name):
        with pytest.raises(ValueError, match="has no graph"):
            forecaster.graph(planted.table, **arguments)
        return
    edges = forecaster.graph(planted.table, **arguments)
    assert len(edges) and np.isfinite(edges["weight"]).all()
    assert not (edges["source"] == edges["target"]).any()
    sizes = edges["weight"].abs().groupby([edges["source"], edges["target"]])
    along, against = (
        sizes.sum().reindex(pd.MultiIndex.from_frame(RING[ends])).sum()
        for ends in (["source", "target"], ["target", "source"])
    )
    assert along > against or name in BOTH_WAYS


@pytest.mark.colab
def test_a_saved_file_gives_the_same(forecaster, planted, forecast, tmp_path):
    forecaster.save(tmp_path / "model.keras")
    loaded = gnl.load(tmp_path / "model.keras")
    pd.testing.assert_frame_equal(
        loaded.predict(planted.table, **planted.covariates), forecast
    )
    assert loaded.periods == forecaster.periods != []
    for pair in zip(
        loaded.model.weights, forecaster.model.weights, strict=True
    ):
        np.testing.assert_array_equal(*pair)


def test_no_layer_hides_in_a_list_of_lists(forecaster):
    """Keras 3.13 would save none of its weights, and say nothing."""
    for layer in forecaster.model._flatten_layers():
        for held in vars(layer).values():
            for inner in held if isinstance(held, list | tuple) else []:
                if isinstance(inner, list | tuple):
                    assert not any(isinstance(x, keras.Layer) for x in inner)


def test_the_export_gives_the_same(
    name, forecaster, planted, forecast, tmp_path
):
    exported = tf.saved_model.load(forecaster.export(tmp_path))
    assert ("graph" in exported.signatures) == has_graph(name)
    assert ("step" in exported.signatures) == (name in RECURRENT)
    past, future = planted.covariates.values()
    future = future[-WINDOW - HORIZON :]
    clock = future.index.tz_localize(None).as_unit("s").asi8
    request = {
        "values": planted.table[-WINDOW:].to_numpy("float32"),
        "past": past[-WINDOW:].to_numpy("float32")[..., None],
        "future": np.tile(future.to_numpy("f4")[:, None], (1, len(NODES), 1)),
        "times": clock,
    }
    signature = exported.signatures["serving_default"]
    answer = signature(**{k: tf.constant(v[None]) for k, v in request.items()})
    for column in ("forecast", "lower", "upper"):
        found = answer[column].numpy().ravel()
        np.testing.assert_allclose(found, forecast[column], rtol=1e-5)


@pytest.mark.parametrize("hint", ["adjacency", "static"])
def test_a_hint_is_used_or_objected_to(name, hint):
    windows = gnl.Windows(driven(60), WINDOW)
    given = {"adjacency": np.eye(3, k=2), "static": np.eye(3, 2)}[hint]
    plain, hinted = (MODELS[name](seed=0, **small(name)) for _ in range(2))
    try:
        with warnings.catch_warnings(action="error", category=UserWarning):
            hinted.prepare(windows, **{hint: given})
    except (ValueError, UserWarning) as error:
        assert f"`{hint}`" in str(error)
        return
    plain.prepare(windows)
    if name != "gnl":  # Its hint only eases a test, which this edge fails.
        pairs = zip(plain.get_weights(), hinted.get_weights(), strict=False)
        assert not all(np.array_equal(*pair) for pair in pairs)


@pytest.mark.filterwarnings("ignore:You are using a softmax")
@pytest.mark.parametrize("nodes, window, horizon", [("a", 1, 3), ("ab", 21, 1)])
def test_odd_sizes_work(name, nodes, window, horizon):
    windows = gnl.Windows(noise(40, nodes), window, horizon, 3)
    model = MODELS[name](horizon, seed=0, **small(name))
    model.prepare(windows)
    inputs, targets = windows[0]
    inputs["values"][0] = np.nan
    forecast = model(inputs)
    assert forecast.shape == targets.shape and np.isfinite(forecast).all()
    # Or under JAX each batch would also run uncompiled.
    assert all(layer.built for layer in model._flatten_layers())


@pytest.mark.parametrize("neural", marked(NEURAL))
@pytest.mark.slow
def test_plain_keras_trains_and_resumes_from_a_file(neural, tmp_path):
    table = driven(22).rolling(4, min_periods=1).mean() * 10 + 500
    table.iloc[7, 1] = np.nan
    windows = gnl.Windows(table, WINDOW, HORIZON)
    model = MODELS[neural](HORIZON, seed=0, **small(neural))
    model.compile(
        gnl.optimizers.ProximalAdam(3e-3, beta=1e-4),
        gnl.losses.MaskedMAE(),
        metrics=[gnl.metrics.MaskedMAE()],
        run_eagerly=True,
    )
    path, (inputs, targets) = tmp_path / "model.keras", windows[0]
    history = model.fit(
        windows,
        validation_data=(inputs, targets),
        epochs=2,
        callbacks=[keras.callbacks.ModelCheckpoint(path)],
        verbose=0,
    ).history
    assert history["val_mae"][1] != history["val_mae"][0] < 10
    loaded = keras.saving.load_model(path)
    np.testing.assert_allclose(loaded(inputs), model(inputs), rtol=1e-6)
    assert loaded.prepared and int(loaded.optimizer.iterations) == 2
    assert np.isfinite(loaded.train_on_batch(inputs, targets)).all()


@pytest.mark.parametrize("neural", NEURAL)
@uncompiled()
@pytest.mark.slow
def test_bare_arrays_with_several_features_work(neural):
    series = np.random.default_rng(0).normal(size=(3008, 4, 3, 2)).astype("f4")
    targets = series[:, -1:, :, 1:]
    model = MODELS[neural](seed=0, **small(neural))
    model.compile(keras.optimizers.Adam(0.02), "mse")
    # Built beforehand, the step is traced once and not twice.
    model(series[:1])
    model.optimizer.build(model.trainable_weights)
    model.fit(series, targets, verbose=0)
    assert np.mean(np.square(model(series[:99]) - targets[:99])) < 0.2


@pytest.mark.parametrize("recurrent", RECURRENT)
def test_stepping_equals_the_run_over_all_rows(recurrent):
    table = driven(200).cumsum()
    table.iloc[[3, 20], 1] = np.nan
    model = MODELS[recurrent](horizon=2, seed=0)
    model.prepare(gnl.Windows(table, 6, 2))
    random = np.random.default_rng(0)
    for weight in model.trainable_weights:
        weight.assign_add(random.normal(0, 0.1, weight.shape))
    rows = table.to_numpy("float32")[None, :24, :, None]
    state = model.initial_state(1)
    for row in range(24):
        forecast, state = model.step(rows[:, row : row + 1], state)
        if row in (5, 23):
            expected = model(rows[:, : row + 1])
            np.testing.assert_allclose(forecast, expected, atol=1e-4)
