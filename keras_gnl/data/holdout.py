"""Keeps the tail of a table back, for scoring."""

from collections.abc import Mapping
from typing import Any

from keras_gnl.checks import check_number
from keras_gnl.data.tables import Tables, as_runs


class Holdout:
    """Holds back the last share of the rows or, for several runs, of them."""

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

    def covariates(self, runs: slice) -> dict[str, Any]:
        """Returns the covariates, cut to `runs` if they have runs."""
        found = {}
        for kind, table in self._covariates.items():
            parts = [] if table is None else list(as_runs(table).values())
            found[kind] = parts[runs] if len(parts) > 1 else table
        return found
