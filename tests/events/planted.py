"""A ring on which a bump at one node comes before an extreme at the next."""

import numpy as np
import pandas as pd

import keras_gnl as gnl

NODES = list("abcdef")
RING = pd.DataFrame(1.0, NODES, NODES) * (
    np.roll(np.eye(6), 1, 0) + np.roll(np.eye(6), -1, 0)
)
LEVEL = 8


def planted(rows=2400, lag=1, bump=5, seed=0):
    random = np.random.default_rng(seed)
    bumps = random.random((rows, len(NODES))) < 0.012
    extremes = np.roll(bumps, (lag, 1), (0, 1))
    values = random.normal(size=bumps.shape) * 0.7 + bump * bumps
    return pd.DataFrame(np.where(extremes, values + 12, values), columns=NODES)


def linear(table, horizon=1, **covariates):
    """A forecaster that knows nothing of neighbours."""
    forecaster = gnl.Forecaster(horizon, 4, "linear")
    return forecaster.fit(table, verbose=0, **covariates)


def by_method(scores, column="average_precision", scope="node"):
    return scores[scores["scope"] == scope].set_index("method")[column]
