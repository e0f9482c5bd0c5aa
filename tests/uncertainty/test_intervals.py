import numpy as np
import pandas as pd
import pytest

from tests.tables import fit, noise

LINEAR = {"model": "linear", "window": 12}


def widths(rows):
    return rows["forecast"] - rows["lower"], rows["upper"] - rows["forecast"]


def test_they_learn_the_season_and_each_nodes_skew_and_still_follow_drift():
    loud = np.arange(4000) % 24 < 6
    table = noise(4000, "abcd").mul(1 + 3 * loud, axis=0)
    table[["a", "b"]] = np.exp(noise(4000, "ab", 1)) * [1, -1]
    table = table.add(5 * np.sin(np.arange(4000) * np.pi / 12), axis=0)
    forecaster = fit(table[:3000], settings=LINEAR)
    rows = forecaster.backtest(table, 3000)
    below, above = widths(rows)
    skew = np.log(above / below).groupby(rows["node"]).mean()
    assert skew["a"] > 0.1 and skew["b"] < -0.1
    inside = rows["actual"].between(rows["lower"], rows["upper"])
    seasonal = rows["node"] > "b"
    by_season = inside[seasonal].groupby(loud[rows["time"][seasonal]]).mean()
    np.testing.assert_allclose(by_season, 0.9, atol=0.07)
    wilder = sum(widths(forecaster.backtest(4 * table, 3000)))
    assert wilder.median() > 2.5 * (below + above).median()


def test_a_series_that_was_never_negative_gets_nothing_negative():
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "rare": random.poisson(0.1, 900),
            "sales": random.poisson(2, 900) * (np.arange(900) % 50 < 25),
            "rain": random.normal(size=900).clip(0),
            "signed": random.normal(1, 1, 900),
        }
    )
    forecaster = fit(table[:600], 2, settings=LINEAR)
    rows = forecaster.backtest(table, 600)
    assert all((width >= 0).all() for width in widths(rows))
    lowest = rows.groupby("node")["lower"].min()
    assert lowest.pop("signed") < 0 and (lowest == 0).all()
    counts = rows.query("node in ['rare', 'sales']")
    assert not counts["lower"].between(0, 0.5, "neither").any()
    inside = rows["actual"].between(rows["lower"], rows["upper"])
    assert inside.mean() == pytest.approx(0.9, abs=0.04)
    # A negative value in the window shows that the floor was wrong.
    assert (forecaster.predict(table - 3)["lower"] < 0).all()


def test_empty_series_take_no_coverage_from_the_others():
    table = noise(2000).reindex(columns=[*"abc", *range(30)], fill_value=0)
    rows = fit(table[:1500], settings=LINEAR).backtest(table, 1500)
    inside = rows["actual"].between(rows["lower"], rows["upper"])
    assert inside[rows["node"].isin([*"abc"])].mean() > 0.87


def test_a_series_that_was_idle_in_validation_keeps_a_width():
    table = pd.DataFrame(np.random.default_rng(0).poisson(3, (1800, 4)))
    table.loc[1250:1499, 0] = 0
    rows = fit(table[:1500], settings=LINEAR).backtest(table, 1530)
    inside = rows["actual"].between(rows["lower"], rows["upper"])
    assert inside[rows["node"] == 0].mean() > 0.85


def test_a_few_calm_rows_at_the_end_do_not_make_them_narrow():
    table = noise(400, "abcdefghij")
    table[58:64] /= 4
    rows = fit(table[:64], settings=LINEAR).backtest(table, 100)
    assert rows["actual"].between(rows["lower"], rows["upper"]).mean() > 0.82
