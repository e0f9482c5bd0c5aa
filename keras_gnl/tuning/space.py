"""Which options a search varies, and over what range."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from keras_tuner import HyperParameters

from keras_gnl.checks import check_choice
from keras_gnl.models import NetworkModel
from keras_gnl.optimizers.methods import METHODS

GROUPS = {
    "beta": ("beta",),
    "method": ("method",),
    "sizes": ("units", "channels"),
    "slope": ("negative_slope",),
    "learning_rate": ("learning_rate",),
}
"""What can be varied, with the endings of the options that each covers."""

RATE_FACTOR = "rate_factor"
"""The learning rate over the usual one, which differs from method to method."""


def varied_options(
    vary: str | Sequence[str] | None, free: Mapping[str, Any]
) -> list[str]:
    """Returns those of the `free` options that `vary` asks for."""

    def covered(group: str) -> list[str]:
        endings = GROUPS[check_choice("vary", group, GROUPS)]
        if group == "sizes":
            return [
                name for name in free if name.endswith(endings) and free[name]
            ]
        return [name for name in free if name in endings]

    if vary is None:
        return covered("beta") or covered("sizes") + covered("learning_rate")
    groups = [vary] if isinstance(vary, str) else list(dict.fromkeys(vary))
    for group in groups:
        if not covered(group):
            warnings.warn(
                f"{group!r} is not varied: the model has no such option, or "
                "it was given a value.",
                stacklevel=2,
            )
    return [name for group in groups for name in covered(group)]


def draw(
    hp: HyperParameters,
    name: str,
    usual: NetworkModel,
    betas: tuple[float, float],
) -> Any:
    """Declares one option, and returns its value or its `RATE_FACTOR`."""
    if name == "beta":
        middle = (betas[0] * betas[1]) ** 0.5
        return hp.Float(name, *betas, sampling="log", default=middle)
    if name == "learning_rate":
        return hp.Float(RATE_FACTOR, 0.1, 10.0, sampling="log", default=1.0)
    if name == "negative_slope":
        return hp.Float(name, 0.0, 0.9)
    value = getattr(usual, name)
    if name == "method":
        return hp.Choice(name, METHODS, default=value)
    sizes = sorted({max(1, value // 2), value, 2 * value})
    return hp.Choice(name, sizes, default=value)
