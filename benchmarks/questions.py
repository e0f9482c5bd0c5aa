"""Checks the calls that follow effects, and times them against forecasts.

The check needs statsmodels. Times are CPU seconds of a second call.
"""

import argparse
import time
from collections.abc import Callable

import numpy as np
import pandas as pd

import keras_gnl as gnl

STEPS, NUM_ORIGINS = 6, 50


def agreement(seed: int, max_minutes: float | None) -> dict[str, float]:
    """Returns the largest errors on a steady linear network of 8 series."""
    from statsmodels.tsa.api import VAR

    simulation = gnl.simulate.network(8, change="steady", seed=seed)
    table = simulation.table
    weights = simulation.weights(slice(1))[0] + 0.2 * np.eye(8)
    true = np.array([np.linalg.matrix_power(weights, n) for n in range(STEPS)])
    true_shares = np.square(true).sum(0) / np.square(true).sum((0, 1))
    peer = VAR(table.to_numpy()).fit(1)
    peer_responses = peer.irf(STEPS - 1).irfs.mT[1:]
    peer_shares = peer.fevd(STEPS).decomp[:, -1].T
    model = gnl.Forecaster(STEPS).fit(table, max_minutes=max_minutes, verbose=0)
    frame = model.responses(table, steps=STEPS - 1)
    found, lower, upper = (
        frame[name].to_numpy().reshape(8, 8, -1).transpose(2, 0, 1)
        for name in ("response", "lower", "upper")
    )
    shares = model.spillover(table)["share"].to_numpy().reshape(8, 8)
    misses = []
    for node, plain in enumerate(model.predict(table)["forecast"][:8]):
        scenario = pd.DataFrame({table.columns[node]: [plain + 3]})
        effects = model.what_if(table, scenario)["effect"].to_numpy()[8:]
        truth = 3 * true[1:, node].ravel()
        misses.append((np.abs(effects - truth).sum(), np.abs(truth).sum()))
    inside = (lower <= true[1:]) & (true[1:] <= upper)
    return {
        "responses - truth": np.abs(found - true[1:]).max(),
        "responses - statsmodels": np.abs(found - peer_responses).max(),
        "statsmodels - truth": np.abs(peer_responses - true[1:]).max(),
        "coverage of the bands": inside[true[1:] != 0].mean(),
        "shares - truth": np.abs(shares - true_shares).max(),
        "shares - statsmodels": np.abs(shares - peer_shares).max(),
        "what_if, relative": np.divide(*np.sum(misses, axis=0)),
    }


def seconds(call: Callable[[], object]) -> float:
    call()
    began = time.process_time()
    call()
    return time.process_time() - began


def costs(num_nodes: int) -> dict[str, float]:
    """Returns each call's time over that of forecasts of the same rows."""
    table = gnl.simulate.network(num_nodes, 800, "steady").table
    model = gnl.Forecaster(STEPS).fit(table, max_minutes=0, verbose=0)
    start, scenario = len(table) - NUM_ORIGINS, pd.DataFrame({"v1": [3.0]})
    one = seconds(lambda: model.predict(table))
    many = seconds(lambda: model.backtest(table, start))
    return {
        "explain": seconds(lambda: model.explain(table)) / one,
        "explain, span": seconds(lambda: model.explain(table, start)) / many,
        "what_if": seconds(lambda: model.what_if(table, scenario)) / one,
        "root_causes": seconds(lambda: model.root_causes(table, start)) / many,
        "root_causes, 5 rows": seconds(lambda: model.root_causes(table, 795))
        / seconds(lambda: model.backtest(table, 794)),
        "responses, seconds": seconds(lambda: model.responses(table)),
        "spillover, seconds": seconds(lambda: model.spillover(table)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", nargs="*", type=int, default=[0])
    parser.add_argument("--nodes", nargs="*", type=int, default=[20, 1000])
    parser.add_argument("--max-minutes", type=float, help="for the check's fit")
    flags = parser.parse_args()
    checked = {seed: agreement(seed, flags.max_minutes) for seed in flags.seeds}
    print(pd.DataFrame(checked).round(3).to_string())
    timed = {nodes: costs(nodes) for nodes in flags.nodes}
    print(pd.DataFrame(timed).round(1).to_string())


if __name__ == "__main__":
    main()
