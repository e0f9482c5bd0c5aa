"""A grid of cells over a map."""

import dataclasses
import itertools
import math

import numpy as np
import pandas as pd

from keras_gnl.checks import check_count, check_number

MAX_CELLS = 100_000


@dataclasses.dataclass(frozen=True)
class Grid:
    """Equal cells, named `x0y0` in the south-west to `x15y15` and so on.

    A cell holds its western and southern borders; the outermost cells hold
    the grid's other borders too.

    Attributes:
        bounds: West, east, south and north, in the units of the coordinates.
        shape: Cells from west to east, and from south to north.
        coordinates: The two columns that locate an event, eastward first.

    Example:

    >>> grid = Grid((-120, -116, 32, 36), (2, 2))
    >>> grid.centers().loc["x1y0"].tolist()
    [-117.0, 33.0]
    >>> len(grid.adjacency())
    12
    """

    bounds: tuple[float, float, float, float]
    shape: tuple[int, int] = (16, 16)
    coordinates: tuple[str, str] = ("longitude", "latitude")

    def __post_init__(self) -> None:
        given = (self.bounds, self.shape, self.coordinates)
        if [np.shape(part) for part in given] != [(4,), (2,), (2,)]:
            raise ValueError(
                "A grid takes four `bounds`, two counts as `shape` and two "
                f"names as `coordinates`. Received: {self}"
            )
        west, east, south, north = (
            check_number("bounds", bound, -1e30) for bound in self.bounds
        )
        if west >= east or south >= north:
            raise ValueError(
                "`bounds` must be west, east, south, north, with west < east "
                f"and south < north. Received: bounds={self.bounds}"
            )
        if math.prod(check_count("shape", n) for n in self.shape) > MAX_CELLS:
            raise ValueError(
                f"A grid can have at most {MAX_CELLS:,} cells. "
                f"Received: shape={self.shape}"
            )

    @property
    def nodes(self) -> list[str]:
        """The names of the cells."""
        return [f"x{x}y{y}" for x, y in np.ndindex(*self.shape)]

    def centers(self) -> pd.DataFrame:
        """Returns the coordinates of each cell, as `plots.network` takes."""
        middles = [(edges[:-1] + edges[1:]) / 2 for edges in self._borders()]
        return pd.DataFrame(
            itertools.product(*middles),
            pd.Index(self.nodes, name="node"),
            list(self.coordinates),
        )

    def adjacency(self) -> pd.DataFrame:
        """Returns `source, target` for cells that share a side or a corner."""
        width, height = self.shape
        pairs = [
            (f"x{x}y{y}", f"x{x + i}y{y + j}")
            for x, y in np.ndindex(width, height)
            for i, j in itertools.product((-1, 0, 1), repeat=2)
            if (i or j) and 0 <= x + i < width and 0 <= y + j < height
        ]
        return pd.DataFrame(pairs, columns=["source", "target"])

    def locate(self, points: np.ndarray) -> np.ndarray:
        """Returns the place in `nodes` of points `(count, 2)`; -1 outside."""
        inside, places = np.ones(len(points), bool), []
        for values, edges in zip(points.T, self._borders(), strict=True):
            inside &= (values >= edges[0]) & (values <= edges[-1])
            places.append(np.searchsorted(edges[1:-1], values, "right"))
        return np.where(inside, places[0] * self.shape[1] + places[1], -1)

    def _borders(self) -> list[np.ndarray]:
        # Rounded, so that a point at 0.3 lies on the third border of tenths.
        return [
            np.linspace(low, high, count + 1).round(12)
            for (low, high), count in zip(
                np.reshape(self.bounds, (2, 2)), self.shape, strict=True
            )
        ]
