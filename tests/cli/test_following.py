"""The weekly cycle, from the command line."""

import io
import json
import os
import signal
import subprocess
import sys

import pandas as pd
import pytest

import keras_gnl as gnl
from keras_gnl.cli.main import main
from tests.rewired import last_drivers, rewired
from tests.tables import driven

QUICK = ["--max-minutes", 0, "--verbose", 0]
TABLE = rewired(1800, during=range(1500, 1800), num_nodes=4)


def run(*words):
    return main([str(word) for word in words])


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("all.csv")
    TABLE[:1400].to_csv("old.csv")


@pytest.mark.slow
def test_fit_writes_the_graph_of_the_test_tail_and_of_a_late_series(tmp_path):
    table = TABLE.assign(late=900 + 20 * TABLE["d"].shift()[1550:])
    table["late"] += 5 * driven(1800, 9, TABLE.index)["c"]
    table.to_csv("late.csv")
    assert run("fit", "late.csv", "--out", "out", *QUICK) == 0
    forecaster = gnl.load("out/model.keras")
    assert list(last_drivers(forecaster, table)) == ["c"]
    assert list(last_drivers(forecaster, table, "late")) == ["d"]
    last = pd.read_csv("out/graph.csv").query("time == time.max()")
    assert last.query("target == 'b' and weight > 0.2").source.item() == "c"
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert "Training never saw" in page and "It is steady" not in page


@pytest.mark.slow
def test_changes_calls_for_an_update_which_ends_the_alarm(
    tmp_path, capsys, monkeypatch
):
    assert run("fit", "old.csv", "--out", ".", "--test", 0, *QUICK) == 0
    assert not capsys.readouterr().out
    assert json.loads((tmp_path / "metrics.json").read_text())["scores"] == []
    assert run("changes", "model.keras", "all.csv") == 3
    printed = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert set(printed.source + printed.change) == {"avanished", "cappeared"}

    def interrupt(*arguments, **options):
        raise KeyboardInterrupt

    before = (tmp_path / "model.keras").read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", interrupt)
        assert run("update", "model.keras", "all.csv", *QUICK) == 130
    assert (tmp_path / "model.keras").read_bytes() == before

    TABLE.drop(columns="d").to_csv("all.csv")
    assert run("update", "model.keras", "all.csv", *QUICK) == 0
    start = ["--start", TABLE.index[1400]]
    assert run("changes", "model.keras", "all.csv", *start) == 0
    assert capsys.readouterr().out == "time,source,target,change,p_value\n"
    assert run("update", "model.keras", "all.csv", "--out", "folder") == 2


@pytest.mark.parametrize("command", ["cross-validate", "cross_validate"])
def test_cross_validation_prints_each_origin_once(command, capsys):
    driven(200).to_csv("small.csv")
    flags = ["--model", "linear", "--num-folds", 2, *QUICK]
    assert run(command, "small.csv", *flags) == 0
    printed = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert printed.query("node == 'a'").origin.tolist() == list(range(99, 199))
    assert printed.groupby("fold").origin.min().to_dict() == {1: 99, 2: 149}


KILLED_WHILE_SAVING = """
import os, signal, sys
from keras_gnl.cli.main import main
os.fsync = lambda file: os.kill(os.getpid(), signal.SIGKILL)
main(sys.argv[1:])
"""


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="There is no SIGKILL.")
def test_a_killed_update_leaves_the_old_file_whole(tmp_path):
    saved, data = tmp_path / "model.keras", tmp_path / "all.csv"
    gnl.Forecaster().fit(TABLE[:1000], max_minutes=0, verbose=0).save(saved)
    TABLE.to_csv(data)
    before = saved.read_bytes()
    command = ["update", saved, data, *map(str, QUICK)]
    ended = subprocess.run(
        [sys.executable, "-c", KILLED_WHILE_SAVING, *command], check=False
    )
    assert ended.returncode == -signal.SIGKILL
    assert saved.read_bytes() == before
