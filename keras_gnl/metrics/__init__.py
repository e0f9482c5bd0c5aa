"""Metrics pooled over all observed targets, not averaged batch by batch.

Where gaps cluster, the mean of batch means flatters a model. Targets are
`(batch, horizon, nodes, 1)`, in the units of the forecast. One is missing if it
is NaN or equals `missing_value`.
"""

from keras_gnl.metrics.errors import (
    MaskedMAE,
    MaskedMAPE,
    MaskedMetric,
    MaskedRMSE,
)
from keras_gnl.metrics.moments import MaskedCORR, MaskedRSE
from keras_gnl.metrics.probabilistic import (
    MaskedCoverage,
    MaskedCRPS,
    MaskedPinball,
)

__all__ = [
    "MaskedCORR",
    "MaskedCRPS",
    "MaskedCoverage",
    "MaskedMAE",
    "MaskedMAPE",
    "MaskedMetric",
    "MaskedPinball",
    "MaskedRMSE",
    "MaskedRSE",
]
