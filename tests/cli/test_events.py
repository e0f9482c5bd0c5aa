import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import keras_gnl as gnl
from keras_gnl.cli.events import FILES, LIST_FILES
from keras_gnl.cli.main import main
from keras_gnl.events import latent
from tests.events.planted import planted

QUICK = ["--model=linear", "--window=3", "--verbose=0"]


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(latent, "MAX_POINTS", 10)


def printed(capsys, *words):
    capsys.readouterr()
    assert main(words) == 0
    return pd.read_csv(io.StringIO(capsys.readouterr().out))


def test_events_of_a_table_then_warn_and_detect(tmp_path, capsys):
    table = planted(1500).rename(columns={"c": "=c"})
    table.iloc[-1] = [0, 5, 0, 0, 0, 40]
    table.to_csv("data.csv")
    words = ["events", "data.csv", "--out=out", "--above=8", *QUICK]
    assert main(words) == 0
    assert "persistence" in capsys.readouterr().out
    assert {path.name for path in (tmp_path / "out").iterdir()} == set(FILES)
    scores = pd.read_csv("out/scores.csv").query("scope == 'node'")
    model = scores.query("method == 'model'").set_index("job")
    assert model["average_precision"].min() > 0.8
    assert set(scores["events"]) == {(table[1200:] > 8).sum().sum()}

    warnings = printed(capsys, "warn", "out/warner.npz", "data.csv")
    assert warnings.equals(pd.read_csv("out/warnings.csv"))
    assert "'=c" in warnings.query("alarm")["node"].tolist()
    found = printed(
        capsys, "detect", "out/detector.npz", "data.csv", "--start=1499"
    )
    assert found[["scope", "node"]].values.tolist() == [
        ["node", "f"],
        ["network", "f"],
    ]
    assert main(words) == 2
    assert "--overwrite" in capsys.readouterr().err


def test_events_of_a_list_on_a_grid(tmp_path, capsys):
    random = np.random.default_rng(0)
    days = pd.to_timedelta(np.sort(random.uniform(0, 400, 1500)), "D")
    listed = pd.DataFrame(
        random.uniform([-2, 0, 0], [0, 2, 4], (1500, 3)),
        columns=["Longitude", "Latitude", "size"],
    ).assign(time=(pd.Timestamp("2020", tz="UTC") + days).round("s"), note="x")
    listed.loc[7, "Latitude"] = 5
    listed.to_csv("list.csv", index=False)
    how = "list.csv --freq D --bounds -2 0 0 2 --shape 2 2 --value size"
    how = [*how.split(), "--aggregate=max", "--zone=Europe/Oslo"]
    words = ["events", *how, "--out=out", "--above=3.5", *QUICK]
    assert main(words) == 2
    assert "1 of 1,500 events" in (error := capsys.readouterr().err)
    assert "line 9" in error

    assert main([*words, "--drop-outside"]) == 0
    files = {path.name for path in (tmp_path / "out").iterdir()}
    assert files == {*FILES, *LIST_FILES}
    table = gnl.read_table("out/table.parquet")
    assert table.max().max() == pytest.approx(listed["size"].drop(7).max())
    listed.query("Longitude < -1")[-20:].to_csv("list.csv", index=False)
    warnings = printed(
        capsys, "warn", "out/warner.npz", *how, "--list-end=2021-03-01"
    )
    assert warnings["node"][:4].tolist() == list(table)
    assert set(warnings["origin"]) == {"2021-02-28 00:00:00+01:00"}


@pytest.mark.parametrize(
    "words, message",
    [
        ("", "Say what is extreme"),
        ("--above=z=1", "names 'z'"),
        ("--above=1 --value=a", "--value is for a list"),
        ("--above=1 --freq=D --place=a --bounds 0 1 0 1", "not both"),
        ("--above=1 --freq=1 --place=zip", "lack the columns 'zip'"),
        ("--above=1 --forecaster=m.keras --units=4", "--units is for a new"),
        ("--above=1 --forecaster=m.keras --max-minutes=1", "is for a new"),
        ("--above=1 --freq=1 --place=zip --axes=time,node", "lack the col"),
    ],
)
def test_mistakes_get_one_line_before_any_training(words, message, capsys):
    planted(50).to_csv("data.csv")
    assert main(["events", "data.csv", "--out=out", *words.split()]) == 2
    error = capsys.readouterr().err
    assert message in error and error.count("\n") == 1


def test_help_needs_neither_tensorflow_nor_pandas(request):
    script = (
        "import sys; sys.modules.update(tensorflow=None, pandas=None); "
        "from keras_gnl.cli.main import main; main(['events', '--help'])"
    )
    done = subprocess.run(
        [sys.executable, "-c", script],
        capture_output=True,
        text=True,
        cwd=request.config.rootpath,
    )
    assert done.returncode == 0 and "--bounds W E S N" in done.stdout
