"""How the default model forecasts from what it has read."""

import functools
import itertools
from typing import TYPE_CHECKING

import keras
from keras import ops

from keras_gnl.layers.lasso_attention import LassoState
from keras_gnl.models.gnl.encoder import Reading, clipped
from keras_gnl.models.gnl.hop_network import HopNetwork
from keras_gnl.tensors import Tensor, derive_seed

if TYPE_CHECKING:
    from keras_gnl.models.gnl.model import GNL

EMBEDDING_UNITS = 16
"""Width of a node's embedding, for each head."""

HEAD_ROWS = 24
"""A head sees this many of a node's last deviations."""


def build_heads(model: "GNL", features: int, num_future: int) -> None:
    """Gives `model` its `networks`, for series with this many covariates."""
    attention = model.rnn.cell.attention
    nodes, width, horizon = model.readout.shape
    own = model.units + 2 * attention.num_lags + features + 1
    own += (1 + horizon) * (1 + num_future)
    if model.attentive:
        own += max(0, min(width - 2, HEAD_ROWS) - attention.num_lags)
    assert model.head_units and model.num_heads
    assert model.num_hops is not None and model.context_rank is not None
    model.networks = []
    for number in range(model.num_heads):
        head = HopNetwork(
            horizon,
            model.head_units,
            model.num_hops,
            model.context_rank,
            model.dropout,
            model.attentive,
            derive_seed(model.seed, 10 + number),
        )
        identity = EMBEDDING_UNITS + model.num_static
        terms = model.season_terms.width
        head.build(nodes, own, identity, terms, attention.num_learned)
        model.networks.append(head)
    if not model.attentive:
        # Files before format 3 hold the layers under the model itself.
        for name in ("enter", "enter_node", "enter_time", "hops", "leave"):
            setattr(model, name, getattr(head, name, None))


def head_features(
    model: "GNL", number: int, reading: Reading, training: bool = False
) -> Tensor:
    """Returns what one head makes of a reading, `(batch, nodes, width)`."""
    hidden, *states = reading.states
    state, unit = LassoState(*states), model.levels.cell.unit
    now = reading.baseline[..., :1] + state.lags[..., :1] * unit
    own = [hidden, state.prediction(), state.lags, state.seen, now]
    own += [reading.baseline, reading.known]
    if model.attentive:
        own.append(reading.history[..., model.num_lags : HEAD_ROWS])
    first = number * EMBEDDING_UNITS
    embedding = model.embedding[:, first : first + EMBEDDING_UNITS]
    return model.networks[number](
        clipped(own),
        ops.concatenate([embedding, model.static], -1),
        reading.terms,
        relay=functools.partial(model.rnn.cell.attention.relay, states=states),
        training=training,
    )


def forecast_from(model: "GNL", reading: Reading, training: bool) -> Tensor:
    """Returns the heads' mean forecast, `(batch, horizon, nodes)`.

    In training, each head forecasts its own share of the batch instead. So
    they learn apart, and their errors partly cancel.
    """
    level = model.levels.cell
    prediction = LassoState(*reading.states[1:]).prediction()
    inputs = [ops.ones_like(prediction), prediction, reading.history]
    linear = ops.einsum(
        "bnr,nrh->bnh", ops.concatenate(inputs, axis=-1), model.readout
    )
    whole = reading, linear, reading.history[..., :1] * (1 - level.pace)

    def change(number: int, reading: Reading, *plain: Tensor) -> Tensor:
        features = head_features(model, number, reading, training)
        return model.networks[number].correct(features, *plain)

    count = len(model.networks)
    if count == 1:
        changes = change(0, *whole)
    elif training:
        ends = [ops.shape(linear)[0] * n // count for n in range(count + 1)]
        shares = [_share(whole, *pair) for pair in itertools.pairwise(ends)]
        changes = ops.concatenate([change(n, *s) for n, s in enumerate(shares)])
    else:
        changes = sum(change(n, *whole) for n in range(count)) / count
    forecast = reading.baseline[..., 1:] + reading.level + level.unit * changes
    return ops.transpose(forecast, (0, 2, 1))


def _share(batch: tuple, start: Tensor, stop: Tensor) -> tuple:
    return keras.tree.map_structure(lambda part: part[start:stop], batch)
