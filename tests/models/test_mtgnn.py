import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import keras_gnl as gnl
from keras_gnl.models.mtgnn.graph_learners import TopKGraph
from keras_gnl.models.mtgnn.model import LEARNERS, MTGNN
from tests.models import wavenet_reference as reference
from tests.tables import noise

TINY = {
    "units": 4,
    "skip_units": 6,
    "head_units": 8,
    "num_layers": 1,
    "kernel_sizes": (2, 3),
    "embedding_units": 3,
    "num_neighbors": 2,
    "dropout": 0,
    "seed": 0,
}
TABLE = noise(60, "abcdef")
TABLE = (TABLE - TABLE.mean()) / TABLE.std(ddof=0)
ROADS = np.triu(np.arange(36).reshape(6, 6), 1) / 29


def prepared(window=4, horizon=2, hints=None, **options):
    """Returns a model whose scaling changes nothing, and three windows."""
    windows = gnl.Windows(TABLE, window, horizon, batch_size=3)
    model = MTGNN(horizon, as_published=True, **TINY | options)
    model.prepare(windows, **hints or {})
    return reference.shaken(model), windows[0][0]["values"]


def assert_as_reference(model, values, receptive_field):
    runs = [reference.mtgnn(model, one, receptive_field) for one in values]
    expected, graphs = zip(*runs, strict=True)
    np.testing.assert_allclose(model(values)[..., 0], expected, atol=1e-5)
    if model.graph_learner != "none":
        graphs = np.mean(graphs, 1).swapaxes(1, 2) * (1 - np.eye(6))
        np.testing.assert_allclose(model.graph(values), graphs, atol=1e-5)


@pytest.mark.parametrize(
    ("window", "receptive_field", "options"),
    [
        (12, 19, {"num_layers": 3}),
        (24, 19, {"num_layers": 2, "dilation_growth": 2, "norm_affine": False}),
        (7, 7, {"num_hops": 3, "retention": 0.4}),
    ],
)
def test_the_model_is_the_papers(window, receptive_field, options):
    model, values = prepared(
        window, kernel_sizes=(2, 3, 6, 7), units=8, dropout=0.3, **options
    )
    assert_as_reference(model, values, receptive_field)


@pytest.mark.parametrize("learner", LEARNERS[1:])
def test_the_learners_of_the_ablation(learner):
    hints = {"adjacency": ROADS} if learner == "predefined" else None
    model, values = prepared(graph_learner=learner, num_layers=2, hints=hints)
    assert_as_reference(model, values, 5)
    if hints:
        np.testing.assert_allclose(model.graph(values)[0], ROADS, atol=1e-6)


def test_parameters_on_metr_la():
    model = MTGNN(12, harmonics=[12, 3])
    model.build((None, 12, 207, 1))
    sizes = {w.path: np.prod(w.shape) for w in model.trainable_weights}
    assert sum(np.prod(w.shape) for w in model.trainable_weights) == 402_284
    norms = [n for path, n in sizes.items() if path[-5:] in ("scale", "shift")]
    assert sum(norms) == 278_208


@given(st.integers(1, 9), st.integers(1, 9), st.booleans(), st.integers(0, 99))
def test_the_graph_is_sparse_and_one_way(nodes, k, training, seed):
    learner = TopKGraph("uni_directed", nodes, 8, k, 3.0, seed=seed)
    graph = np.asarray(learner(np.arange(nodes), training=training))
    assert (np.count_nonzero(graph, axis=0) <= k).all()
    assert graph.min() >= 0 and not (graph * graph.T).any()


def test_noise_breaks_ties_in_training_only():
    learner = TopKGraph("uni_directed", 40, 40, 3, 3.0, seed=0)
    for training in (False, True):
        pair = [learner(np.arange(40), training=training) for _ in range(2)]
        assert np.array_equal(*pair) != training


