"""Keeps the tail of a table back, for scoring."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from keras_gnl.checks import check_number
from keras_gnl.data.tables import Tables, as_runs


class Holdout:
    """Holds back the last share of the rows or, for several runs, of them.

    The `attrs["late"]` of `training` name the series that begin in the tail,
    so that a fit does not refuse them as empty.
    """

    def __init__(
        self,
        table: Tables,
        share: float,
        covariates: Mapping[str, Tables | None],
    ) -> None:
        runs = list(as_runs(table).values())
        total = len(runs) if len(runs) > 1 else len(runs[0])
        held = max(1, round(check_number("test", share, 0, 1) * total))
        self.kept = kept = total - held
        if not share or kept < 1:
            raise ValueError(
                "`test` must leave rows both to fit and to score. "
                f"Received: test={share}"
            )
        self._covariates = covariates
        if len(runs) > 1:
            self.training, self.test = runs[:kept], runs[kept:]
            self.start = None
        else:
            self.training, self.test = runs[0].iloc[:kept], runs[0]
            self.start = runs[0].index[kept - 1]
        parts: list = runs[:kept] if len(runs) > 1 else [self.training]
        early, ever = (
            pd.concat([run.notna().any() for run in some], axis=1).any(axis=1)
            for some in (parts, runs)
        )
        if late := ever.index[ever > early.reindex(ever.index)].tolist():
            parts[0].attrs["late"] = late

    def covariates(self, runs: slice) -> dict[str, Any]:
        """Returns the covariates, cut to `runs` if they have runs."""
        found = {}
        for kind, table in self._covariates.items():
            parts = [] if table is None else list(as_runs(table).values())
            found[kind] = parts[runs] if len(parts) > 1 else table
        return found
