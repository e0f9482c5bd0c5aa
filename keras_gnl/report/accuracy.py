"""Says whether the model beats naive forecasts, and how far to trust it."""

import numpy as np
import pandas as pd

from keras_gnl.cleaning.panels import summary
from keras_gnl.inference.evaluation import pool_steps
from keras_gnl.report.data import ReportData
from keras_gnl.report.section import (
    Section,
    counted,
    number,
    pack,
    percent,
    quoted,
    time_texts,
)

# A smaller gain over the best naive MAE does not count as skill.
SKILL_MARGIN = 0.02
LABELS = {
    "model": "Model",
    "last_value": "Last value",
    "seasonal": "Seasonal",
    "median": "Median",
}
FLATTERING = (
    "The model may have learned from these rows, so the scores flatter it."
)
COVERAGE_MARGIN = 0.03
"""Intervals keep their promise when they come this close to it."""

NUM_SEGMENTS = 12
NUM_BARS = 12
NUM_WEAKEST = 5
MEANING = (
    "An edge says that one series' past helps predict another, given the rest "
    "of the table. It is no proof of cause: something outside the table may "
    "drive both. Of two similar series only one may get the edge, and an "
    "effect faster than one row gives no arrow."
)


def skill_section(found: ReportData) -> Section:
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
    note += " Median is each series' median in the rows that were fitted."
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


def error_ratios(found: ReportData) -> pd.Series:
    """Returns each scored series' MAE over its naive one, the worst first."""
    naive = found.by_node["naive"]
    ratios = found.by_node["mae"] / naive.where(naive > 0)
    return ratios.dropna().sort_values(ascending=False, kind="stable")


def trust_section(found: ReportData, shown: np.ndarray) -> Section:
    """Answers how far the rest can be trusted."""
    steps = found.scores.query("method == 'model' and count > 0")
    steps = steps.dropna(subset="coverage")
    if steps.empty:
        return Section("Unknown", "Unknown: no value was scored.", warns=True)
    held = np.average(steps["coverage"], weights=steps["count"])
    promise = percent(found.coverage)
    judged = _judge(held, found.coverage, steps["count"].max())
    ratios = error_ratios(found)
    wins = (ratios < 1 - SKILL_MARGIN).sum()
    losses = ratios[ratios > 1 + SKILL_MARGIN]
    answer = (
        f"The {promise} intervals held {percent(held)} of the true values, "
        f"{judged}. The model beats naive on {wins:,} of {len(ratios):,} "
        f"series, and loses on {f'{len(losses):,}' if len(losses) else 'none'}."
    )
    points = [["Steps ahead", _steps(found.scores, steps["coverage"])]]
    if len(by_node := found.by_node["coverage"].dropna()):
        name = quoted(found.history.columns[by_node.idxmin()])
        points.append(["Lowest coverage", f"{name}: {percent(by_node.min())}."])
    if len(found.set_aside):
        points.append(["Faults in the table", summary(found.set_aside)])
    if found.lagged:
        if len(found.lagged.edges) and not np.isnan(found.reliance):
            points.append(["Use of the graph", _reliance(found.reliance)])
        points.append(["What an edge is not", MEANING])
    # Bars part at a tie, and the last holds all that are twice as bad or more.
    excess = (ratios.to_numpy() - 1).clip(max=1)
    width = np.abs(excess).max(initial=0.05) / NUM_BARS
    counts, bounds = np.histogram(
        excess, (1 + 1e-6) * width * np.arange(-NUM_BARS, NUM_BARS + 1)
    )
    count = len(found.by_origin)
    segments = found.by_origin.groupby(np.arange(count) * NUM_SEGMENTS // count)
    sums = segments[["covered", "count"]].sum()
    weakest = ratios.index[ratios.index.isin(shown)][:NUM_WEAKEST]
    chart = {
        "times": time_texts(segments.head(1)),
        "coverage": pack((sums["covered"] / sums["count"]).to_numpy()),
        "promise": found.coverage,
        "counts": counts.tolist(),
        "bounds": bounds.tolist(),
        "weakest": weakest.tolist(),
        "series": pack(found.by_node.iloc[shown].to_numpy()),
        "points": points,
    }
    note = (
        "Each series is set against the best of its naive forecasts; within "
        f"{percent(SKILL_MARGIN)} is a tie. All figures are of the scored "
        "rows, and say nothing of a future unlike them."
    )
    verdict = f"{promise} intervals held {percent(held)}"
    warns = judged.endswith("narrow") or len(losses) > wins
    return Section(verdict, answer, note, chart, bool(warns))


def _judge(held: float, promise: float, count: int) -> str:
    """Words a share of `count` values that was `held`, against its promise."""
    gap = held - promise
    if abs(gap) <= COVERAGE_MARGIN:
        return "as promised"
    if abs(gap) <= 2 * np.sqrt(promise * (1 - promise) / count):
        return "but these are too few to judge by"
    return f"so they are too {'wide' if gap > 0 else 'narrow'}"


def _steps(scores: pd.DataFrame, coverage: pd.Series) -> str:
    mae = scores.pivot(index="step", columns="method", values="mae")
    model = mae.pop("model")
    lost = mae.index[model > mae.min(axis=1) * (1 + SKILL_MARGIN)]
    text = "The model loses to naive at no step."
    if len(lost):
        text = (
            f"The model loses to naive at {len(lost)} of "
            f"{counted(len(mae), 'step')}, first at step {lost[0]}."
        )
    if len(coverage) > 1:
        text += (
            f" From step to step, the intervals held {percent(coverage.min())} "
            f"to {percent(coverage.max())}."
        )
    return text


def _reliance(rise: float) -> str:
    opening = "With all edges switched off and nothing refitted, the error"
    if rise > SKILL_MARGIN:
        return (
            f"{opening} rises by {percent(rise)} for the average series. The "
            "forecast leans on the graph, though a model fitted without it "
            "would lose less."
        )
    return (
        f"{opening} {'falls' if rise < 0 else 'rises'} by {percent(abs(rise))} "
        "for the average series. The forecast gains little from the graph, so "
        "take its edges as hints."
    )
