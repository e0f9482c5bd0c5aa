"""A config holds the arguments, however the object was made."""

import json

import keras
import numpy as np
import pytest

from keras_gnl import layers, losses, metrics, optimizers
from keras_gnl.models import MODELS
from keras_gnl.models.reference import ReferenceModel

FOUR = np.int64(4)


@pytest.mark.colab
@pytest.mark.parametrize(
    "kind, arguments",
    [
        (layers.GCNLayer, {"units": FOUR, "seed": 1}),
        (layers.GraphAttention, {"units": 2, "num_heads": FOUR}),
        (layers.TimeAttention, {"units": 2, "dropout": 0.5, "causal": True}),
        (layers.FeedForward, {"units": FOUR, "dropout": 0.5}),
        (layers.PolynomialGraph, {"num_slots": FOUR, "order": 2}),
        (layers.MultiAttentionBlock, {"num_heads": 2, "seed": 1}),
        (layers.NodeLSTMCell, {"units": FOUR, "seed": 1}),
        (layers.SeasonTerms, {"harmonics": (2, 1), "weekend": True}),
        (layers.SoftmaxAttention, {"units": FOUR, "negative_slope": 0.25}),
        (layers.GDUCell, {"units": FOUR, "use_bias": True, "seed": 3}),
        (losses.MaskedMSE, {"missing_value": 0, "node_weights": [1, 2]}),
        (metrics.MaskedCORR, {"num_nodes": FOUR, "missing_value": 0}),
        (metrics.MaskedCoverage, {"likelihood": "normal", "coverage": 0.5}),
        (optimizers.ProximalAdam, {"beta": 0.5, "exclude": "a", "taper": 2}),
        (MODELS["gman"], {"num_heads": FOUR}),
    ],
)
def test_arguments_survive_a_round_trip(kind, arguments):
    text = json.dumps(keras.saving.serialize_keras_object(kind(**arguments)))
    again = keras.saving.deserialize_keras_object(json.loads(text))
    assert {name: getattr(again, name) for name in arguments} == arguments


def test_options_come_from_the_constructors_unless_they_are_listed():
    class Wider(MODELS["lstm"]):
        def __init__(self, horizon=1, *, width=2, **kwargs):
            super().__init__(horizon, **kwargs)
            self.width = width

    class Listed(ReferenceModel):
        option_names = ("depth",)

    assert Wider.option_names == (
        "as_published",
        "units",
        "learning_rate",
        "width",
    )
    assert Wider(width=3).get_config()["width"] == 3
    assert Listed.option_names == ("depth",)


@pytest.mark.parametrize(
    "name, learned", [("mtgnn", {"num_static": 2}), ("gman", {"slots": [24]})]
)
def test_what_prepare_learns_is_saved_but_is_no_argument(name, learned):
    assert (
        learned.items()
        <= MODELS[name].from_config(learned).get_config().items()
    )
    with pytest.raises(ValueError, match="Unrecognized keyword"):
        MODELS[name](**learned)
