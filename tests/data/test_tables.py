import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import keras_gnl as gnl
from keras_gnl.data.covariates import adjacency_matrix, static_features
from keras_gnl.data.schema import Schema
from keras_gnl.data.tables import as_runs
from tests.tables import hours, long_form, noise

TABLE = noise(6, ["v1", "v2", "v10"], index=hours(6))


@pytest.mark.parametrize(
    "form",
    [
        long_form(TABLE),
        TABLE[::-1],
        TABLE.rename_axis("when").reset_index(),
        TABLE.set_axis(TABLE.index.astype(str)),
        TABLE.to_period(),
        TABLE.astype("Float64"),
        TABLE.astype(object),
    ],
)
def test_other_forms_give_the_same_table(form):
    table = as_runs(form)[None]
    assert list(table) == list(TABLE) and list(table.index) == list(TABLE.index)
    np.testing.assert_array_equal(table, TABLE)


def test_columns_with_two_levels_of_names_are_nodes():
    table = TABLE.set_axis(
        pd.MultiIndex.from_product([["close"], range(3)]), axis=1
    )
    panel = Schema.infer(table).encode(table.iloc[:, ::-1], 1)
    np.testing.assert_allclose(panel.values[:6], table, rtol=1e-6)


def test_a_run_column_splits_a_long_table():
    both = pd.concat(
        [long_form(TABLE).assign(run="x"), long_form(TABLE[:4]).assign(run="y")]
    )
    assert {name: len(run) for name, run in as_runs(both).items()} == {
        "x": 6,
        "y": 4,
    }


def test_a_declared_missing_value_is_nan_and_the_table_is_untouched():
    table = pd.DataFrame({"a": [1, -999.9, 0]}, dtype="float32")
    assert as_runs(table, -999.9)[None]["a"].isna().tolist() == [
        False,
        True,
        False,
    ]
    assert table["a"].notna().all()


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("speeds.csv", "`read_table`"),
        ([], "no rows"),
        (TABLE[:0], "empty"),
        (np.zeros((2, 3, 4)), "list"),
        (TABLE.assign(v2=["n/a", *"12345"]), "01 00:00:00, column 'v2': 'n/a'"),
        (TABLE.set_axis(["a", "b", "a"], axis=1), "'a' appear more than once"),
        (TABLE.set_axis(["01/02/2024"] * 6), "ambiguous.*`as_table`"),
        (TABLE.set_axis([*TABLE.index[:5], pd.NaT]), "Row 5 has no time"),
        (pd.concat([long_form(TABLE)] * 2), "appears twice for node"),
        (long_form(TABLE).assign(rain=1), "'rain'"),
        (long_form(TABLE).assign(node=None), "has no node"),
    ],
)
def test_bad_tables_are_refused_with_the_cause(table, cause):
    with pytest.raises(ValueError, match=cause):
        as_runs(table)


@given(
    st.lists(st.integers(24, 40), min_size=1, max_size=10),
    st.integers(1, 5),
    st.integers(1, 3),
)
def test_windows_are_consecutive_rows_and_the_split_is_clean(
    lengths, window, horizon
):
    runs = [100.0 * run + np.arange(rows) for run, rows in enumerate(lengths)]
    training, validation = gnl.Windows(
        runs, window, horizon, 999, shuffle=True
    ).split()
    inputs, targets = training[0]
    rows = np.hstack([inputs["values"], targets])[..., 0, 0]
    assert (np.diff(rows) == 1).all()
    held = validation[0][1]
    assert not set(held[np.isfinite(held)]) & set(rows.ravel())
    expected = [run[len(run) - len(run) // 8 :] for run in runs]
    if len(runs) >= 8:
        expected = [runs[-1][window:]]
    np.testing.assert_array_equal(held[:, 0, 0, 0], np.concatenate(expected))


def test_covariates_line_up_by_time_and_name():
    future = pd.DataFrame(
        {
            "sale": range(8),
            **{
                ("price", n): np.arange(8) + p
                for n, p in [("v2", 20), ("v10", 30), ("v1", 10)]
            },
        },
        hours(8),
    )
    past = pd.DataFrame({"rain": [5.0, 7.0]}, hours(3)[1:])
    inputs, _ = gnl.Windows(TABLE, 2, past=past, future=future[::-1])[0]
    assert inputs["future"][0, 2].tolist() == [[12, 2], [22, 2], [32, 2]]
    np.testing.assert_array_equal(inputs["values"][0, :, 0, 1], [np.nan, 5])
    with pytest.raises(
        ValueError, match=r"lacks the columns \('price', 'v1'\)"
    ):
        gnl.Windows(TABLE, 2, future=future.iloc[:, :-1])
    with pytest.raises(ValueError, match="no row at any time"):
        gnl.Windows(TABLE, 2, past=past.shift(100, "h"))


def test_adjacency_is_matched_by_name_and_keeps_its_direction():
    links = pd.DataFrame(
        {"source": [7, 8], "target": [9, 8], "weight": [0.5, 1]}
    )
    matrix = pd.DataFrame(
        [[0, 0], [0.5, 1]], index=["9", "7"], columns=["9", "7"]
    )
    for form in (links, matrix):
        assert adjacency_matrix(form, ["9", "8", "7"]).tolist() == [
            [0, 0, 0],
            [0, 0, 0],
            [0.5, 0, 0],
        ]
    with pytest.raises(ValueError, match="names '9'"):
        adjacency_matrix(links, ["7", "8"])
    with pytest.raises(ValueError, match="by name"):
        adjacency_matrix(np.eye(2), ["7", "8"])


def test_static_features_are_matched_by_name():
    static = pd.DataFrame(
        {"lanes": [4, 2, 9], "kind": list("xyx")}, list("baz")
    )
    assert static_features(static, list("ab")).tolist() == [
        [-1, -1, 1],
        [1, 1, -1],
    ]
    with pytest.raises(ValueError, match="lacks the nodes 'c'"):
        static_features(static, list("abc"))