def test_static_features_replace_the_embeddings(tmp_path):
    static = np.random.default_rng(0).normal(size=(6, 2))
    model, values = prepared(hints={"static": static})
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_allclose(loaded.learner.embeddings, [static] * 2, 1e-6)
    np.testing.assert_array_equal(loaded(values), model(values))
    assert_as_reference(loaded, values, 3)


def test_the_channels_are_filled_values_covariates_and_the_time_of_day():
    random = np.random.default_rng(0)
    inputs = {
        "values": random.random((1, 4, 6, 2), "f4"),
        "future": random.random((1, 6, 6, 1), "f4"),
        "phases": random.random((1, 6, 2), "f4"),
    }
    values, future, phases = (part[0].copy() for part in inputs.values())
    inputs["values"][0, 2, 3] = np.nan
    values[2, 3] = values[1, 3, 0], 0
    time_of_day = np.broadcast_to(phases[:4, None, :1], (4, 6, 1))
    channels = [values, future[:4], future[1:5], future[2:], time_of_day]
    model = MTGNN(2, harmonics=[2, 1], as_published=True, **TINY)
    found = model(inputs)[0, ..., 0]
    expected, _ = reference.mtgnn(model, np.concatenate(channels, -1), 3)
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("learner", ["uni_directed", "global"])
def test_a_training_step_runs_one_subgraph(learner):
    model, values = prepared(
        graph_learner=learner, num_subgraphs=2, num_neighbors=3
    )
    groups = set()
    for _ in range(4):
        found = np.asarray(model(values[:1], training=True))[0, ..., 0]
        group = np.flatnonzero(abs(found[0] - values[0, -1, :, 0]) > 1e-5)
        expected, _ = reference.mtgnn(model, values[0], 3, group)
        np.testing.assert_allclose(found[:, group], expected, atol=1e-5)
        groups.add(tuple(group))
    assert len(groups) > 1 and set(map(len, groups)) == {3}
    assert_as_reference(model, values, 3)


def test_gradients_are_means_over_the_taught_steps_and_the_subgraph():
    model, values = prepared(horizon=4, num_subgraphs=2)
    model.compile(keras.optimizers.SGD(1.0), "mae", jit_compile=False)
    far_above, bias = np.full((3, 4, 6, 1), 1e3, "f4"), model.head.readout.bias
    for done, rise in [(0, [1, 0, 0, 0]), (0.1, [0.5, 0.5, 0, 0])]:
        model.on_progress(done)
        before = bias.numpy()
        model.train_on_batch(values, far_above)
        np.testing.assert_allclose(bias.numpy() - before, rise, atol=1e-5)
    before = bias.numpy()
    model.fit(values, far_above, verbose=0)
    np.testing.assert_allclose(bias.numpy() - before, 0.25, atol=1e-5)


def test_the_curriculum_is_scaled_to_the_budget():
    def taught(model, done):
        model.on_progress(done)
        return int(model.steps_taught.numpy())

    model = MTGNN(12, as_published=True)
    for step in (1, 2499, 2501, 27_499, 27_501, 37_500):
        assert taught(model, step / 37_500) == min(12, 1 + step // 2500)
    assert [
        taught(MTGNN(100, curriculum=True), done) for done in (0, 0.74)
    ] == [1, 100]
    assert taught(MTGNN(12), 0) == 12


def test_mistakes_name_their_cause():
    with pytest.raises(ValueError, match="multiple of the number"):
        MTGNN(units=30)
    with pytest.raises(ValueError, match="at most the 6 series"):
        prepared(num_subgraphs=7)
    with pytest.raises(ValueError, match="`static` features need"):
        prepared(graph_learner="global", hints={"static": np.eye(6)})
    with pytest.warns(
        UserWarning, match="only with graph_learner='predefined'"
    ):
        model, values = prepared(
            graph_learner="none", hints={"adjacency": ROADS}
        )
    with pytest.raises(ValueError, match="has no graph"):
        model.graph(values)
    with pytest.raises(ValueError, match="windows of 4 rows"):
        model(values[:, 1:])
