"""Scores of alarms, and the thresholds that raise them."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd


class ByScope(NamedTuple):
    """Labels, thresholds or the like, for the nodes and for the network."""

    node: np.ndarray
    network: np.ndarray


def score_frame(labels: ByScope, **methods: tuple) -> pd.DataFrame:
    """Scores each method, and that of never raising an alarm.

    A method is a pair of ranks and thresholds, both by scope.
    """
    methods["never"] = ([0 * truth for truth in labels], (0, 0))
    return pd.DataFrame(
        {"scope": scope, "method": name, **score(truth, ranks[n], limits[n])}
        for n, (scope, truth) in enumerate(labels._asdict().items())
        for name, (ranks, limits) in methods.items()
    )


def score(
    labels: np.ndarray, ranks: np.ndarray, threshold: float
) -> dict[str, float]:
    """Scores the alarms `ranks > threshold`; NaN where a score is undefined.

    Cases whose label is NaN are left out. A rank of NaN is the lowest.
    """
    truth, ranks = _known(labels, ranks)
    alarms, count, events = ranks > threshold, len(truth), int(truth.sum())
    hits, false = np.sum(alarms & truth), np.sum(alarms & ~truth)
    auroc = average = math.nan
    if 0 < events < count:
        _, found, wrong = _curve(truth, ranks)
        auroc = np.trapezoid(found / events, wrong / wrong[-1])
        average = np.diff(found) @ (found[1:] / (found + wrong)[1:]) / events
    return {
        "tpr": _ratio(hits, events),
        "fpr": _ratio(false, count - events),
        "precision": _ratio(hits, hits + false),
        "accuracy": _ratio(np.sum(alarms == truth), count),
        "f1": _ratio(2 * hits, hits + false + events),
        "auroc": auroc,
        "average_precision": average,
        "events": events,
        "count": count,
    }


def choose_threshold(
    labels: np.ndarray, ranks: np.ndarray, fpr: float | None
) -> float:
    """Returns the threshold with the best F1, or the lowest within `fpr`."""
    truth, ranks = _known(labels, ranks)
    values, found, wrong = _curve(truth, ranks)
    if fpr is None:
        best = np.argmax(found / np.maximum(found + wrong + found[-1], 1))
    else:
        best = np.searchsorted(wrong, fpr * wrong[-1], "right") - 1
    # Halfway to the next value, so that a near miss later on still counts.
    return float(np.mean(np.r_[values[:1], values, -np.inf][best : best + 2]))


def _known(
    labels: np.ndarray, ranks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    known = np.isfinite(labels)
    ranks = np.nan_to_num(ranks[known].astype("float64"), nan=-1e300)
    return labels[known] > 0, ranks


def _curve(truth: np.ndarray, ranks: np.ndarray) -> list[np.ndarray]:
    """Returns the ranks, falling, and the true and false alarms above each.

    The counts have a last entry for all cases. scikit-learn's `roc_curve` takes
    4 times as long on a million cases, and a fit needs dozens of curves.
    """
    values, cases = np.unique(-ranks, return_counts=True)
    events = np.searchsorted(np.sort(-ranks[truth]), values, "right")
    return [
        -values,
        np.append(0, events),
        np.append(0, cases.cumsum() - events),
    ]


def _ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else math.nan
