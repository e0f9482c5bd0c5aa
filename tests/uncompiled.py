"""Trains without compilers, for tests that are not about them."""

import contextlib
from unittest import mock

import tensorflow as tf

from keras_gnl.training.devices import as_traced


@contextlib.contextmanager
def uncompiled():
    """Runs traced functions as they are, with neither XLA nor Grappler.

    A training takes the same steps. They are slower, but begin seconds
    sooner, which pays up to about 500 steps on a small table. Keep one test
    of each model and loss outside it, since XLA refuses some operations.
    """
    function = tf.function

    def without_xla(*arguments, **options):
        return function(*arguments, **options | {"jit_compile": False})

    with mock.patch.object(tf, "function", without_xla), as_traced():
        yield
