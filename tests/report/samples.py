"""Reports' tables that are made up, so that no model has to be fitted."""

import numpy as np
import pandas as pd

from keras_gnl.report.data import Graphs, ReportData


def make_scores(model=(1, 2), last_value=(2, 4), seasonal=(3, 3), held=0.88):
    methods = {"model": model, "last_value": last_value, "seasonal": seasonal}
    return pd.DataFrame(
        {
            "method": method,
            "step": step,
            "mae": mae,
            "rmse": 2 * mae,
            "mape": 10 * mae,
            "r2": np.nan,
            "coverage": held if method == "model" else np.nan,
            "count": count,
        }
        for method, errors in methods.items()
        for step, mae, count in zip((1, 2), errors, (30, 10), strict=True)
    )


def make_forecast(nodes, times):
    """Forecasts `step * (position + 1)` for each node, give or take 1."""
    steps = np.arange(1, len(times) + 1)
    values = np.outer(steps, np.arange(1.0, len(nodes) + 1)).ravel()
    values = values.astype("float32")
    return pd.DataFrame(
        {
            "time": pd.Index(times).repeat(len(nodes)),
            "step": steps.repeat(len(nodes)),
            "node": list(nodes) * len(times),
            "forecast": values,
            "lower": values - 1,
            "upper": values + 1,
        }
    )


def make_graphs(edges, times=range(6)):
    rows = [
        (time, source, target, weight)
        for (source, target), weights in edges.items()
        for time, weight in zip(times, weights, strict=True)
        if weight
    ]
    return Graphs(
        pd.DataFrame(rows, columns=["time", "source", "target", "weight"]),
        pd.DataFrame({"time": times}),
    )


def make_changes(*rows):
    columns = ["time", "source", "target", "change", "p_value"]
    return pd.DataFrame(rows, columns=columns)


def make_parts(*rows):
    columns = ["step", "node", "part", "source", "contribution"]
    return pd.DataFrame(rows, columns=columns)


def small(nodes=("a", "b", "c"), **changes):
    """The first node drives the second, and the last loses to naive."""
    values = np.outer([1.0, 0, 1, 0, 1, 0], np.ones(len(nodes)))
    times = pd.DataFrame({"time": [3, 4]})
    mae = [1.0] * (len(nodes) - 1) + [3.0]
    return ReportData(
        history=pd.DataFrame(values, columns=list(nodes)),
        runs=[None],
        forecast=make_forecast(nodes, [6, 7]),
        coverage=0.9,
        scores=make_scores(),
        scored=times,
        unseen=True,
        by_origin=times.assign(count=[20, 20], covered=[20, 15]),
        by_node=pd.DataFrame({"mae": mae, "naive": 2.0, "coverage": 0.88}),
        reliance=0.25,
        lagged=make_graphs({(nodes[0], nodes[1]): [0.5] * 6}),
        same_step=None,
        changes=make_changes(),
        set_aside=pd.DataFrame(),
        parts=None,
    )._replace(**changes)


def large(count, horizon=24, drivers=10, rows=5_000_000):
    """Random walks, whose graph is redrawn two thirds of the way along."""
    random = np.random.default_rng(0)
    nodes = pd.Index([f"sensor {node:06}" for node in range(count)])
    index = pd.date_range("2024", periods=200 + horizon, freq="h")
    walks = random.standard_normal((len(index), count), "f4").cumsum(axis=0)
    forecast = make_forecast(nodes, index[200:])
    for column, shift in [("forecast", 0), ("lower", -2), ("upper", 2)]:
        width = shift * np.sqrt(forecast["step"], dtype="float32")
        forecast[column] = walks[200:].ravel() + width
    pairs = count * drivers
    times = index[: min(200, rows // pairs)]
    target = np.arange(pairs) // drivers
    source = (target + 1 + 7 * (np.arange(pairs) % drivers)) % count
    late = np.arange(len(times)) > 2 * len(times) // 3
    weights = random.laplace(0, 0.07, (2, pairs))[late.astype(int)]
    edges = {
        "time": times.repeat(pairs),
        "source": nodes[np.tile(source, len(times))],
        "target": nodes[np.tile(target, len(times))],
        "weight": weights.ravel(),
    }
    mae = random.lognormal(0.4, 0.2, count)
    own = [(node, part) for node in nodes for part in ("level", "own")]
    terms = pd.concat(
        [
            pd.DataFrame(own, columns=["node", "part"]),
            pd.DataFrame({"node": nodes[target], "source": nodes[source]}),
        ]
    ).fillna({"part": "edge"})
    parts = pd.concat(
        terms.assign(step=step, contribution=random.normal(size=len(terms)))
        for step in (1, horizon)
    )
    return small(
        history=pd.DataFrame(walks[:200], index[:200], nodes),
        forecast=forecast,
        parts=parts.reset_index(drop=True),
        by_node=pd.DataFrame({"mae": mae, "naive": 2.0, "coverage": 0.88}),
        lagged=Graphs(pd.DataFrame(edges), pd.DataFrame({"time": times})),
    )
