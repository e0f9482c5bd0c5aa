"""What a model that reads row after row knows at each of them."""

from keras import ops

from keras_gnl.tensors import Shape, Tensor, split_missing


def row_features(
    series: Tensor, inputs: dict[str, Tensor], horizon: int
) -> Tensor:
    """Returns `(batch, window, nodes, row_width)`.

    The channels are the series, its past covariates, and the future ones at
    the row and at each of the `horizon` after it. A missing covariate is 0,
    its mean.

    Args:
        series: Its first channel takes the place of that of `"values"`.
        inputs: A model's standardised inputs.
        horizon: Steps to forecast.
    """
    channels = [series[..., :1], inputs["values"][..., 1:]]
    if "future" in inputs:
        channels += [
            inputs["future"][:, step : step - horizon or None]
            for step in range(horizon + 1)
        ]
    return split_missing(ops.concatenate(channels, axis=-1))[0]


def row_width(values_shape: Shape, num_future: int, horizon: int) -> int:
    """Returns the number of channels of `row_features`."""
    return values_shape[-1] + num_future * (1 + horizon)
