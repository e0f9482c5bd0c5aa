import math

import pytest

from keras_gnl.forecasting import descent


def rates(monkeypatch, num_steps, deadline):
    """Returns the rate of each step, on a clock that ticks once a step."""
    found = []
    monkeypatch.setattr(descent.time, "monotonic", lambda: len(found))
    schedule = descent.Schedule(num_steps, deadline)
    while schedule.done < 1:
        found.append(schedule.rate())
        schedule.advance()
    return found


@pytest.mark.parametrize(
    ("num_steps", "deadline"), [(200, math.inf), (200, 900), (9000, 200)]
)
def test_the_whole_curve_fits_the_tighter_budget(
    monkeypatch, num_steps, deadline
):
    curve = rates(monkeypatch, num_steps, deadline)
    assert len(curve) == 200
    assert curve[0] < 0.2 and max(curve) > 0.99 and curve[-1] < 0.001
    assert curve[100] == pytest.approx(0.5, abs=0.02)


def test_a_deadline_that_has_passed_allows_one_step(monkeypatch):
    assert len(rates(monkeypatch, 100, -5)) <= 2
