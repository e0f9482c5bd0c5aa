import keras
import numpy as np
import pandas as pd
import pytest

import keras_gnl as gnl
from tests.tables import driven, fit, fit_start, mae, noise, selected


def test_the_forecast_moves_only_along_reported_edges():
    """With fixed attention and no context, only edges carry a change."""
    random = np.random.default_rng(0)
    series = random.normal(size=(1, 8, 6, 1)).astype("float32")
    model = gnl.models.GNL(horizon=3, num_graphs=3, context_rank=0)
    model(series)
    for weight in model.trainable_weights:
        weight.assign(0.3 * random.normal(size=weight.shape))
    attention = model.rnn.cell.attention
    edges = np.zeros((6, 3, 6))
    edges[0, 0, 1] = edges[1, 1, 2] = edges[4, 2, 3] = 1
    attention.bank.assign(attention.bank.numpy() * edges)
    attention.share_kernel.assign(np.zeros(attention.share_kernel.shape))
    attention.gating.assign([0, -100, -100])

    graph = keras.ops.convert_to_numpy(model.graph(series))[0] != 0
    assert np.argwhere(graph).tolist() == [[0, 1], [1, 2], [4, 3]]
    reach = np.linalg.matrix_power(graph | np.eye(6, dtype=bool), 6)
    for source in range(6):
        changed = series.copy()
        changed[:, :, source] += 1
        moved = np.asarray(model(changed) != model(series)).any(axis=(0, 1, 3))
        np.testing.assert_array_equal(moved, reach[source])


@pytest.mark.slow
def test_proximal_adam_finds_the_graph_from_a_dense_start():
    table = driven(2000)
    inputs, targets = gnl.Windows(table, 8, batch_size=1984)[0]
    model = gnl.models.GNL(num_graphs=1, seed=0)
    optimizer = gnl.optimizers.ProximalAdam(
        0.01, beta=0.1, penalize="bank", patience=50
    )
    model.compile(optimizer, gnl.losses.MaskedMAE(), jit_compile=True)
    model.fit(inputs, targets, batch_size=64, epochs=10, verbose=0)
    graph = keras.ops.convert_to_numpy(model.graph(inputs["values"][:1]))[0]
    assert np.argwhere(graph).tolist() == [[0, 1]]


def test_the_planted_graph_is_found_on_unseen_steps(fitted, simulation):
    graph = fitted.graph(simulation.table, start=1199)
    times = simulation.table.index[1199:-1]
    assert gnl.graphs.average_precision(graph, simulation, times) > 0.95
    assert len(graph) < 0.5 * len(times) * 6 * 5


def test_the_papers_figure_one_is_recovered():
    simulation = gnl.simulate.figure_one(3000)
    graph = fit_start(simulation.table).graph(simulation.table)
    times = simulation.table.index[30:-1]
    assert gnl.graphs.average_precision(graph, simulation, times) > 0.95


@pytest.mark.slow
def test_training_learns_what_the_initial_estimate_cannot():
    """A past covariate acts through its size, with a sign that is static."""
    signs = pd.Series([1.0, -1.0, 1.0], list("abc"), name="sign")
    past = noise(800, ["wind"], seed=1)
    table = 0.2 * noise(800) + np.outer(
        past["wind"].abs().shift(fill_value=0), signs
    )
    errors = [
        mae(
            how(table[:640], past=past, static=signs.to_frame()),
            table,
            639,
            past=past,
        )["model"][1]
        for how in (fit_start, fit)
    ]
    assert errors[1] < 0.22 < 0.4 < errors[0]


def test_a_season_that_changes_its_shape_is_followed():
    shapes = noise(80, range(12)).cumsum().to_numpy()
    table = 0.3 * noise(960, "a") + shapes.reshape(-1, 1)
    errors = mae(fit_start(table[:800], 6), table, 799)
    assert (errors["model"] < 1.1 * errors["seasonal"]).all()


def test_a_noisy_trend_with_a_season_is_continued():
    months = np.arange(144)[:, None]
    table = 3 * noise(144, "ab") + 2 * months + 20 * np.sin(months * np.pi / 6)
    errors = mae(fit_start(table[:120], 12), table, 119)
    assert errors["model"].mean() < 0.25 * errors["seasonal"].mean()


@pytest.mark.slow
def test_a_higher_beta_gives_fewer_edges():
    table = driven(400)
    counts = [
        len(selected(fit_start(table, settings={"beta": beta}), table))
        for beta in (0, None, 10)
    ]
    assert counts[0] > counts[1] == 1 and counts[2] == 0


def test_no_penalty_goes_with_a_hint():
    table, hint = driven(400), pd.DataFrame({"source": ["a"], "target": ["b"]})
    forecaster = fit_start(table, settings={"beta": 0}, adjacency=hint)
    assert ("a", "b") in selected(forecaster, table)


def test_rare_spikes_are_not_amplified():
    table = 0.1 * noise(3000, "ab")
    table.loc[100::400, "a"] += 30
    table["b"] += table["a"].shift(fill_value=0)
    forecast = fit_start(table).predict(table.loc[:2900])["forecast"]
    assert forecast[1] == pytest.approx(30, rel=0.1)


def test_a_hint_lets_a_faint_edge_in_but_is_no_edge_itself():
    table = noise(1000, "abcdefghij")
    table["b"] += 0.14 * table["a"].shift(fill_value=0)
    hint = pd.DataFrame({"source": ["a", "c"], "target": ["b", "d"]})
    without = selected(fit_start(table), table)
    hinted = selected(fit_start(table, adjacency=hint), table)
    assert len(without) <= 1 and hinted - without == {("a", "b")}


@pytest.mark.parametrize("num_graphs", [1, 3])
def test_the_bank_has_the_size_that_is_asked_for(num_graphs):
    forecaster = fit_start(driven(100), settings={"num_graphs": num_graphs})
    assert forecaster.model.rnn.cell.attention.bank.shape[2] == num_graphs
    assert selected(forecaster, driven(100)) == {("a", "b")}


def test_preparing_a_built_model_again_keeps_its_kinds_of_effect():
    table = noise(800)
    table["b"] += 2 * table["a"].shift(fill_value=0).abs()
    table["c"] += (table["a"] * table["b"]).shift(fill_value=0) + table["b"]
    windows, model = gnl.Windows(table, 8), gnl.models.GNL(seed=0)
    model.prepare(windows)
    first = model.get_weights()
    assert model.architecture.even and model.architecture.num_products
    model.prepare(windows)
    bank = model.rnn.cell.attention.bank.numpy()
    assert any(w.shape == bank.shape and np.allclose(w, bank) for w in first)
