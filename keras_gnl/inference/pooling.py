"""Sums scores by step up as one score."""

import numpy as np
import pandas as pd


def pool_steps(steps: pd.DataFrame) -> pd.Series:
    """Averages one method's scores over steps, weighted by their counts."""
    values = steps.assign(rmse=steps["rmse"] ** 2)
    counts = values.notna().mul(steps["count"], axis="index")
    pooled = (values * counts).sum() / counts.sum()
    pooled["rmse"] = np.sqrt(pooled["rmse"])
    return pooled
