"""Only a first call pays for tracing the model."""

import pytest

from tests.tables import driven, fit_start


def test_no_later_call_retraces_whatever_the_length(monkeypatch):
    table = driven(400)
    forecaster = fit_start(table[:150], horizon=2)
    forecaster.predict(table)
    forecaster.graph(table[:30])

    def refuse(*args, **kwargs):
        raise RuntimeError("The model was traced again.")

    # Every trace of the model, and every eager call, begins here.
    monkeypatch.setattr(type(forecaster.model), "standardize", refuse)
    for other in (table, table[:37], [table[:50], table[50:90]]):
        assert forecaster.predict(other)["forecast"].notna().all()
    assert len(forecaster.backtest(table, 100)) > 1000
    assert len(forecaster.graph(table, 300)) == 100
    with pytest.raises(RuntimeError, match="traced again"):
        forecaster.graph(table, kind="same_step")
