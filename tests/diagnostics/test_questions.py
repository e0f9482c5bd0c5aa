"""`explain`, `what_if`, `responses` and `spillover` against known systems."""

import numpy as np
import pandas as pd
import pytest

import keras_gnl as gnl
from keras_gnl.diagnostics import explanations, responses
from tests.tables import hours

QUICK = {"max_minutes": 0, "verbose": 0}
KEYS = ["origin", "step", "node"]
NAMES, UNITS = list("abcd"), np.array([1, 100, 0.01, 1])
WEIGHTS = np.array(
    [[0.5, 0.7, 0, 0], [0, 0.3, -0.6, 0], [0, 0, 0.2, 0], [0, 0, 0, 0.4]]
)
ROWS, STEPS = 3000, 4
TIMES = hours(ROWS + STEPS)
PRICE = pd.DataFrame(
    {"price": np.random.default_rng(1).normal(5, 1, len(TIMES))}, TIMES
)
SEASON = 3 * np.sin(np.arange(len(TIMES)) * np.pi / 12)


def steady():
    """a drives b, which drives c. d has a season, and follows a price."""
    values = np.random.default_rng(0).standard_normal((ROWS, 4))
    for t in range(1, ROWS):
        values[t] += values[t - 1] @ WEIGHTS
    values[:, 3] += (SEASON + 2 * PRICE["price"])[:ROWS]
    return pd.DataFrame((values + 3) * UNITS, TIMES[:ROWS], NAMES)


TABLE = steady()


def powers(first):
    return np.array(
        [np.linalg.matrix_power(WEIGHTS, first + n) for n in range(4)]
    )


def square(frame, column):
    """Returns `(steps, source, target)`, or that without steps."""
    index = [name for name in ("step", "source", "target") if name in frame]
    return frame.sort_values(index)[column].to_numpy().reshape(-1, 4, 4)


@pytest.fixture(scope="module")
def model():
    return gnl.Forecaster(STEPS, 12).fit(TABLE, future=PRICE, **QUICK)


def assert_adds_up(parts, forecasts):
    total = parts.groupby(KEYS)["contribution"].sum()
    expected = forecasts.set_index(KEYS)["forecast"]
    assert total.index.equals(expected.sort_index().index)
    assert np.allclose(total, expected[total.index], rtol=1e-6)


def test_parts_are_those_of_the_system(model):
    start = TIMES[-300]
    parts = model.explain(TABLE, start, future=PRICE)
    assert list(parts)[3:] == ["node", "part", "source", "contribution"]
    assert_adds_up(parts, model.backtest(TABLE, start, future=PRICE))
    first = parts[parts["step"] == 1].fillna({"source": ""})
    first = first.set_index(["node", "part", "source", "time"]).sort_index()
    before = (TABLE - TABLE.mean()).shift()
    for key, truth in {
        ("b", "edge", "a"): 70 * before["a"],
        ("c", "edge", "b"): -0.6e-4 * before["b"],
        ("a", "own", "a"): 0.5 * before["a"],
        ("d", "covariate", "price"): 2 * (PRICE["price"] - 5),
        ("d", "season", ""): pd.Series(SEASON, TIMES),
        ("d", "level", ""): pd.Series(13, TIMES),
    }.items():
        found = first.loc[key, "contribution"]
        truth = truth[found.index]
        assert (found - truth).abs().mean() < 0.2 * truth.abs().mean(), key
    edges = parts[parts["part"] == "edge"]
    assert set(edges["source"] + edges["node"]) == {"ab", "bc"}


@pytest.mark.slow
def test_parts_of_a_trained_network_add_up(fitted, simulation):
    table = simulation.table.copy()
    table.iloc[-3:, 1], table.iloc[-1, 2] = np.nan, 1e4
    assert_adds_up(fitted.explain(table), fitted.predict(table))
    runs = fitted.explain([table[:100], table[:200]])
    assert runs.groupby("run")["origin"].max().tolist() == [99, 199]


def test_other_series_act_only_through_edges_and_context():
    table = gnl.simulate.network(5, 300, "steady").table
    table["walk"] = (
        500 + table["v5"].sample(frac=1, random_state=0).cumsum().array
    )
    forecaster = gnl.Forecaster(2, 12, context_rank=2).fit(table, **QUICK)
    random = np.random.default_rng(0)
    for weight in forecaster.model.networks[0].trainable_weights:
        weight.assign(random.normal(0, 0.2, weight.shape))
    other = table.copy()
    other.iloc[-3:, 1:5] += 1.5
    before, after = (
        forecaster.explain(each).groupby(["node", "part"])["contribution"].sum()
        for each in (table, other)
    )
    moved = (after - before)["v1"].abs() > 1e-4
    assert set(moved.index[moved]) == {"edge", "context"}
    level = before["walk", "level"] / 2
    assert level == pytest.approx(table["walk"].iloc[-1], abs=1.5)


def test_too_long_an_explanation_is_refused(model, monkeypatch):
    monkeypatch.setattr(explanations, "MAX_FORECAST_ROWS", 1000)
    with pytest.raises(ValueError, match="later `start`"):
        model.explain(TABLE, TIMES[100], future=PRICE)


