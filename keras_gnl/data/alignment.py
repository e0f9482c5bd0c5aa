"""Finds where in its seasons a table starts when its labels don't say.

Rows that are numbered from zero may have been cut from anywhere, so their
place is read off their values.
"""

import dataclasses

import numpy as np
import scipy.signal

from keras_gnl.data.seasons import Season, phases

MAX_NODES = 32
MIN_GAIN = 0.1
"""The labels stand unless a shift lowers the squared error by this share."""


@dataclasses.dataclass(frozen=True)
class Template:
    """The seasonal shape of some nodes, in standard units.

    Attributes:
        nodes: Their positions.
        spreads: Their standard deviations.
        weights: Array `(waves, nodes)` of weights on sines and cosines.
    """

    nodes: list[int]
    spreads: list[float]
    weights: list[list[float]]

    @classmethod
    def fit(
        cls, values: np.ndarray, clock: np.ndarray, seasons: list[Season]
    ) -> "Template":
        """Fits to one run `(rows, nodes)`, with NaN for missing values."""
        nodes = np.arange(values.shape[1])[:: values.shape[1] // MAX_NODES + 1]
        sample = np.ma.masked_invalid(values[:, nodes].astype("float64"))
        spreads = np.ma.masked_equal(sample.std(axis=0), 0).filled(1)
        standard = ((sample - sample.mean(axis=0)) / spreads).filled(0)
        weights = np.linalg.lstsq(_waves(clock, seasons), standard, rcond=0.01)
        return cls(nodes.tolist(), spreads.tolist(), weights[0].tolist())

    def moved(self, places: np.ndarray) -> "Template | None":
        """Returns it for the nodes' new `places`; -1 stands for none."""
        if not (kept := places[self.nodes] >= 0).any():
            return None
        parts = places[self.nodes], self.spreads, self.weights
        return Template(*(np.compress(kept, p, -1).tolist() for p in parts))

    def shift(
        self, values: np.ndarray, first: float, seasons: list[Season]
    ) -> int:
        """Returns the rows to add to a clock that starts at `first`.

        Only the first two cycles of `values` are read.
        """
        cycle = round(seasons[-1].period)
        sample = values[: max(2 * cycle, 24), self.nodes].astype("float64")
        sample = np.ma.masked_invalid(sample / self.spreads)
        seen = 1.0 - np.ma.getmaskarray(sample)
        sample = (sample - sample.mean(axis=0)).filled(0)
        clock = first + np.arange(cycle + len(sample) - 1)
        shape = _waves(clock, seasons) @ self.weights

        def slide(long: np.ndarray, short: np.ndarray) -> np.ndarray:
            return scipy.signal.fftconvolve(long, short[::-1], "valid", axes=0)

        # Squared error at each shift, with both sides centred.
        offsets = slide(shape, seen) ** 2 / seen.sum(axis=0).clip(1)
        errors = slide(shape**2, seen) - offsets - 2 * slide(shape, sample)
        errors = errors.sum(axis=1) + np.square(sample).sum()
        best = int(errors.argmin())
        return best if errors[best] < (1 - MIN_GAIN) * errors[0] - 1e-6 else 0


def _waves(clock: np.ndarray, seasons: list[Season]) -> np.ndarray:
    turns = np.hstack(
        [
            np.outer(phase, np.arange(1, season.harmonics + 1))
            for phase, season in zip(
                phases(clock, seasons).T, seasons, strict=True
            )
        ]
    )
    return np.hstack([np.sin(2 * np.pi * turns), np.cos(2 * np.pi * turns)])
