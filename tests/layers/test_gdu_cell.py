import keras
import numpy as np
import pytest

from keras_gnl.layers import GDUCell, NodeLSTMCell, NodeRNN, SoftmaxAttention
from keras_gnl.layers.linked_attention import MeanAttention
from tests.layers import paper_reference

SERIES = np.random.default_rng(0).normal(size=(2, 6, 4, 3)).astype("float32")
# Node 2 sends to nobody, and node 0 receives from nobody.
LINKS = np.array([[0, 1, 1, 0], [0, 1, 0, 1], [0, 0, 0, 0], [0, 1, 1, 0]])


@pytest.mark.parametrize("xla", [False, True])
@pytest.mark.parametrize("adjacency", [None, LINKS], ids=["complete", "masked"])
def test_cell_follows_the_papers_equations(adjacency, xla):
    attention = SoftmaxAttention(2, 0.3, adjacency, seed=0)
    cell = GDUCell(5, attention, start_stddev=1.0, seed=1)
    series = keras.Input(SERIES.shape[1:])
    model = keras.Model(series, NodeRNN(cell, return_sequences=True)(series))
    model.compile(jit_compile=xla)
    assert model.jit_compile == xla
    states = model.predict_on_batch(SERIES)
    graphs = keras.ops.convert_to_numpy(cell.graph([states[:, -1]]))
    links = 1 - np.eye(4) if adjacency is None else adjacency
    weights = paper_reference.weights_of(cell)
    for sample, found, graph in zip(SERIES, states, graphs, strict=True):
        expected, alpha = paper_reference.run(
            sample, cell.start.numpy(), weights, links, 0.3
        )
        np.testing.assert_allclose(found, expected, atol=1e-5)
        np.testing.assert_allclose(graph, alpha, atol=1e-5)


@pytest.mark.parametrize("attention", ["softmax", "lasso"])
@pytest.mark.slow
def test_stacked_cells_train_and_reload(attention, tmp_path):
    cells = [GDUCell(5, attention, seed=0), GDUCell(3, attention, seed=1)]
    series = keras.Input((None, 4, 3))
    hidden = NodeRNN(cells)(series)
    assert hidden.shape == (None, 4, 3)
    model = keras.Model(series, keras.layers.Dense(1)(hidden))
    model.compile(keras.optimizers.Adam(0.02), "mse")
    losses = model.fit(
        SERIES, SERIES[:, -1, :, :1], epochs=20, verbose=0
    ).history["loss"]
    assert losses[-1] < losses[0] / 2
    model.save(tmp_path / "stack.keras")
    loaded = keras.saving.load_model(tmp_path / "stack.keras")
    np.testing.assert_allclose(loaded(SERIES), model(SERIES), atol=1e-6)


@pytest.mark.parametrize("kind", [GDUCell, NodeLSTMCell])
def test_the_stock_layer_runs_a_cell_but_declares_no_wrong_shape(kind):
    cell = kind(5, seed=0)
    stock = keras.layers.RNN(cell)
    np.testing.assert_array_equal(stock(SERIES), NodeRNN(cell)(SERIES))
    with pytest.raises(ValueError, match="NodeRNN"):
        stock(keras.Input(SERIES.shape[1:]))
    with pytest.raises(ValueError, match="NodeRNN"):
        keras.layers.RNN([kind(5), kind(3)])(SERIES)


def test_adjacency_survives_saving(tmp_path):
    cell = GDUCell(3, SoftmaxAttention(adjacency=LINKS))
    model = keras.Sequential([keras.Input((6, 4, 3)), NodeRNN(cell)])
    model.save(tmp_path / "masked.keras")
    loaded = keras.saving.load_model(tmp_path / "masked.keras")
    np.testing.assert_array_equal(loaded.layers[0].cell.attention.links, LINKS)


@pytest.mark.parametrize("attention", ["softmax", "lasso"])
def test_state_carries_over_and_has_the_reported_shape(attention):
    layer = NodeRNN(GDUCell(5, attention, seed=0), return_state=True)
    whole = layer(SERIES)
    _, *states = layer(SERIES[:, :4])
    np.testing.assert_allclose(
        layer(SERIES[:, 4:], initial_state=states)[0], whole[0], atol=1e-6
    )
    assert [tuple(part.shape) for part in whole] == list(
        layer.compute_output_shape(SERIES.shape)
    )


def test_the_fixed_graph_is_the_mean_of_the_sources():
    cell = GDUCell(5, MeanAttention(2, LINKS, seed=0), seed=1)
    hidden = np.asarray(NodeRNN(cell)(SERIES))
    sent = hidden @ cell.attention.kernel.numpy()
    messages, _ = cell.attention(SERIES[:, -1], hidden, [])
    sources = [sent[:, np.flatnonzero(column)] for column in LINKS.T[1:]]
    means = [np.zeros((2, 2)), *(part.mean(axis=1) for part in sources)]
    expected = paper_reference.sigmoid(np.stack(means, axis=1))
    np.testing.assert_allclose(messages, expected, atol=1e-6)
    for graph in np.asarray(cell.graph([hidden])):
        np.testing.assert_allclose(graph, LINKS / [1, 3, 2, 1], atol=1e-6)


@pytest.mark.parametrize("attention", ["none", "mean"])
def test_only_without_a_graph_are_nodes_alone(attention, tmp_path):
    cell = GDUCell(5, attention, seed=0)
    model = keras.Sequential([keras.Input((6, 4, 3)), NodeRNN(cell)])
    model.save(tmp_path / "ablation.keras")
    loaded = keras.saving.load_model(tmp_path / "ablation.keras")
    changed = SERIES.copy()
    changed[:, :, 0] += 1
    hidden = np.asarray(model(SERIES))
    alone = np.allclose(loaded(changed)[:, 1:], hidden[:, 1:], atol=1e-6)
    assert alone == (attention == "none")
    assert np.asarray(cell.graph([hidden])).any() != alone


def test_bad_settings_are_refused():
    with pytest.raises(ValueError, match="'softmax', 'lasso'"):
        GDUCell(4, "dot")
    with pytest.raises(ValueError, match=r"shape \(4, 4\)"):
        NodeRNN(GDUCell(4, SoftmaxAttention(adjacency=np.eye(3))))(SERIES)
    with pytest.raises(ValueError, match="nodes, features"):
        keras.layers.RNN(GDUCell(4))(SERIES[..., 0])