def test_responses_are_the_true_ones(model):
    found = model.responses(TABLE, future=PRICE)
    assert list(found)[:4] == ["source", "target", "step", "response"]
    response, lower, upper = (
        square(found, name) * UNITS[:, None] / UNITS
        for name in ("response", "lower", "upper")
    )
    assert np.abs(response - powers(1)).max() < 0.06
    covered = (lower <= powers(1)) & (powers(1) <= upper)
    assert covered[powers(1) != 0].mean() > 0.7
    # Least squares knows the weight of a shock of size 1 to 1 / sqrt(rows).
    width = (upper - lower)[0, 0, 0] / (2 * 1.645)
    assert width * ROWS**0.5 == pytest.approx(1, abs=0.15)


def test_variance_shares_are_the_true_ones(model):
    (found,) = square(model.spillover(TABLE, future=PRICE), "share")
    parts = np.square(powers(0)).sum(axis=0)
    assert np.abs(found - parts / parts.sum(axis=0)).max() < 0.03
    assert np.allclose(found.sum(axis=0), 1)


def test_shocks_that_come_together_are_shared():
    other = np.random.default_rng(5).standard_normal((1000, 2))
    table = pd.DataFrame(other @ [[1, 0.6], [0, 0.8]], columns=["a", "b"])
    shares = gnl.Forecaster(1, 8).fit(table, **QUICK).spillover(table)
    expected = np.array([1, 0.36, 0.36, 1]) / 1.36
    assert np.allclose(shares["share"], expected, atol=0.04)


def test_a_large_network_lists_only_what_matters(model, monkeypatch):
    calls = (model.responses, model.spillover)
    whole = [call(TABLE, future=PRICE) for call in calls]
    monkeypatch.setattr(responses, "ALL_PAIRS_NODES", 3)
    for call, dense, column in zip(
        calls, whole, ["response", "share"], strict=True
    ):
        sparse = call(TABLE, future=PRICE)
        assert 4 < len(sparse) < len(dense) / 2
        both = sparse.merge(dense, on=list(sparse.columns.drop(
            ["response", "lower", "upper", "share"], errors="ignore"
        )))  # fmt: skip
        ratio = both[f"{column}_x"] / both[f"{column}_y"]
        assert (ratio - 1).abs().median() < 0.01


def test_a_scenario_spreads_by_the_true_weights(model):
    plain = model.predict(TABLE, future=PRICE)
    ahead = plain.pivot(index="time", columns="node", values="forecast")
    scenario = ahead[["a"]] + 3
    scenario.iloc[1:] = np.nan
    found = model.what_if(TABLE, scenario, future=PRICE)
    assert list(found) == [*plain, "effect"]
    effects = found["effect"].to_numpy().reshape(STEPS, 4) / UNITS
    assert np.allclose(effects, 3 * powers(0)[:, 0], rtol=0.1, atol=0.1)
    assert np.allclose(found["forecast"] - found["effect"], plain["forecast"])
    assert found["lower"][0] == found["upper"][0] == scenario["a"].iloc[0]
    numbered = scenario[:1].reset_index(drop=True)
    assert model.what_if(TABLE, numbered, future=PRICE).equals(found)

    # A series that is held passes nothing on.
    held = model.what_if(TABLE, scenario.join(ahead["b"]), future=PRICE)
    assert not held.loc[held["node"] != "a", "effect"].any()


@pytest.mark.parametrize(
    ("scenario", "cause"),
    [
        (pd.DataFrame({"z": [1.0]}, TIMES[-1:]), "unknown columns 'z'"),
        (pd.DataFrame({"a": [1.0]}, TIMES[:1]), "has a row for .* run from"),
        (pd.DataFrame({"a": np.ones(5)}), "has a row for 4"),
        (pd.DataFrame({"a": [np.inf]}), "must be finite"),
        (pd.DataFrame({"a": ["high"]}), "not a number"),
        ({"a": 1}, "must be a table"),
    ],
)
def test_bad_scenarios_are_refused(model, scenario, cause):
    with pytest.raises(ValueError, match=cause):
        model.what_if(TABLE, scenario, future=PRICE)


def test_answers_follow_the_regime(fitted, simulation):
    table, nodes = simulation.table, list(simulation.table)
    regime = simulation.mixture[:, :, 0].argmax(axis=1)
    for at in np.flatnonzero(np.diff(regime))[1:4] - 5:
        truth = simulation.weights(slice(at, at + 1))[0] + 0.2 * np.eye(6)
        found = fitted.responses(table, at, steps=1)["response"]
        assert np.abs(found - truth.ravel()).max() < 0.25
        shares = fitted.spillover(table, at, steps=2)["share"]
        parts = np.eye(6) + truth**2
        assert np.abs(shares - (parts / parts.sum(0)).ravel()).max() < 0.15
        source = np.abs(truth).sum(axis=1).argmax()
        scenario = pd.DataFrame({nodes[source]: [3.0]}, [at + 1])
        effects = fitted.what_if(table[: at + 1], scenario)["effect"].array
        assert (
            np.abs(effects[6:12] / effects[source] - truth[source]).max() < 0.25
        )


def test_a_model_without_a_bank_says_that_it_cannot_answer():
    linear = gnl.Forecaster(model="linear").fit(TABLE[:200], **QUICK)
    for name in ("explain", "responses", "spillover", "what_if"):
        with pytest.raises(ValueError, match=f"Linear can't answer `{name}`"):
            getattr(linear, name)(TABLE, None)
