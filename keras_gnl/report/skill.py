"""Compares the model's scores with those of the naive forecasts."""

import numpy as np
import pandas as pd

from keras_gnl.report.section import Section, number, pack, percent

# A smaller gain over the best naive MAE does not count as skill.
SKILL_MARGIN = 0.02
LABELS = {"model": "Model", "last_value": "Last value", "seasonal": "Seasonal"}


def skill_section(scores: pd.DataFrame, coverage: float) -> Section:
    """Answers whether the forecast is better than a naive one."""
    methods = {
        str(method): rows.drop(columns="method").set_index("step").astype(float)
        for method, rows in scores.sort_values("step").groupby(
            "method", observed=True
        )
    }
    if methods["seasonal"].equals(methods["last_value"]):
        del methods["seasonal"]
    mae = pd.DataFrame({m: methods[m]["mae"] for m in LABELS if m in methods})
    # Errors grow with the step, so methods are compared on the same steps.
    shared = mae.dropna(axis="columns", how="all").dropna().index
    totals = pd.DataFrame({m: pool_steps(methods[m].loc[shared]) for m in mae})

    note = (
        "Measured on a test tail that training never saw. The table averages "
        "the steps at which the methods all have a score. Last value repeats "
        "the latest observation."
    )
    if "seasonal" in methods:
        note += " Seasonal repeats the one from a season earlier."
    note += (
        " Coverage is the share of true values inside the interval, which "
        f"aims for {percent(coverage)}."
    )
    chart = {
        "methods": [LABELS[method] for method in mae],
        "steps": mae.index.tolist(),
        "mae": pack(mae.to_numpy().T),
        "table": [
            [
                LABELS[method],
                number(total["mae"]),
                number(total["rmse"]),
                percent(total["mape"] / 100),
                number(total["r2"], 3),
                percent(total["coverage"]),
            ]
            for method, total in totals.items()
        ],
    }
    return Section(_verdict(totals.loc["mae"].dropna()), note, chart)


def pool_steps(steps: pd.DataFrame) -> pd.Series:
    """Averages one method's scores over steps, weighted by their counts."""
    values = steps.assign(rmse=steps["rmse"] ** 2)
    counts = values.notna().mul(steps["count"], axis="index")
    pooled = (values * counts).sum() / counts.sum()
    pooled["rmse"] = np.sqrt(pooled["rmse"])
    return pooled


def _verdict(mae: pd.Series) -> str:
    """Words the comparison, given the MAE of each method that has one."""
    if "model" not in mae or len(mae) < 2:
        return "Unknown: the test tail has too few values to compare."
    rival = mae.drop("model").idxmin()
    model, naive = mae["model"], mae[rival]
    if model < naive * (1 - SKILL_MARGIN):
        verdict, relation = "Yes", f"{percent(1 - model / naive)} below"
    elif model <= naive * (1 + SKILL_MARGIN):
        verdict, relation = "No", f"within {percent(SKILL_MARGIN)} of"
    else:
        verdict, relation = "No", "above"
    return (
        f"{verdict}: the model's mean absolute error of {number(model)} is "
        f"{relation} that of the best naive forecast "
        f"({LABELS[rival].lower()}, {number(naive)})."
    )
