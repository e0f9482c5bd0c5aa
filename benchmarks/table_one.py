"""Table 1 of the GNL paper, with every model at an equal time budget.

Each model's result is a file in `--out`. A model that has one is not run again,
so a stopped run resumes, and processes with different `--models` share the
work. The table holds all the results in the folder.
"""

import argparse
import dataclasses
import json
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import keras_gnl as gnl
from benchmarks.metr_la import test_origins
from keras_gnl.files import replacing
from keras_gnl.inference.evaluation import PooledScores
from keras_gnl.models import MODELS

SCORES = ["mae", "rmse", "r2"]
PUBLISHED = {
    "metr_la": {
        "linear": "3.48/6.80/0.800 4.12/7.96/0.723 5.15/9.36/0.615",
        "glasso": "3.44/6.85/0.797 4.05/8.07/0.715 5.04/9.55/0.599",
        "tvgl": "3.44/6.86/0.797 4.05/8.07/0.715 5.04/9.57/0.597",
        "lstm": "3.37/6.70/0.806 3.96/7.94/0.724 4.89/9.33/0.617",
        "gcn": "3.56/6.64/0.809 4.17/8.30/0.699 5.18/9.36/0.614",
        "gat": "3.38/6.83/0.798 4.04/8.08/0.714 5.17/9.68/0.588",
        "graph_wavenet": "2.69/5.15/0.885 3.07/6.22/0.831 3.53/7.37/0.761",
        "gman": "2.77/5.48/0.870 3.07/6.34/0.824 3.40/7.21/0.771",
        "mtgnn": "2.69/5.18/0.884 3.05/6.17/0.833 3.49/7.23/0.770",
        "gnl_paper": "2.79/5.11/0.887 3.08/5.95/0.845 3.60/7.11/0.777",
    },
    "nasdaq100": {
        "linear": "0.137/0.270/0.953 0.160/0.278/0.950 0.183/0.307/0.938",
        "glasso": "0.140/0.270/0.953 0.169/0.283/0.948 0.188/0.312/0.936",
        "tvgl": "0.159/0.272/0.952 0.179/0.287/0.948 0.217/0.337/0.930",
        "lstm": "0.146/0.270/0.953 0.166/0.279/0.950 0.186/0.308/0.937",
        "gcn": "0.132/0.263/0.955 0.151/0.270/0.953 0.178/0.302/0.939",
        "gat": "0.136/0.264/0.955 0.157/0.275/0.951 0.184/0.305/0.939",
        "graph_wavenet": "0.141/0.272/0.952 0.162/0.278/0.950 "
        "0.183/0.307/0.938",
        "gman": "0.141/0.271/0.952 0.162/0.281/0.949 0.180/0.307/0.938",
        "mtgnn": "0.131/0.264/0.955 0.151/0.272/0.952 0.173/0.301/0.940",
        "gnl_paper": "0.132/0.262/0.956 0.151/0.271/0.953 0.174/0.300/0.940",
    },
}
"""MAE / RMSE / R² at the three steps, rounded from the paper's Table 1."""


@dataclasses.dataclass(frozen=True)
class Task:
    """A table and the paper's protocol for it.

    Attributes:
        origins: The rows at which the test windows end.
        steps: The steps that are scored, by their headings.
        minutes: The default budget.
        options: The models' settings, where they are not the defaults.
    """

    table: pd.DataFrame
    adjacency: pd.DataFrame | None
    window: int
    origins: np.ndarray
    steps: dict[str, int]
    minutes: float
    digits: int
    options: dict[str, dict[str, Any]]


def metr_la(data: Path) -> Task:
    table = gnl.read_table(data / "metr_la/speed.parquet")
    return Task(
        table.where(table != 0),
        gnl.read_adjacency(data / "metr_la/edges.csv"),
        window=12,
        origins=test_origins(len(table)),
        steps={"15 min": 3, "30 min": 6, "60 min": 12},
        minutes=3,
        digits=2,
        options={},
    )


def nasdaq100(data: Path) -> Task:
    """Scores are in z-scores of the first 70% of each stock's rows."""
    table = gnl.read_table(data / "nasdaq100/close.csv")
    origins = np.arange(4, len(table) - 5)
    early = table.iloc[: round(0.7 * len(table))]
    return Task(
        (table - early.mean()) / early.std(ddof=0),
        None,
        window=5,
        origins=origins[-round(0.2 * len(origins)) :],
        steps={"1 day": 1, "3 days": 3, "5 days": 5},
        minutes=1,
        digits=3,
        options={"gnl_paper": {"units": 64, "message_units": 32, "beta": 2e-3}},
    )


