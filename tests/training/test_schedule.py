import math
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_gnl.training.schedule import NUM_SAMPLES, TrainState, schedule


def rates(monkeypatch, state, deadline):
    """Returns the rate of each step, on a clock that ticks once a step."""
    found = []
    monkeypatch.setattr(time, "monotonic", lambda: len(found))
    shares_done = schedule(state, deadline)
    while state.done < 1:
        found.append(state.rate())
        state.step += 1
        state.done = next(shares_done)
    return found


@pytest.mark.parametrize(
    ("num_steps", "deadline"), [(200, math.inf), (200, 900), (9000, 200)]
)
def test_the_whole_curve_fits_the_tighter_budget(
    monkeypatch, num_steps, deadline
):
    curve = rates(monkeypatch, TrainState(num_steps, 1, []), deadline)
    assert len(curve) == 200
    assert curve[0] < 0.2 and max(curve) > 0.99 and curve[-1] < 0.001
    assert curve[100] == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize(("done", "rate"), [(0.1, 1), (0.5, 1), (0.75, 0.5)])
def test_a_held_rate_decays_over_the_rest_but_a_sequel_at_once(done, rate):
    assert TrainState(99, 1, [], done=done).rate(0.5) == pytest.approx(rate)
    sequel = TrainState(99, 1, [], is_sequel=True, done=done)
    assert sequel.rate(0.5) == sequel.rate() < 0.2


def test_a_deadline_that_has_passed_allows_one_step(monkeypatch):
    assert len(rates(monkeypatch, TrainState(100, 1, []), -5)) <= 2


def test_a_resumed_schedule_fits_the_rest_of_the_curve_in(monkeypatch):
    state = TrainState(9000, 1, [], step=60, done=0.6)
    curve = rates(monkeypatch, state, deadline=101)
    assert len(curve) == 101
    assert curve[51] == pytest.approx(TrainState(9000, 1, [], done=0.8).rate())


@given(st.integers(0, 1000))
def test_the_mean_follows_late_weights_with_less_noise(seed):
    random, state = np.random.default_rng(seed), TrainState(200, 1, [])
    for step in range(200):
        weights = [(5.0 if step > 50 else -5.0) + random.normal(size=400)]
        state.add_to_mean(weights)
    (averaged,) = state.averaged(weights)
    assert abs(averaged.mean() - 5) < 0.1 and averaged.std() < 0.3


def test_an_edge_that_is_now_zero_stays_zero():
    state = TrainState(51, 1, [])
    for _ in range(50):
        state.add_to_mean([np.array([1.0, 1.0])])
    state.add_to_mean(last := [np.array([0.0, 2.0])])
    (averaged,) = state.averaged(last)
    assert averaged[0] == 0 and 1 < averaged[1] < 1.5


def test_a_long_training_is_sampled_no_more_often():
    state = TrainState(100_000, 1, [])
    for done in np.linspace(0, 1, state.num_steps):
        state.done = done
        if state.done >= state.next_sample:
            state.add_to_mean([])
    assert NUM_SAMPLES - 1 <= state.num_samples <= NUM_SAMPLES + 1
