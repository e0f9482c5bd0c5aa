"""Says how far the intervals, each series' forecast and the graph hold."""

import numpy as np
import pandas as pd

from keras_gnl.report.findings import Findings
from keras_gnl.report.section import (
    Section,
    counted,
    pack,
    percent,
    time_texts,
)
from keras_gnl.report.skill import SKILL_MARGIN

COVERAGE_MARGIN = 0.03
"""Intervals keep their promise when they come this close to it."""

NUM_SPELLS = 12
NUM_BARS = 12
NUM_WEAKEST = 5
MEANING = (
    "An edge says that one series' past helps predict another, given the rest "
    "of the table. It is no proof of cause: something outside the table may "
    "drive both. Of two similar series only one may get the edge, and an "
    "effect faster than one row gives no arrow."
)


def error_ratios(found: Findings) -> pd.Series:
    """Returns each scored series' MAE over its naive one, the worst first."""
    naive = found.by_node["naive"]
    ratios = found.by_node["mae"] / naive.where(naive > 0)
    return ratios.dropna().sort_values(ascending=False, kind="stable")


def trust_section(found: Findings, shown: np.ndarray) -> Section:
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
    chart = {
        **_spells(found.by_origin),
        "promise": found.coverage,
        "counts": counts.tolist(),
        "bounds": bounds.tolist(),
        "weakest": losses.index[losses.index.isin(shown)][
            :NUM_WEAKEST
        ].tolist(),
        "series": pack(found.by_node.iloc[shown].to_numpy()),
        "points": points,
    }
    note = (
        "Each series is set against the better of its naive forecasts; within "
        f"{percent(SKILL_MARGIN)} is a tie. All figures are of the scored "
        "rows, and say nothing of a future unlike them."
    )
    if len(found.by_origin) < len(found.scored):
        note += (
            " The charts, the counts of series and the use of the graph rest "
            f"on {len(found.by_origin):,} of {len(found.scored):,} forecasts."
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


def _spells(by_origin: pd.DataFrame) -> dict:
    """Returns the coverage in a few spells of equal length, and their names."""
    spell = np.arange(len(by_origin)) * NUM_SPELLS // len(by_origin)
    sums = by_origin[["covered", "count"]].groupby(spell).sum()
    return {
        "times": time_texts(by_origin.groupby(spell).head(1)),
        "coverage": pack((sums["covered"] / sums["count"]).to_numpy()),
    }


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
            "forecast leans on the graph, which is evidence for it."
        )
    return (
        f"{opening} {'falls' if rise < 0 else 'rises'} by {percent(abs(rise))} "
        "for the average series. The forecast gains little from the graph, so "
        "take its edges as hints."
    )
