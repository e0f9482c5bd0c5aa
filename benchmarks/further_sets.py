"""Default settings on many kinds of real table, beside simple forecasts.

Each table's last fifth is the test tail. Scores are the MAE over that of the
best naive forecast at the same step, averaged over the steps.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.further_tables import Case, blind, development
from benchmarks.trial import Trial

GROUPS = {"development": development, "blind": blind}


def score(case: Case, max_minutes: float | None) -> dict[str, object]:
    """Returns one row of the results."""
    early = case.table.iloc[: len(case.table) // 2]
    table = case.table.loc[:, early.notna().any()]
    trial = Trial(table, case.horizon, max_minutes)
    forecasts = trial.simple_forecasts(case.periods)
    errors = trial.errors({"gnl": trial.forecasts(), **forecasts})
    ratios = errors / errors.drop(["gnl", "ridge_var"]).min()
    return {
        "table": case.name,
        "rows": len(table),
        "nodes": table.shape[1],
        "horizon": case.horizon,
        "gnl": ratios.loc["gnl"].mean(),
        "worst_step": ratios.loc["gnl"].max(),
        "coverage": trial.coverage(),
        "ridge_var": ratios.loc["ridge_var"].mean(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--r-library", type=Path, required=True)
    parser.add_argument("--groups", nargs="+", choices=GROUPS, default=GROUPS)
    parser.add_argument("--max-minutes", type=float, help="Limits each fit.")
    flags = parser.parse_args()
    for group in flags.groups:
        cases = GROUPS[group](flags.data, flags.r_library)
        rows = pd.DataFrame(score(case, flags.max_minutes) for case in cases)
        means = np.exp(np.log(rows[["gnl", "ridge_var"]]).mean())
        print(rows.round(3).to_string(index=False))
        print(f"Geometric means, {group}: {means.round(3).to_dict()}\n")


if __name__ == "__main__":
    main()
