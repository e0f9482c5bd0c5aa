"""A small network, and the ways in which a feed spoils it."""

import numpy as np
import pandas as pd

from tests.tables import hours

EDGES = {("a", "b"), ("b", "c"), ("d", "e")}


def network(seed=0, shock=0.0, tail=None):
    """Has the `EDGES`; `shock` hits `a` at row 500."""
    random = np.random.default_rng(seed)
    size = (1500, 6)
    values = random.standard_t(tail, size) if tail else random.normal(size=size)
    values[500, 0] += shock
    for row in range(1, 1500):
        values[row] += 0.5 * values[row - 1]
        values[row, [1, 2, 4]] += 0.6 * values[row - 1, [0, 1, 3]]
    return pd.DataFrame(50 + 3 * values, hours(1500), list("abcdef"))


def spoiled(table, kind, node, row, size):
    """Returns a copy with one fault, which begins or ends at `row`."""
    table, stretch = table.copy(), slice(row, row + 60)
    match kind:
        case "wild":
            table.iloc[row, node] = size
        case "wild row":
            table.iloc[row] = size
        case "launch":
            table.iloc[:row, node] = 0
        case "stuck":
            table.iloc[stretch, node] = size
        case "filled":
            table.iloc[row : row + 160] = table.iloc[row].to_numpy()
        case "interpolated":
            table.iloc[stretch, node] = np.linspace(40, 60, 60)
        case "shift":
            table.iloc[row:, node] += size
        case "missing":
            table.iloc[row:, node] = np.nan
    return table
