import keras
import numpy as np
import pytest

from keras_gnl.callbacks import SparseIterate, with_sparse_iterate
from keras_gnl.optimizers import AcceleratedProximalGradient

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(32, 40)).astype("float32")
Y = X[:, :1] - X[:, 1:2]
FIT = {"batch_size": 8, "shuffle": False, "verbose": 0}


def new_model():
    start = keras.initializers.RandomNormal(seed=0)
    dense = keras.layers.Dense(1, use_bias=False, kernel_initializer=start)
    model = keras.Sequential([keras.Input((40,)), dense])
    model.compile(AcceleratedProximalGradient(0.02, beta=0.3), "mse")
    return model


def kernel(model):
    return model.get_weights()[0]


@pytest.fixture(scope="module")
def steps():
    """The iterate and the extrapolated point after each of 12 steps."""
    model, found = new_model(), []
    for rows in np.tile(np.arange(32).reshape(4, 8), (3, 1)):
        model.train_on_batch(X[rows], Y[rows])
        found.append((model.optimizer._iterates[0].numpy(), kernel(model)))
    assert all((a == 0).sum() > (b == 0).sum() for a, b in found[3::4])
    return found


@pytest.mark.parametrize("validation", [None, (X, Y)], ids=["alone", "checked"])
def test_all_see_the_iterate_and_a_checkpoint_resumes_exactly(
    steps, validation, tmp_path
):
    saver = keras.callbacks.ModelCheckpoint(tmp_path / "{epoch}.keras")
    model = new_model()
    history = model.fit(
        X,
        Y,
        epochs=3,
        validation_data=validation,
        callbacks=[saver, SparseIterate()],
        **FIT,
    ).history
    iterates = [iterate for iterate, _ in steps[3::4]]
    np.testing.assert_array_equal(kernel(model), iterates[-1])
    assert history["zero_share"] == [np.mean(w == 0) for w in iterates]
    if validation:
        losses = [np.mean((X @ w - Y) ** 2) for w in iterates]
        np.testing.assert_allclose(history["val_loss"], losses, rtol=1e-5)

    loaded = keras.saving.load_model(tmp_path / "1.keras")
    np.testing.assert_array_equal(kernel(loaded), iterates[0])
    loaded.fit(X, Y, epochs=2, callbacks=[SparseIterate()], **FIT)
    np.testing.assert_array_equal(kernel(loaded), iterates[-1])


def test_early_stopping_restores_an_iterate(steps):
    stopper = keras.callbacks.EarlyStopping(
        "loss", mode="max", restore_best_weights=True
    )
    model = new_model()
    model.fit(X, Y, epochs=3, callbacks=[SparseIterate(), stopper], **FIT)
    np.testing.assert_array_equal(kernel(model), steps[3][0])


def test_a_checkpoint_within_an_epoch_holds_the_iterate(steps, tmp_path):
    saver = keras.callbacks.ModelCheckpoint(tmp_path / "m.keras", save_freq=3)
    new_model().fit(X, Y, callbacks=with_sparse_iterate(saver), **FIT)
    loaded = keras.saving.load_model(tmp_path / "m.keras")
    np.testing.assert_array_equal(kernel(loaded), steps[2][0])
