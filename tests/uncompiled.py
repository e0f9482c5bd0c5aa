"""Trains without compilers, for tests that are not about them."""

import contextlib
from unittest import mock

import tensorflow as tf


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

    set_options = tf.config.optimizer.set_experimental_options
    set_options({"disable_meta_optimizer": True})
    try:
        with (
            mock.patch.object(tf, "function", without_xla),
            tf.experimental.function_executor_type("SINGLE_THREADED_EXECUTOR"),
        ):
            yield
    finally:
        set_options({"disable_meta_optimizer": False})
