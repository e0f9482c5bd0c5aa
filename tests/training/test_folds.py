import pandas as pd
import pytest

import keras_gnl as gnl
from keras_gnl.training.folds import rolling_folds
from tests.tables import driven, hours, noise

SETTINGS = gnl.Forecaster(3).settings


@pytest.mark.slow
def test_a_fold_is_the_backtest_of_a_model_of_the_rows_before_it():
    table = driven(300, index=hours(300))
    forecaster = gnl.Forecaster(3, model="linear")
    found = forecaster.cross_validate(table, 2, verbose=0)
    with pytest.raises(ValueError, match="not fitted"):
        forecaster.predict(table)
    forecaster.fit(table[:150], verbose=0)
    expected = forecaster.backtest(table, table.index[149])
    keys = ["origin", "time", "step", "node", "actual"]
    pd.testing.assert_frame_equal(found[keys], expected[keys])
    first = found.query("fold == 1")
    assert first.origin.max() == table.index[223]
    pd.testing.assert_frame_equal(first, expected[: len(first)].assign(fold=1))


def test_runs_are_held_back_whole_with_their_covariates():
    runs, past = ([noise(9, c, n) for n in range(6)] for c in ("ab", "x"))
    folds = list(rolling_folds(runs, 3, SETTINGS, {"past": past}))
    assert [len(fold.fitting["table"]) for fold in folds] == [3, 4, 5]
    assert [list(fold.scoring["table"]) for fold in folds] == [[3], [4], [5]]
    assert folds[1].scoring["past"][0].equals(past[4])
    with pytest.raises(ValueError, match="at least 7 runs"):
        next(rolling_folds(runs, 6, SETTINGS, {}))
