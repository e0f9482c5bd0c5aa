"""The forecasts that need no model, which a model has to beat."""

import numpy as np
import pandas as pd

from keras_gnl.data.panel import Panel
from keras_gnl.inference.predictor import Predictor


class Naive:
    """Forecasts a panel by its last values, and by its shortest season.

    Attributes:
        latest: The last value observed in the run, `(rows, nodes)`.
    """

    def __init__(self, predictor: Predictor, panel: Panel) -> None:
        seasons = predictor.schema.seasons
        steps = np.arange(1, predictor.horizon + 1)
        period = seasons[0].rows if seasons else 1
        self._back = steps - period * np.ceil(steps / period).astype(int)
        self._panel = panel
        self._runs = panel.run_numbers(np.arange(len(panel.values)))
        values = pd.DataFrame(panel.values)
        self.latest = values.groupby(self._runs).ffill().to_numpy()

    def __call__(self, origins: np.ndarray) -> dict[str, np.ndarray]:
        """Returns `last_value` and `seasonal`, `(origins, 1 or steps, nodes)`.

        Where the value whole periods earlier is missing, or there is no
        season, the seasonal forecast is the last value too.
        """
        last = self.latest[origins, None]
        earlier = origins[:, None] + self._back
        in_run = self._panel.run_numbers(earlier) == self._runs[origins, None]
        seasonal = self._panel.values[earlier.clip(0)]
        known = in_run[..., None] & np.isfinite(seasonal)
        return {"last_value": last, "seasonal": np.where(known, seasonal, last)}
