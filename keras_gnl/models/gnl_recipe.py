"""How the default model is trained."""

from typing import TYPE_CHECKING

import numpy as np

from keras_gnl.data.windows import Windows
from keras_gnl.graphs.stepwise import entry_threshold
from keras_gnl.losses import MaskedMAE
from keras_gnl.models.base import Recipe
from keras_gnl.models.decomposition import LEAST_UNIT
from keras_gnl.optimizers import ProximalAdam

if TYPE_CHECKING:
    from keras_gnl.models.gnl import GNL

BETA_DIVISOR = 3
"""The default penalty on a node is the faintest detectable edge over this."""


def gnl_recipe(model: "GNL", windows: Windows) -> Recipe:
    """Returns how to train the prepared `model` on `windows`."""
    unit = model.levels.cell.unit.numpy()[:, 0]
    threshold = entry_threshold(len(unit), model.rnn.cell.attention.units)
    # The size of the weakest edge that this many rows can tell from none.
    faintest = float(np.sqrt(threshold / len(windows.origins)))
    optimizer = ProximalAdam(
        4e-3 if model.learning_rate is None else model.learning_rate,
        beta=faintest / (BETA_DIVISOR * len(unit))
        if model.beta is None
        else model.beta,
        penalize="bank",
        taper=3 * faintest,
        patience=500,
        rates={"bank|own|readout": 0.1},
        weight_decay=0.15,
        global_clipnorm=2.0,
    )
    optimizer.exclude_from_weight_decay(
        var_names=["bank", "own", "readout", "tempo", "bias"]
    )
    # A node that its baseline explains in full has nothing to teach.
    weights = (unit > LEAST_UNIT) / (unit * model.scaling.spread.numpy()[:, 0])
    return Recipe(
        optimizer,
        MaskedMAE(node_weights=weights),
        # On a large table, validation error rises after about four passes.
        num_steps=int(np.clip(6000, 4 * len(windows), 10 * len(windows))),
        anneal=True,
        fitted_start=True,
    )
