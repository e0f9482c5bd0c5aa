"""One step of training, and whether XLA and half precision suit it."""

import contextlib
import math
import os
import shutil
from collections.abc import Iterator

import keras
import numpy as np

from keras_gnl.data.windows import Windows
from keras_gnl.models import NetworkModel, Recipe

XLA_VALUES = 10_000_000
"""From about this many values read in a whole training, XLA pays on a CPU.

It takes 2 to 15 seconds, by the model, and saves a third of each step.
"""

BFLOAT16_CAPABILITY = (8, 0)
"""Older GPUs have only float16, in which small gradients would vanish."""


class Step:
    """Trains `model` on one batch of `windows` at a time, on one device.

    Args:
        model: The prepared model.
        recipe: Its optimizer and loss.
        windows: The training windows.
        num_steps: How many steps are planned.

    Attributes:
        size: Windows in a step.
        xla: Whether XLA compiles it. Sizes decide, so that fits repeat.
    """

    def __init__(
        self,
        model: NetworkModel,
        recipe: Recipe,
        windows: Windows,
        num_steps: int,
    ) -> None:
        self.model, self.recipe, self.windows = model, recipe, windows
        self.size = min(
            windows.batch_size * recipe.batches_a_step, len(windows.origins)
        )
        rows = min(windows.window, model.trained_rows)
        values = math.prod(
            [num_steps, self.size, rows, windows.panel.values.shape[1]]
        )
        self.xla = values >= XLA_VALUES or not _on_tensorflow() or bool(_gpus())
        self.traced = False

    def build(self) -> None:
        """Builds the optimizer, or the first step would be traced twice."""
        model, recipe = self.model, self.recipe
        if not recipe.optimizer.built:
            model.compile(recipe.optimizer, recipe.loss, jit_compile=self.xla)
            recipe.optimizer.build(model.trainable_weights)

    def __call__(self, number: int, origins: np.ndarray) -> dict[str, float]:
        """Takes step `number` on the windows at `origins`; returns its logs."""
        batch = self.windows.cut(origins)
        with contextlib.ExitStack() as stack:
            if not self.xla:
                stack.enter_context(as_traced())
            if not self.traced:
                stack.enter_context(precision(self.model))
            self.model.reset_metrics()
            logs = self.model.train_on_batch(*batch, return_dict=True)
        self.traced = True
        return logs


@contextlib.contextmanager
def as_traced() -> Iterator[None]:
    """Runs TensorFlow's functions as they are, one operation after another.

    On small tensors, rewriting them and scheduling them cost more than they
    save.
    """
    import tensorflow as tf

    optimizer, name = tf.config.optimizer, "disable_meta_optimizer"
    usual = optimizer.get_experimental_options().get(name, False)
    optimizer.set_experimental_options({name: True})
    try:
        with tf.experimental.function_executor_type("SINGLE_THREADED_EXECUTOR"):
            yield
    finally:
        optimizer.set_experimental_options({name: usual})


@contextlib.contextmanager
def precision(model: NetworkModel) -> Iterator[None]:
    """Has what is traced in the block use bfloat16, where that suits.

    That is on GPUs that have it, in the layers that say `takes_bfloat16`.
    Weights stay float32, and so does all that is traced outside the block.
    """
    policies = [
        (part, part.dtype_policy)
        for layer in (model._flatten_layers() if has_bfloat16() else [])
        if getattr(layer, "takes_bfloat16", False)
        for part in layer._flatten_layers()
    ]
    for layer, _ in policies:
        layer.dtype_policy = "mixed_bfloat16"
    try:
        yield
    finally:
        for layer, policy in policies:
            layer.dtype_policy = policy


def device_name() -> str:
    """Returns where training runs, for the progress bar.

    TensorFlow's own warning about a GPU that it can't use is hidden with its
    other start-up notes, so this says it instead.
    """
    kind = keras.distribution.list_devices()[0].partition(":")[0].upper()
    installed = shutil.which("nvidia-smi") and _on_tensorflow()
    if kind == "CPU" and installed and "CUDA_VISIBLE_DEVICES" not in os.environ:
        return "the CPU (for the GPU, see the `gpu` extra in the manual)"
    return f"the {kind}"


def has_bfloat16() -> bool:
    """Tells whether training runs on GPUs that compute in bfloat16."""
    least = min(
        (gpu.get("compute_capability", (0, 0)) for gpu in _gpus()),
        default=(0, 0),
    )
    return least >= BFLOAT16_CAPABILITY


def _on_tensorflow() -> bool:
    return keras.backend.backend() == "tensorflow"


def _gpus() -> list[dict]:
    """Returns the details of each GPU that TensorFlow may use."""
    if not _on_tensorflow():
        return []
    import tensorflow as tf

    gpus = tf.config.get_visible_devices("GPU")
    return [tf.config.experimental.get_device_details(gpu) for gpu in gpus]
