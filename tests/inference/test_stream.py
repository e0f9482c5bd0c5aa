import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import keras_gnl as gnl
from tests.exporting import cases
from tests.exporting.cases import HORIZON
from tests.tables import driven, fit_start, long_form


@pytest.fixture(params=["rich", "plain"])
def case(request):
    return getattr(cases, request.param)()


def test_one_window_of_rows_gives_the_forecast_of_predict(case):
    rows = case.table[100:][: case.forecaster.window]
    stream = case.forecaster.stream()
    for _, row in rows.iterrows():
        found = stream.update(row[::-1], **case.covariates)
    case.assert_close(found, case.forecaster.predict(rows, **case.covariates))


def test_24_steps_equal_the_rnn_and_two_streams_do_not_mix(case):
    streams = {first: case.forecaster.stream() for first in (50, 200)}
    for step in range(24):
        found = [
            stream.update(case.table[first + step :][:1], **case.covariates)
            for first, stream in streams.items()
        ]
    schema = case.forecaster.predictor.schema
    panel = schema.encode(case.table, HORIZON, **case.covariates)
    inputs, _ = gnl.Windows(panel, 24, HORIZON).cut(np.array([73, 223]))
    wanted = np.asarray(case.forecaster.model(inputs))[..., 0]
    errors = np.reshape([f["forecast"] for f in found], wanted.shape) - wanted
    assert np.abs(errors / case.spread.to_numpy()).max() < 1e-4


@settings(max_examples=8)
@given(st.sets(st.integers(2, 18)), st.sets(st.integers(2, 18), max_size=4))
def test_neither_pieces_nor_skipped_rows_change_the_answer(cuts, skipped):
    case = cases.plain()
    table = case.table[30:50].copy()
    table.iloc[list(skipped)] = np.nan
    stream, rows = case.forecaster.stream(), np.arange(len(table))
    for piece in np.split(rows, sorted(cuts)):
        if kept := sorted(set(piece) - skipped):
            found = stream.update(table.iloc[kept])
    case.assert_close(found, case.forecaster.stream().update(table))


def test_a_season_read_off_renumbered_rows_runs_on():
    case = cases.plain()
    true = case.table[3:50]
    renumbered, stream = true.reset_index(drop=True), case.forecaster.stream()
    stream.update(renumbered[:-1])
    np.testing.assert_allclose(
        stream.update(renumbered[-1:])["forecast"],
        case.forecaster.stream().update(true)["forecast"],
        atol=1e-5,
    )


def test_bad_rows_are_refused_and_leave_the_stream_as_it_was():
    case = cases.rich()
    table, past, future = case.table[:9], *case.covariates.values()
    stream = case.forecaster.stream()
    stream.update(long_form(table[:8]), **case.covariates)
    for rows, known, words in [
        (table[7:], future, "must come later"),
        (table[8:].assign(b=np.inf), future, "'b' holds inf"),
        (table[8:].rename(columns={"c": "z"}), future, "unknown columns 'z'"),
        (table[8:], future[:10], "`future` has no row"),
        ([table[8:], table[8:]], future, "follows one run"),
        (pd.Series(1.0, table.columns), future, "needs its time"),
    ]:
        with pytest.raises(ValueError, match=words):
            stream.update(rows, past=past, future=known)
    case.assert_close(
        stream.update(table[8:], **case.covariates),
        case.forecaster.stream().update(table, **case.covariates),
    )


def test_a_model_that_is_not_recurrent_says_so():
    forecaster = fit_start(driven(60), settings={"model": "linear"})
    with pytest.raises(ValueError, match="not recurrent"):
        forecaster.stream()
