"""How the default model is trained."""

from typing import TYPE_CHECKING

import numpy as np

from keras_gnl.data.windows import Windows
from keras_gnl.graphs.stepwise import entry_threshold
from keras_gnl.losses import MaskedMAE
from keras_gnl.models.decomposition import LEAST_UNIT
from keras_gnl.models.recipe import Recipe
from keras_gnl.optimizers.methods import set_up

if TYPE_CHECKING:
    from keras_gnl.models.gnl import GNL

BETA_DIVISOR = 3
"""The default penalty on a node is the faintest detectable edge over this."""

ADAM_RATE = 4e-3
GRADIENT_RATES = {"pg": 0.05, "apg": 1e-4}


def gnl_recipe(model: "GNL", windows: Windows) -> Recipe:
    """Returns how to train the prepared `model` on `windows`."""
    unit = model.levels.cell.unit.numpy()[:, 0]
    threshold = entry_threshold(len(unit), model.rnn.cell.attention.units)
    # The size of the weakest edge that this many rows can tell from none.
    faintest = float(np.sqrt(threshold / len(windows.origins)))
    usual_beta = faintest / (BETA_DIVISOR * len(unit))
    usual_rate = GRADIENT_RATES.get(model.method, ADAM_RATE)
    optimizer = set_up(
        model,
        model.method,
        usual_rate if model.learning_rate is None else model.learning_rate,
        beta=usual_beta if model.beta is None else model.beta,
        penalize="bank",
        taper=3 * faintest,
        patience=500,
        rates={"bank|own|readout": 0.1},
        weight_decay=0.15,
        undecayed="bank|own|readout|tempo|bias",
        global_clipnorm=2.0,
    )
    # A node that its baseline explains in full has nothing to teach.
    weights = (unit > LEAST_UNIT) / (unit * model.scaling.spread.numpy()[:, 0])
    return Recipe(
        optimizer,
        MaskedMAE(node_weights=weights),
        # On a large table, validation error rises after about four passes.
        num_steps=int(np.clip(6000, 4 * len(windows), 10 * len(windows))),
        anneal=True,
        # One who names a method of the paper gets the weights that it trained.
        fitted_start=model.method == "proximal_adam",
        prune=model.method != "proximal_adam",
        # The start's test level goes with the square of `beta`.
        beta_range=(usual_beta / 4, usual_beta * 4),
    )
