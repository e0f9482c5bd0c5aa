"""Fitted and exported forecasters that the tests of serving share."""

import atexit
import dataclasses
import functools
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import keras_gnl as gnl
from tests.tables import driven, fit_start, hours, noise

HORIZON = 2


@dataclasses.dataclass
class Case:
    forecaster: gnl.Forecaster
    table: pd.DataFrame
    covariates: dict

    @functools.cached_property
    def folder(self):
        base = tempfile.mkdtemp()
        atexit.register(shutil.rmtree, base)
        return self.forecaster.export(base)

    def install(self, base, version):
        """Puts a copy of the export into `base`, all at once."""
        draft = shutil.copytree(self.folder, Path(base, "draft"))
        draft.rename(Path(base, str(version)))

    def assert_close(self, found, wanted):
        """Compares tables of forecasts, to 1e-4 of each node's spread."""
        numbers = ["forecast", "lower", "upper"]
        pd.testing.assert_frame_equal(
            found.drop(columns=numbers), wanted.drop(columns=numbers)
        )
        spread = self.spread[wanted["node"]].to_numpy()[:, None]
        errors = (found[numbers] - wanted[numbers]).to_numpy() / spread
        assert np.abs(errors).max() < 1e-4

    @property
    def spread(self):
        return self.table.replace(-1, np.nan).std()


def fitted(table, window, covariates=None, **settings):
    covariates, settings = covariates or {}, {"window": window, **settings}
    forecaster = fit_start(table, HORIZON, settings=settings, **covariates)
    # The network's output begins at zero, which would hide faults.
    random = np.random.default_rng(0)
    width = forecaster.predictor.width
    for weight in [*forecaster.model.trainable_weights, width.leave]:
        if not weight.numpy().any():
            weight.assign(random.normal(0, 0.1, weight.shape))
    return Case(forecaster, table, covariates)


@functools.cache
def rich():
    """Zoned hours with a season, gaps, far-apart units and covariates."""
    index = hours(400 + HORIZON, start="2024-03-14", tz="Europe/Amsterdam")
    table = driven(400, index=index[:400])
    table = table.add(3 * np.sin(index[:400].hour * np.pi / 12), axis=0)
    table = table * [1, 1e-3, 1e5] + [20, 0, 1e6]
    draw = np.random.default_rng(1).random(table.shape)
    table = table.mask(draw < 0.1).mask(draw > 0.95, -1)
    columns = [("price", node) for node in table] + [("rain", "")]
    future = noise(len(index), "wxyz", 2, index)
    future.columns = pd.MultiIndex.from_tuples(columns)
    past = noise(400, ["load"], 3, table.index).mask(draw[:, :1] < 0.2)
    covariates = {"past": past, "future": future}
    return fitted(table, 5, covariates, missing_value=-1, num_graphs=2)


@functools.cache
def plain():
    """Numbered rows with a season, and a window too long to be unrolled."""
    table = driven(300).add(3 * np.sin(np.arange(300) * 2 * np.pi / 7), axis=0)
    table = table.mask(np.random.default_rng(1).random(table.shape) < 0.1)
    return fitted(table.set_axis(["é\n", 7, "=c"], axis=1), 14)


@functools.cache
def paper():
    """The published model, on other nodes."""
    table = noise(300, "wxyz")
    return fitted(table.mask(table > 1), 3, model="gnl_paper")


@functools.cache
def counts():
    """Counts with a season, under the negative binomial."""
    rates = np.outer(2 + np.sin(np.arange(300) * 2 * np.pi / 7), [0.2, 1, 15])
    drawn = np.random.default_rng(0).poisson(rates)
    table = pd.DataFrame(drawn, columns=list("abc")).mask(noise(300) > 1.5)
    return fitted(table, 3, likelihood="negative_binomial")
