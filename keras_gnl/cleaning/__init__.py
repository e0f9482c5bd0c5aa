"""Keeps faults of a feed from the model.

| Module | Job |
|---|---|
| `faults` | Finds stuck stretches, outliers and level shifts in one series |
| `panels` | Cleans the rows to fit, with hindsight, and lists what it did |

`layers.InputGuard` does the like for a window, row by row.
"""
