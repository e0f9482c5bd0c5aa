import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from keras_gnl.training.averaging import NUM_SAMPLES, RunningMean


@given(st.integers(0, 1000))
def test_the_mean_follows_late_weights_with_less_noise(seed):
    random, mean = np.random.default_rng(seed), RunningMean()
    for step in range(200):
        weights = [(5.0 if step > 50 else -5.0) + random.normal(size=400)]
        mean.add(weights)
    (averaged,) = mean.weights(weights)
    assert abs(averaged.mean() - 5) < 0.1 and averaged.std() < 0.3


def test_an_edge_that_is_now_zero_stays_zero():
    mean = RunningMean()
    for _ in range(50):
        mean.add([np.array([1.0, 1.0])])
    mean.add(last := [np.array([0.0, 2.0])])
    (averaged,) = mean.weights(last)
    assert averaged[0] == 0 and 1 < averaged[1] < 1.5


def test_a_long_training_is_sampled_no_more_often():
    mean = RunningMean()
    due = sum(map(mean.is_due, np.linspace(0, 1, 100_000)))
    assert NUM_SAMPLES - 1 <= due <= NUM_SAMPLES + 1
