"""Runs a function of a model in batches, for inference on any backend."""

import functools
from collections.abc import Callable
from typing import Any

import keras
import numpy as np

from keras_gnl.tensors import Tensor

Arrays = dict[str, np.ndarray]
Function = Callable[[dict[str, Tensor]], dict[str, Tensor]]

BATCH_VALUES = 80_000
"""Values in a batch of windows that is only read: it stays in the cache."""

BATCH_PAIRS = 2_000_000


def split_origins(
    origins: np.ndarray, window: int, nodes: int, pairs: bool, most: int = 256
) -> list[np.ndarray]:
    """Returns batches that suit forecasts or, with `pairs`, graphs."""
    # A large bank leaves the cache, so each reading of it must serve many.
    size = max(
        BATCH_VALUES // (window * nodes),
        min(nodes // 128, BATCH_VALUES // nodes),
    )
    if pairs:
        size = min(size, BATCH_PAIRS // nodes**2)
    size = min(max(size, 1), most)
    return [origins[at : at + size] for at in range(0, len(origins), size)]


class CompiledFunction:
    """Runs `function` on NumPy batches, compiling it on first use.

    TensorFlow traces it once for all batch sizes, without XLA, which would
    compile for each size. So a window's answer is the same in any batch.

    Args:
        owner: The layer that holds all the weights that `function` reads.
        function: Maps named tensors to named tensors.
    """

    def __init__(self, owner: keras.Layer, function: Function) -> None:
        self._owner, self._function = owner, function
        self._compiled: Any = None

    def __call__(self, inputs: Arrays) -> Arrays:
        if self._compiled is None:
            self._compiled = self._compile(inputs)
        return {k: np.asarray(v) for k, v in self._compiled(inputs).items()}

    def _compile(self, inputs: Arrays) -> Any:
        if keras.backend.backend() != "tensorflow":
            return _Wrapper(self._owner, self._function).predict_on_batch
        import tensorflow as tf

        specs = {
            k: tf.TensorSpec((None, *v.shape[1:])) for k, v in inputs.items()
        }
        traced = tf.function(self._function, autograph=False)
        return traced.get_concrete_function(specs)


def run_compiled(
    function: Callable[..., dict[str, Tensor]], owner: Any, inputs: Arrays
) -> Arrays:
    """Runs `function(owner, inputs)`, which the layer `owner` keeps compiled.

    It is compiled once for each shape of the inputs, batch size aside.
    """

    def compile_for(function: Any, shapes: tuple) -> CompiledFunction:
        return CompiledFunction(owner, functools.partial(function, owner))

    # Keras would track an attribute that is set in the usual way.
    cache = vars(owner).setdefault("_functions", functools.cache(compile_for))
    shapes = tuple(array.shape[1:] for array in inputs.values())
    return cache(function, shapes)(inputs)


class _Wrapper(keras.Model):
    def __init__(self, owner: keras.Layer, function: Function) -> None:
        super().__init__()
        self.owner, self.function = owner, function
        self.built = True

    def call(self, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
        return self.function(inputs)
