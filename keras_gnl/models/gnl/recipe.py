"""How the default model is trained."""

import math
from typing import TYPE_CHECKING

import numpy as np

from keras_gnl.data.windows import Windows
from keras_gnl.losses import MaskedMAE
from keras_gnl.models.recipe import Recipe
from keras_gnl.optimizers.methods import set_up
from keras_gnl.switching_var.decomposition import MIN_UNIT
from keras_gnl.switching_var.stepwise import entry_threshold

if TYPE_CHECKING:
    from keras_gnl.models.gnl.model import GNL

MANY_NODES = 50
"""From here on, a table can teach a deeper and wider network."""

MAX_HEADS = 4
HEAD_SECONDS, VALUES_A_SECOND = 120, 50_000
"""Generous costs of a head: a fixed one, and one for each node of a window."""

PATIENT_WINDOWS = 8000
"""An absent edge weighs this many windows at least, lest noise bring it in."""

ADAM_RATE = 8e-3
GRADIENT_RATES = {"pg": 0.05, "apg": 1e-4}


def beta_per_effect(num_nodes: int, horizon: int) -> float:
    """Returns the penalty that suits a weakest wanted effect of size 1.

    It keeps its ratio to the loss, which is a mean over the nodes and counts
    the graphs' own error as one more step.
    """
    return (1 + 1 / horizon) / (6 * num_nodes)


def affordable_heads(windows: Windows, seconds: float) -> int:
    """Returns how many heads a slow core could train in a finite time."""
    if math.isinf(seconds):
        return 1
    values = (
        _num_steps(windows) * windows.batch_size * windows.panel.values.shape[1]
    )
    each = HEAD_SECONDS + values / VALUES_A_SECOND
    return int(np.clip(seconds // each, 1, MAX_HEADS))


def _num_steps(windows: Windows) -> int:
    """Validation error stops falling after a few passes over a long table.

    Over thousands of nodes, fewer passes teach the shared weights as much.
    """
    usual = np.clip(4500, 3 * len(windows), 10 * len(windows))
    share = min(1, 1000 / windows.panel.values.shape[1])
    return int(max(len(windows), share * usual))


def gnl_recipe(model: "GNL", windows: Windows) -> Recipe:
    """Returns how to train the prepared `model` on `windows`."""
    unit = model.levels.cell.unit.numpy()[:, 0]
    threshold = entry_threshold(len(unit), model.rnn.cell.attention.units)
    # The size of the weakest edge that this many rows can tell from none.
    faintest = float(np.sqrt(threshold / len(windows.origins)))
    usual_beta = faintest * beta_per_effect(len(unit), model.horizon)
    usual_rate = GRADIENT_RATES.get(model.method, ADAM_RATE)
    optimizer = set_up(
        model,
        model.method,
        usual_rate if model.learning_rate is None else model.learning_rate,
        beta=usual_beta if model.beta is None else model.beta,
        penalize="bank",
        taper=3 * faintest,
        patience=max(500, PATIENT_WINDOWS // windows.batch_size),
        rates={"bank|own|readout": 0.05},
        weight_decay=0.1,
        undecayed="bank|own|readout|tempo|bias",
        # In a batch of few nodes, the weak directions are mere noise.
        orthogonal="hop.*kernel" if len(unit) >= MANY_NODES else "",
        global_clipnorm=2.0,
    )
    # A node that its baseline explains in full has nothing to teach.
    weights = (unit > MIN_UNIT) / (unit * model.scaling.spread.numpy()[:, 0])
    return Recipe(
        optimizer,
        MaskedMAE(node_weights=weights),
        num_steps=_num_steps(windows),
        batches_a_step=len(model.networks),
        anneal=True,
        average=model.method == "proximal_adam",
        # One who names a method of the paper gets the weights that it trained.
        fitted_start=model.method == "proximal_adam",
        prune=model.method != "proximal_adam",
        # The start's test level goes with the square of `beta`.
        beta_range=(usual_beta / 4, usual_beta * 4),
    )
