"""Tables 2 and 3 and Figures 3 and 4 of the GNL paper, with `gnl_paper`."""

import argparse
import json
import math
import sys
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from benchmarks import paper_runs
from benchmarks.paper_published import PUBLISHED
from keras_gnl.files import replacing

DATA_SETS = {"nasdaq100": paper_runs.nasdaq100, "metr_la": paper_runs.metr_la}
TITLES = {"nasdaq100": "Nasdaq-100", "metr_la": "METR-LA"}
HORIZONS = {
    "nasdaq100": ["1 day", "3 days", "5 days"],
    "metr_la": ["15 min", "30 min", "60 min"],
}
METHODS = ["F", "PW", "PG", "APG"]
ABLATIONS = ["NL", "NG", "Fix"]

Runs = dict[str, dict[str, Any]]


def variants(beta: float) -> Runs:
    """Returns each run's options. The paper's plain GNL is GNL-PW."""
    return {
        **{name: {"method": name.lower()} for name in METHODS},
        "NL": {"method": "pw", "beta": 0.0},
        "NG": {"method": "pw", "attention": "none"},
        "Fix": {"method": "pw", "attention": "mean"},
        "seed": {"method": "pw", "seed": 1},
        "less": {"method": "pw", "beta": beta / 10},
        "more": {"method": "pw", "beta": beta * 10},
    }


def run_all(name: str, flags: argparse.Namespace) -> Runs:
    """Returns the chosen runs on one data set; finished ones are read back."""
    data, runs = DATA_SETS[name](flags.data), {}
    for variant, options in variants(data.settings["beta"]).items():
        if variant not in flags.variants:
            continue
        budget = f"{flags.epochs}-{flags.minutes:g}"
        path = flags.out / f"{name}-{variant}-{budget}.json"
        if not path.exists():
            print(f"Training {name}, {variant}", file=sys.stderr)
            result = paper_runs.run(
                data, flags.epochs, flags.minutes, **options
            )
            result["beta"] = {**data.settings, **options}["beta"]
            with replacing(path) as draft:
                draft.write_text(json.dumps(result))
        runs[variant] = json.loads(path.read_text())
    return runs


def table(name: str, runs: Runs) -> str:
    """Returns Markdown with the published scores beside ours."""
    digits = 3 if name == "nasdaq100" else 2

    def cells(scores: Any) -> list[str]:
        values = list(map(float, scores))
        return [
            f"{mae:.{digits}f} / {rmse:.{digits}f} / {r2:.3f}"
            for mae, rmse, r2 in (values[n : n + 3] for n in (0, 3, 6))
        ]

    rows = [[TITLES[name], "Source", *HORIZONS[name], "Passes"], ["---"] * 6]
    rows.append(["Last value", "ours", *cells(runs["PW"]["last_value"]), ""])
    for variant in METHODS + ABLATIONS:
        published = PUBLISHED[name][variant].split()
        rows.append([f"GNL-{variant}", "published", *cells(published), ""])
        for source, run in [("ours", variant), ("another seed", "seed")]:
            if run == variant or variant == "PW":
                passes = f"{runs[run]['passes']:.0f}"
                rows.append(["", source, *cells(runs[run]["model"]), passes])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def curves(results: dict[str, Runs], sample: str, names: list[str]) -> Figure:
    """Draws the named runs' loss on `sample`, one panel for each data set."""
    figure = Figure((4.5 * len(results), 3.2), layout="constrained")
    panels = figure.subplots(1, len(results), squeeze=False)[0]
    for axes, (name, runs) in zip(panels, results.items(), strict=True):
        for variant in names:
            run = runs[variant]
            label = variant if names == METHODS else f"β = {run['beta']:g}"
            points = run["curves"]["step"], run["curves"][sample]
            axes.plot(*points, marker=".", label=label)
        axes.set(title=TITLES[name], xlabel="step")
        axes.set_ylabel(f"{sample} MSE of z-scores")
        axes.legend()
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--epochs", type=int, default=100)
    parser.add_argument(
        "--minutes", type=float, default=math.inf, help="limit of each run"
    )
    names = list(variants(0))
    parser.add_argument(
        "--variants",
        nargs="+",
        choices=names,
        default=names,
        help="trains only these, so that processes can share the work",
    )
    parser.add_argument(
        "--sets", nargs="+", choices=DATA_SETS, default=list(DATA_SETS)
    )
    flags = parser.parse_args()
    results = {name: run_all(name, flags) for name in flags.sets}
    if set(flags.variants) != set(names):
        return
    for name, runs in results.items():
        print(table(name, runs), end="\n\n")
        for method in METHODS:
            print(f"{method}: {runs[method]['zero_share']:.0%} zero weights")
        seconds = sum(run["seconds"] for run in runs.values())
        print(f"{len(runs)} runs in {seconds:.0f} s\n")
    figures = {
        "paper-methods.png": curves(results, "training", METHODS),
        "paper-betas.png": curves(
            results, "test", ["NL", "less", "PW", "more"]
        ),
    }
    for file, figure in figures.items():
        figure.savefig(flags.out / file, dpi=90)


if __name__ == "__main__":
    main()