TASKS = {"metr_la": metr_la, "nasdaq100": nasdaq100}


def score(task: Task, origins: np.ndarray, forecast: np.ndarray) -> list:
    """Returns `SCORES` by step, of a forecast `(origins, steps, nodes)`."""
    rows = origins[:, None] + list(task.steps.values())
    scores = PooledScores(len(task.steps))
    scores.add(task.table.to_numpy()[rows], forecast)
    return scores.frame()[SCORES].to_numpy().tolist()


def run(
    task: Task, name: str, minutes: float, stride: int, as_published: bool
) -> dict[str, Any]:
    """Fits a model to the rows up to the first test origin, and scores it."""
    import keras  # After keras_gnl, which sets TensorFlow's allocator.

    steps, labels = list(task.steps.values()), task.table.index
    options = task.options.get(name, {})
    if as_published and name != "gnl":
        options = {**options, "as_published": True}
    forecaster = gnl.Forecaster(max(steps), task.window, name, **options)
    hinted = "adjacency" in MODELS[name].hints
    taken = []
    began = time.monotonic()
    forecaster.fit(
        task.table.iloc[: task.origins[0] + 1],
        task.adjacency if hinted else None,
        max_minutes=minutes,
        callbacks=[
            keras.callbacks.LambdaCallback(
                on_train_batch_end=lambda batch, logs: taken.append(batch)
            )
        ],
    )
    fitted = time.monotonic()
    origins = task.origins[::stride]
    rows = forecaster.backtest(task.table, labels[origins[0]], steps, stride)
    forecast = rows.loc[rows["origin"] <= labels[origins[-1]], "forecast"]
    shape = (len(origins), len(steps), -1)
    return {
        "scores": score(task, origins, forecast.to_numpy().reshape(shape)),
        "steps": len(taken),
        "fit_seconds": fitted - began,
        "test_seconds": time.monotonic() - fitted,
    }


def markdown(
    task: Task, results: dict[str, Any], published: dict[str, str], stride: int
) -> str:
    """Returns the table: our figures, each above the published ones."""

    def cells(scores: list) -> list[str]:
        return [
            f"{mae:.{task.digits}f} / {rmse:.{task.digits}f} / {r2:.3f}"
            for mae, rmse, r2 in scores
        ]

    origins = task.origins[::stride]
    last = task.table.ffill().to_numpy()[origins, None]
    rows = [
        ["MAE / RMSE / R²", *task.steps, "Seconds", "Steps"],
        ["---"] * 6,
        ["Last value", *cells(score(task, origins, last)), "", ""],
    ]
    for name, result in results.items():
        effort = [f"{result['fit_seconds']:.0f}", f"{result['steps']:,}"]
        rows.append([f"`{name}`", *cells(result["scores"]), *effort])
        if name in published:
            theirs = [c.replace("/", " / ") for c in published[name].split()]
            rows.append(["*in the paper*", *theirs, "", ""])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--set", choices=TASKS, required=True)
    parser.add_argument("--out", metavar="DIR", type=Path, required=True)
    parser.add_argument("--models", nargs="*", choices=MODELS, default=MODELS)
    parser.add_argument("--minutes", type=float, help="default: 3, or 1")
    parser.add_argument("--stride", type=int, default=1)
    parser.add_argument("--as-published", action="store_true")
    flags = parser.parse_args()
    task = TASKS[flags.set](flags.data)
    minutes = task.minutes if flags.minutes is None else flags.minutes
    # Results of different settings never meet in one table.
    kind = flags.set + "-as-published" * flags.as_published
    folder = flags.out / f"{kind}-{minutes:g}min-stride{flags.stride}"
    paths = {name: folder / f"{name}.json" for name in MODELS}
    for name in flags.models:
        if not paths[name].exists():
            result = run(task, name, minutes, flags.stride, flags.as_published)
            with replacing(paths[name]) as draft:
                draft.write_text(json.dumps(result, indent=2))
    results = {
        name: json.loads(path.read_text())
        for name, path in paths.items()
        if path.exists()
    }
    print(f"{kind}: max_minutes={minutes:g}, stride={flags.stride}\n")
    print(markdown(task, results, PUBLISHED[flags.set], flags.stride))


if __name__ == "__main__":
    main()
