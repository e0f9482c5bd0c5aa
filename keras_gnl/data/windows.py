"""Batches of windows, cut on demand."""

import copy
import dataclasses
import math
import random
from typing import Any

import keras
import numpy as np

from keras_gnl.checks import check_count
from keras_gnl.data.calendar import Dated
from keras_gnl.data.panel import Features, Panel
from keras_gnl.data.schema import Schema
from keras_gnl.data.tables import Tables

Inputs = dict[str, np.ndarray]


class Windows(keras.utils.PyDataset):
    """Cuts `(inputs, targets)` batches from a table, for `model.fit`.

    Memory holds the table once and one batch. No window crosses from one run
    into the next. Values are raw, with NaN where they are missing.

    `inputs` is a dict. `"values"` is `(batch, window, nodes, features)`: the
    series, then any past covariates. `"future"`, if there are such
    covariates, is `(batch, window + horizon, nodes, features)`. `"phases"`,
    if rows with times show seasons, is `(batch, window + horizon, seasons)`.
    `targets` is `(batch, horizon, nodes, 1)`.

    Args:
        table: A wide or long table, an array `(time, nodes)`, a list of
            runs, or a `Panel`.
        window: Rows that a forecast reads.
        horizon: Rows that it forecasts.
        batch_size: Windows in a batch.
        shuffle: Whether to draw a new order for each epoch.
        seed: Seed of that order.
        missing_value: A value that stands for "not observed", like NaN.
        freq: A pandas offset, `"rows"`, or `None` to infer the calendar.
        past: Covariates known up to the origin.
        future: Covariates known ahead.
        origins: For a `Panel`, the rows at which windows end. By default, all
            that are followed by a whole horizon.

    Example:

    >>> windows = Windows(np.zeros((100, 3)), window=8, horizon=2)
    >>> inputs, targets = windows[0]
    >>> inputs["values"].shape, targets.shape
    ((32, 8, 3, 1), (32, 2, 3, 1))
    """

    def __init__(
        self,
        table: Tables | Panel,
        window: int,
        horizon: int = 1,
        batch_size: int = 32,
        shuffle: bool = False,
        seed: int = 0,
        missing_value: float | None = None,
        freq: str | None = None,
        past: Tables | None = None,
        future: Tables | None = None,
        origins: np.ndarray | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.window = check_count("window", window)
        self.horizon = check_count("horizon", horizon)
        self.batch_size = check_count("batch_size", batch_size)
        self.schema: Schema | None = None
        if not isinstance(table, Panel):
            self.schema = Schema.infer(table, missing_value, freq, past, future)
            table = self.schema.encode(table, horizon, past, future)
            if isinstance(self.schema.calendar, Dated):
                self.schema = self.schema.with_seasons(table.for_training())
                table = self.schema.timed(table)
        self.panel = table
        if origins is None:
            origins = table.origins(window, horizon)
        if not len(origins):
            raise ValueError(
                f"window={window} and horizon={horizon} need a run of "
                f"{window + horizon} rows. Received: "
                f"{max(map(len, table.runs.values()))} rows"
            )
        self.origins = origins
        self._random: np.random.Generator | None = None
        if shuffle:
            self.shuffle(seed)

    def __len__(self) -> int:
        return math.ceil(len(self.origins) / self.batch_size)

    def __getitem__(self, index: int) -> tuple[Inputs, np.ndarray]:
        start = range(len(self))[index] * self.batch_size
        return self.cut(self.origins[start : start + self.batch_size])

    def on_epoch_end(self) -> None:
        if self._random is not None:
            self.origins = self._random.permutation(np.sort(self.origins))

    def shuffle(self, seed: int | None) -> None:
        """Draws a new order now and for each epoch, if it does not yet."""
        if self._random is None:
            seed = random.getrandbits(32) if seed is None else seed
            self._random = np.random.default_rng(seed)
            self.on_epoch_end()

    def of_panel(self, panel: Panel) -> "Windows":
        """Returns the same windows of another panel, which has no schema."""
        windows = copy.copy(self)
        windows.panel, windows.schema = panel, None
        return windows

    def under(self, schema: Schema) -> "Windows":
        """Returns a table's windows with another's seasons and offsets."""
        if self.schema is None or self.schema is schema:
            return self
        # Single precision would have lost what lies beside a large offset.
        exact = self.panel.actual(slice(None))
        hidden = np.isnan(self.panel.values)
        values = np.where(hidden, np.nan, exact - schema.offset())
        panel = dataclasses.replace(
            self.panel,
            values=values.astype("float32"),
            labels=schema.localize(self.panel.labels),
            past=_less(self.panel.past, schema.offset("past")),
            future=_less(self.panel.future, schema.offset("future")),
        )
        windows = self.of_panel(schema.timed(panel))
        windows.schema = schema
        return windows

    def cut(self, origins: np.ndarray) -> tuple[Inputs, np.ndarray]:
        """Returns the batch of windows that end at the rows `origins`."""
        panel = self.panel
        rows = origins[:, None] + np.arange(1 - self.window, self.horizon + 1)
        behind, ahead = np.split(rows, [self.window], axis=1)
        values = [panel.values[behind][..., None], panel.past.take(behind)]
        inputs = {"values": np.concatenate(values, axis=-1)}
        if panel.future.width:
            inputs["future"] = panel.future.take(rows)
        if panel.phases.shape[1]:
            inputs["phases"] = panel.phases[rows]
        return inputs, panel.values[ahead][..., None]

    def in_order(self, origins: np.ndarray, batch_size: int) -> "Windows":
        """Returns other windows of the same table, unshuffled."""
        windows = Windows(
            self.panel, self.window, self.horizon, batch_size, origins=origins
        )
        windows.schema = self.schema
        return windows

    def split(self) -> tuple["Windows", "Windows"]:
        """Returns the windows for training and those for validation.

        The last eighth of each run validates; with eight runs or more, the
        last eighth of the runs. Training windows can't reach those rows.
        """
        sizes = (self.window, self.horizon, self.batch_size)
        known = self.panel.for_training()
        origins = known.training_origins(self.window, self.horizon)
        training = Windows(known, *sizes, origins=origins)
        training.schema = self.schema
        training._random = copy.deepcopy(self._random)
        training.on_epoch_end()
        origins = self.panel.validation_origins(self.window)
        return training, self.in_order(origins, self.batch_size)


def _less(features: Features, offsets: np.ndarray) -> Features:
    if not offsets.any():
        return features
    own, shared = np.hsplit(offsets.astype("f4"), [features.per_node.shape[-1]])
    return Features(
        features.shared - shared[0], features.per_node - own, features.given
    )


def last_rows(inputs: dict[str, Any], window: int) -> dict[str, Any]:
    """Cuts a batch of inputs to `window` rows, if it has more.

    The series' rows before those become `"earlier"`, `(batch, rows, nodes)`.
    """
    extra = (inputs["values"].shape[1] or 0) - window
    if extra <= 0:
        return inputs
    timed = inputs.keys() & {"values", "future", "phases"}
    return {
        **inputs,
        **{name: inputs[name][:, extra:] for name in timed},
        "earlier": inputs["values"][:, :extra, :, 0],
    }
