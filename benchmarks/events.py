"""Warnings and detections on earthquakes, collisions and congestion.

The last fifth of each table is the test. Results are printed as Markdown.
"""

import argparse
import time
from pathlib import Path

import pandas as pd

import keras_gnl as gnl
from benchmarks.events_data import TASKS, Task
from keras_gnl.events.scores import score
from keras_gnl.models import MODELS

NAMES = ["gnl", "gtrans", "gcn_lstm", "lstm_ae", "mlp_ae", "linear"]
WINDOW = 8


def forecaster_for(
    task: Task, model: str, path: Path, max_minutes: float
) -> gnl.Forecaster:
    """Reads the forecaster at `path`, after fitting it if there is none."""
    if not path.exists():
        hint = task.adjacency if "adjacency" in MODELS[model].hints else None
        horizon, began = task.extreme["within"], time.process_time()
        options = {} if model == "gnl" else {"as_published": True}
        gnl.Forecaster(horizon, WINDOW, model, **options).fit(
            task.known, hint, max_minutes=max_minutes, verbose=0
        ).save(path)
        print(f"{path.stem}: fitted in {time.process_time() - began:.0f} CPU s")
    return gnl.load(path)


def hindsight(task: Task, warner: gnl.events.Warner) -> pd.DataFrame:
    """Returns the average precision of the persistence that the test likes.

    Validation rows can choose a poor form, which would flatter the models.
    """
    events, origins = warner._scored(
        task.table, task.known.index[-1], None, None
    )
    _, forms = warner._fitted.predict(events, origins)
    truth = events.labels(origins)
    return pd.DataFrame(
        {
            "scope": scope,
            "method": "persistence, chosen on the test",
            "average_precision": max(
                score(labels, form(), 0)["average_precision"]
                for form in forms["persistence"][n]
            ),
        }
        for n, (scope, labels) in enumerate(truth._asdict().items())
    )


def run(task: Task, forecaster: gnl.Forecaster) -> pd.DataFrame:
    """Returns the test scores of both jobs."""
    table, known = task.table, task.known
    warner = gnl.events.Warner(forecaster, **task.extreme)
    warnings = warner.fit(known, task.adjacency).evaluate(
        table, known.index[-1]
    )
    warnings = pd.concat([warnings, hindsight(task, warner)])
    # The paper's rule: flag as many steps as held an event before the test.
    events = warner.events(table)
    rate = known.index.isin(events["time"]).mean()
    side = "low" if "below" in task.extreme else "high"
    detector = gnl.events.Detector(forecaster, rate, side).fit(known)
    detections = detector.evaluate(table, events, table.index[len(known)])
    return pd.concat(
        [warnings.assign(job="warn"), detections.assign(job="detect")]
    )


def show(scores: pd.DataFrame) -> None:
    """Prints a table for each job and scope, with each simple rule once."""
    names = {"model": "{}", "forecast": "{}, forecast alone"}
    scores["method"] = [
        names.get(row.method, row.method).format(row.model)
        for row in scores.itertuples()
    ]
    for (job, scope), rows in scores.groupby(["job", "scope"], sort=False):
        events, count = rows[["events", "count"]].iloc[0]
        print(f"\n{job}, {scope}: {events:,.0f} events in {count:,.0f} cases\n")
        rows = rows.drop_duplicates("method", keep="last").set_index("method")
        rows = rows.loc[:, "tpr":"average_precision"]
        print("|", " | ".join(["method", *rows]), "|")
        print("|---" * (rows.shape[1] + 1) + "|")
        for method, row in rows.iterrows():
            print("|", " | ".join([method, *map("{:.4f}".format, row)]), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument(
        "--forecasters",
        type=Path,
        required=True,
        help="folder of SET-MODEL.keras; those that it lacks are fitted",
    )
    parser.add_argument(
        "--sets", nargs="+", choices=TASKS, default=list(TASKS)[:2]
    )
    parser.add_argument("--models", nargs="+", choices=MODELS, default=NAMES)
    parser.add_argument("--max-minutes", type=float, default=0.4)
    parser.add_argument("--within", type=int, default=1)
    flags = parser.parse_args()
    for name in flags.sets:
        task, found = TASKS[name](flags.data), []
        task.extreme["within"] = flags.within
        for model in flags.models:
            path = flags.forecasters / f"{name}-{model}.keras"
            forecaster = forecaster_for(task, model, path, flags.max_minutes)
            began = time.process_time()
            found.append(run(task, forecaster).assign(model=model))
            seconds = time.process_time() - began
            print(f"{path.stem}: scored in {seconds:.0f} CPU s", flush=True)
        show(pd.concat(found))


if __name__ == "__main__":
    main()
