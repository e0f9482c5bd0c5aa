import io
import json
import subprocess
import sys

import pandas as pd
import pytest

import keras_gnl as gnl
from keras_gnl.cli.job import FILES
from keras_gnl.cli.main import main
from tests.tables import driven, hours, long_form, noise

QUICK = ["--max-minutes", "0", "--verbose", "0"]


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("job")
    table = driven(600, index=hours(600)).set_axis(["=1+1", "007", "c"], axis=1)
    table.iloc[480:, 2] += 50
    table.to_csv(folder / "data.csv")
    (folder / "links.csv").write_text("source,target\n=1+1,007\n")
    (folder / "static.csv").write_text("node,lanes\n=1+1,1\n007,2\nc,3\n")
    files = [
        "--adjacency",
        folder / "links.csv",
        "--static",
        folder / "static.csv",
    ]
    assert (
        run(
            "fit",
            folder / "data.csv",
            "--out",
            folder / "out",
            "--horizon",
            2,
            *files,
            *QUICK,
        )
        == 0
    )
    return table, folder / "data.csv", folder / "out"


def run(*words):
    return main([str(word) for word in words])


def test_fit_writes_five_files_and_scores_the_tail_unseen(job):
    table, _, out = job
    assert sorted(path.name for path in out.iterdir()) == sorted(FILES)
    forecast, graph = (
        pd.read_csv(out / name, dtype=str) for name in FILES[1:3]
    )
    assert forecast["origin"][0] == str(table.index[-1])
    assert list(forecast["node"][:3]) == ["'=1+1", "'007", "c"]
    assert 150 < graph["time"].nunique() <= 200
    scores = json.loads((out / "metrics.json").read_text())["scores"]
    assert scores[0]["count"] == 120 * 3
    assert "Training never saw" in (out / "report.html").read_text("utf-8")
    assert gnl.load(out / "model.keras").predictor.seen.num_rows == 600


def test_commands_print_what_python_returns(job, capsys):
    table, data, out = job
    forecaster, start = gnl.load(out / "model.keras"), "2024-01-20"
    for words, expected, column in [
        (["predict"], forecaster.predict(table), "upper"),
        (
            ["graph", "--start", start, "--stride", 9],
            forecaster.graph(table, start, stride=9),
            "weight",
        ),
        (
            ["evaluate", "--start", start],
            forecaster.evaluate(table, start),
            "mae",
        ),
    ]:
        assert run(words[0], out / "model.keras", data, *words[1:]) == 0
        printed = pd.read_csv(io.StringIO(capsys.readouterr().out))
        assert list(printed) == list(expected)
        assert list(printed[column]) == pytest.approx(list(expected[column]))


def test_runs_in_a_long_file_hold_whole_runs_back(tmp_path, capsys):
    runs = [
        long_form(driven(100, seed)).assign(run=f"s{seed}") for seed in range(5)
    ]
    pd.concat(runs).to_csv(tmp_path / "runs.csv", index=False)
    rain = pd.concat(runs).query("node == 'a'").assign(node="rain")
    rain.to_csv(tmp_path / "rain.csv", index=False)
    past = ["--past", tmp_path / "rain.csv"]
    assert (
        run(
            "fit",
            tmp_path / "runs.csv",
            "--out",
            tmp_path,
            "--window",
            10,
            *past,
            *QUICK,
        )
        == 0
    )
    assert (
        json.loads((tmp_path / "metrics.json").read_text())["scores"][0][
            "count"
        ]
        == 90 * 3
    )
    assert pd.read_csv(tmp_path / "forecast.csv")["run"].nunique() == 5
    assert (
        len(pd.read_csv(tmp_path / "graph.csv").groupby(["run", "time"])) <= 200
    )
    capsys.readouterr()
    assert (
        run(
            "graph",
            tmp_path / "model.keras",
            tmp_path / "runs.csv",
            "--start",
            99,
            *past,
        )
        == 0
    )
    assert len(capsys.readouterr().out.splitlines()) == 1 + 5


def test_bad_input_gives_one_line_and_loses_nothing(job, tmp_path, capsys):
    _, data, out = job
    before = (out / "model.keras").read_bytes()
    noise(50, index=hours(50)).to_csv(tmp_path / "other.csv")
    for words, cause in [
        (["fit", data, "--out", out], "--overwrite"),
        (["fit", data, "--out", data / "sub"], "not a folder"),
        (["fit", tmp_path / "none.csv", "--out", tmp_path], "none.csv"),
        (["fit", data, "--out", tmp_path, "--window", 900], "rows"),
        (["predict", data, data], "not a whole file"),
        (["predict", out / "model.keras", tmp_path / "other.csv"], "'007'"),
        (["graph", out / "model.keras", data, "--start", "soon"], "'soon'"),
    ]:
        assert run(*words) == 2
        printed = capsys.readouterr()
        assert (
            not printed.out
            and cause in printed.err
            and printed.err.count("\n") == 1
        )
    assert (out / "model.keras").read_bytes() == before


@pytest.mark.parametrize(
    ("words", "status"),
    [(["--help"], 0), (["fit", "--help"], 0), (["demo", "--horizon", "0"], 2)],
)
def test_help_and_mistakes_answer_without_tensorflow(words, status):
    command = [sys.executable, "-X", "importtime", "-m", "keras_gnl", *words]
    done = subprocess.run(command, capture_output=True, text=True)
    own = [
        line
        for line in done.stderr.splitlines()
        if not line.startswith("import time")
    ]
    assert done.returncode == status and len(own) == (status == 2)
    assert "tensorflow" not in done.stderr and "pandas" not in done.stderr
