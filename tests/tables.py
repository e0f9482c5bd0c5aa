"""Small tables for tests."""

import numpy as np
import pandas as pd

import keras_gnl as gnl


def noise(rows, columns="abc", seed=0, index=None):
    values = np.random.default_rng(seed).normal(size=(rows, len(columns)))
    return pd.DataFrame(values, index=index, columns=list(columns))


def driven(rows, seed=0, index=None):
    """`a` drives `b` one step later; `c` is alone."""
    table = noise(rows, seed=seed, index=index)
    table["b"] = 0.9 * table["a"].shift(fill_value=0) + 0.3 * table["b"]
    return table


def hours(rows, **when):
    return pd.date_range(periods=rows, freq="h", **(when or {"start": "2024"}))


def long_form(table):
    wide = table.rename_axis("time").reset_index()
    return wide.melt("time", var_name="node").sample(frac=1, random_state=0)


def fit(table, horizon=1, *, settings=None, **arguments):
    forecaster = gnl.Forecaster(horizon, **(settings or {}))
    return forecaster.fit(table, verbose=0, **arguments)


def fit_start(table, horizon=1, **arguments):
    """Fits only the initial estimate, where training has no bearing."""
    return fit(table, horizon, max_minutes=0, **arguments)


def selected(forecaster, table, **covariates):
    edges = forecaster.edges(table, **covariates).query("selected")
    return set(zip(edges["source"], edges["target"], strict=True))


def mae(forecaster, table, start, **covariates):
    scores = forecaster.evaluate(table, start, **covariates)
    return scores.pivot(index="step", columns="method", values="mae")
