"""The device that trains, and whether XLA and half precision suit it."""

import contextlib
import os
import shutil
from collections.abc import Iterator

import keras

XLA_VALUES = 10_000_000
"""From about this many values read in a whole training, XLA pays on a CPU.

It takes 2 to 15 seconds, by the model, and saves a third of each step.
"""

BFLOAT16_CAPABILITY = (8, 0)
"""Older GPUs have only float16, in which small gradients would vanish."""


def xla_pays(num_values: float) -> bool:
    """Tells whether to compile a training that reads so many values in all."""
    if not _on_tensorflow():
        return keras.backend.backend() == "jax"
    return num_values >= XLA_VALUES or bool(_gpus())


@contextlib.contextmanager
def as_traced() -> Iterator[None]:
    """Runs TensorFlow's functions as they are, one operation after another.

    On small tensors, rewriting them and scheduling them cost more than they
    save.
    """
    if not _on_tensorflow():
        yield
        return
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
def precision(model: keras.Model) -> Iterator[None]:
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
