"""Compares the model's scores with those of the naive forecasts."""

import pandas as pd

from keras_gnl.inference.pooling import pool_steps
from keras_gnl.report.findings import Findings
from keras_gnl.report.section import Section, number, pack, percent, time_texts

# A smaller gain over the best naive MAE does not count as skill.
SKILL_MARGIN = 0.02
LABELS = {"model": "Model", "last_value": "Last value", "seasonal": "Seasonal"}
FLATTERING = (
    "They are the table's validation rows. If the model was fitted to this "
    "table, they chose its weights and intervals, so the scores flatter it."
)


def skill_section(found: Findings) -> Section:
    """Answers whether the forecast is better than a naive one."""
    methods = {
        str(method): rows.drop(columns="method").set_index("step").astype(float)
        for method, rows in found.scores.sort_values("step").groupby(
            "method", observed=True
        )
    }
    if methods["seasonal"].equals(methods["last_value"]):
        del methods["seasonal"]
    mae = pd.DataFrame({m: methods[m]["mae"] for m in LABELS if m in methods})
    # Errors grow with the step, so methods are compared on the same steps.
    shared = mae.dropna(axis="columns", how="all").dropna().index
    totals = pd.DataFrame({m: pool_steps(methods[m].loc[shared]) for m in mae})

    first, last = time_texts(found.scored.iloc[[0, -1]])
    note = f"Scores the forecasts made from {first} to {last}. "
    note += "Training never saw these rows." if found.unseen else FLATTERING
    note += (
        " The table averages the steps at which all methods have a score. "
        "Last value repeats the latest observation."
    )
    if "seasonal" in methods:
        note += " Seasonal repeats the one from a season earlier."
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
            ]
            for method, total in totals.items()
        ],
    }
    verdict, answer = _verdict(totals.loc["mae"].dropna())
    return Section(verdict, answer, note, chart, not answer.startswith("Yes"))


def _verdict(mae: pd.Series) -> tuple[str, str]:
    """Words the comparison in short and in full, given each method's MAE."""
    if "model" not in mae or len(mae) < 2:
        return "Unknown", "Unknown: there are too few values to compare."
    rival = mae.drop("model").idxmin()
    model, naive = mae["model"], mae[rival]
    if model < naive * (1 - SKILL_MARGIN):
        gain = percent(1 - model / naive)
        word, short, relation = "Yes", f"{gain} less error", f"{gain} below"
    elif model <= naive * (1 + SKILL_MARGIN):
        margin = percent(SKILL_MARGIN)
        word, short, relation = "No", "about the same", f"within {margin} of"
    else:
        word, short, relation = "No", "it is worse", "above"
    return f"{word}, {short}", (
        f"{word}: the model's mean absolute error of {number(model)} is "
        f"{relation} that of the best naive forecast "
        f"({LABELS[rival].lower()}, {number(naive)})."
    )
