"""How often `root_causes` names the origin of a fault, beside z-scores.

PetShop and Sock Shop are read from `--data`.
"""

import argparse
import itertools
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import keras_gnl as gnl
from benchmarks import incidents
from benchmarks.incidents import Incident

type Network = tuple[pd.DataFrame, pd.DataFrame | None, Iterator[Incident]]
"""Normal rows, any known links, and incidents."""


def simulated(seed: int, _: Path) -> Iterator[tuple[str, Network]]:
    for lag, fault in itertools.product([1, 0], ["spike", "lasting"]):
        normal, links, cases = incidents.cascade(seed, lag, fault)
        yield f"cascade, lag {lag}, {fault}", (normal, None, cases)
    yield "services", incidents.services(seed)


def pet_shop(_: int, data: Path) -> Iterator[tuple[str, Network]]:
    """Each incident's five rows follow the normal ones, in its own metric."""
    normal, issues = (
        pd.read_parquet(data / f"low_traffic_{name}.parquet")
        for name in ("normal", "issues")
    )
    labels = pd.read_csv(data / "low_traffic_labels.csv")
    # Delay and failure flow from the callee to the caller.
    calls = pd.read_csv(data / "low_traffic_calls.csv")
    calls = calls.rename(columns={"callee": "source", "caller": "target"})
    for (metric, statistic), cases in labels.groupby(["metric", "statistic"]):
        suffix = f"|{metric}|{statistic}"
        known = normal.filter(like=suffix).dropna(axis=1, how="all")
        known = known.reset_index(drop=True)
        names = known.columns.str.removesuffix(suffix)
        found = (
            Incident(
                pd.concat(
                    [known, issues[issues["case"] == case.case]],
                    ignore_index=True,
                )[known.columns].set_axis(names, axis=1),
                len(known),
                case.root_cause,
                case.target,
            )
            for case in cases.itertuples()
        )
        links = calls[calls.isin(set(names)).all(axis=1)]
        network = known.set_axis(names, axis=1), links, iter(list(found))
        yield f"PetShop, {metric}", network


def sock_shop(_: int, data: Path) -> Iterator[tuple[str, Network]]:
    """Each fault has its own normal rows. A metric stands for its service."""
    for _, rows in pd.read_parquet(data / "sock_shop.parquet").groupby("case"):
        table = rows.select_dtypes("number").reset_index(drop=True)
        normal = table[(rows["phase"] == "normal").to_numpy()]
        normal = normal.dropna(axis=1, how="all")
        faulty = table[(rows["phase"] != "normal").to_numpy()]
        table = pd.concat([normal, faulty], ignore_index=True)[normal.columns]
        case = Incident(table, len(normal), rows["root_cause"].iloc[0])
        yield "Sock Shop", (table[: len(normal)], None, iter([case]))


SETS: dict[str, Callable] = {
    "simulated": simulated,
    "pet_shop": pet_shop,
    "sock_shop": sock_shop,
}


def places(forecaster: gnl.Forecaster, case: Incident) -> dict[str, int]:
    """Returns the cause's place in each method's list, counted from 1."""
    normal, faulty = case.table[: case.start], case.table[case.start :]
    # Without the floor, any twitch of a constant series would come first.
    spread = np.fmax(normal.std(), 1e-3 * normal.mean().abs() + 1e-9)
    z = (faulty - normal.mean()) / spread
    asked: dict[str, str | None] = {"root_causes": None}
    if case.target:
        asked["root_causes, with target"] = case.target
    lists = {"z-score": z.abs().max().sort_values(ascending=False).index}
    for method, target in asked.items():
        found = forecaster.root_causes(case.table, case.start, target=target)
        lists[method] = pd.Index(found["node"])
    if case.cause not in case.table:
        lists = {k: v.str.split("_").str[0].unique() for k, v in lists.items()}
    return {
        method: 1
        + names.append(pd.Index([case.cause])).tolist().index(case.cause)
        for method, names in lists.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--data", type=Path, help="the folder of the incidents")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--max-minutes", type=float, help="for each fit")
    flags, rows = parser.parse_args(), []
    for kind, seed in itertools.product(flags.sets, flags.seeds):
        for name, (normal, links, cases) in SETS[kind](seed, flags.data):
            forecaster = gnl.Forecaster(seed=seed).fit(
                normal, links, max_minutes=flags.max_minutes, verbose=0
            )
            for case in cases:
                found = places(forecaster, case).items()
                rows += [(name, method, place) for method, place in found]
    frame = pd.DataFrame(rows, columns=["incidents", "method", "place"])
    scores = frame.groupby(["incidents", "method"], sort=False)["place"].agg(
        cases="size",
        first=lambda place: np.mean(place == 1),
        top_3=lambda place: np.mean(place <= 3),
        mean_top_1_to_5=lambda place: np.mean((6 - place).clip(0) / 5),
    )
    print(scores.round(2).to_string())


if __name__ == "__main__":
    main()
