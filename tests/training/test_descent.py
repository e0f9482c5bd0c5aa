import dataclasses
import math

import keras
import pytest
from tqdm import tqdm

import keras_gnl as gnl
from keras_gnl.training import progress
from keras_gnl.training.descent import descend
from tests.tables import driven
from tests.tiny_model import Tiny


def rates(monkeypatch, num_steps, deadline):
    """Returns the rate of each step, on a clock that ticks once a step."""
    found = []
    monkeypatch.setattr(progress.time, "monotonic", lambda: len(found))
    schedule = progress.Schedule(num_steps, deadline)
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


def test_a_resumed_schedule_fits_the_rest_of_the_curve_in(monkeypatch):
    schedule = progress.Schedule(9000, deadline=101)
    schedule.step, schedule.done = 60, 0.6
    monkeypatch.setattr(progress.time, "monotonic", lambda: schedule.step - 59)
    for _ in range(51):
        schedule.advance()
    assert schedule.done == pytest.approx(0.8)


def test_weights_that_a_callback_sets_stay():
    windows, model = gnl.Windows(driven(100), 2), Tiny()
    model.prepare(windows)
    recipe = dataclasses.replace(model.recipe(windows), average=True)
    begun, trained = [], []

    class Setter(keras.callbacks.Callback):
        def on_epoch_begin(self, epoch, logs):
            begun.append(model.kernel.numpy().ravel())

        def on_train_batch_end(self, batch, logs):
            trained.append(model.kernel.numpy().ravel())

        def on_epoch_end(self, epoch, logs):
            kernel = model.kernel.numpy()
            kernel.flat[0] = 7
            model.kernel.assign(kernel)

    schedule, bar = progress.Schedule(60, math.inf), tqdm(disable=True)
    descend(model, recipe, windows, schedule, 2, lambda: 1.0, [Setter()], bar)
    assert list(begun[1]) == [7, *trained[29][1:]]
