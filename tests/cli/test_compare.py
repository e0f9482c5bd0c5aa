import subprocess
import sys

import pandas as pd
import pytest

from keras_gnl.cli import commands, job
from keras_gnl.cli.main import main
from keras_gnl.models import MODELS
from tests.tables import driven, hours


@pytest.fixture
def data(tmp_path):
    table = driven(200, index=hours(200))
    table.iloc[190, 0] = -99
    table.to_csv(tmp_path / "data.csv")
    return [f"{tmp_path}/data.csv", "--out", f"{tmp_path}/out", "--verbose=0"]


def test_compare_prints_a_table_and_writes_four_files(data, tmp_path, capsys):
    words = ["compare", *data, "--models", "linear", "glasso", "--horizon=2"]
    assert main([*words, "--test=0.1", "--missing-value=-99"]) == 0
    out, printed = tmp_path / "out", capsys.readouterr()
    assert {path.name for path in out.iterdir()} == set(commands.COMPARE_FILES)
    assert "glasso" in printed.out and "last_value" in printed.out
    assert not printed.err
    scores = pd.read_csv(out / "scores.csv")
    assert set(scores["count"]) == {3 * 20 - 1, 3 * 19 - 1}
    assert (out / "comparison.png").read_bytes().startswith(b"\x89PNG")
    assert main(words) == 2
    assert "--overwrite" in capsys.readouterr().err


def test_fit_works_for_a_model_without_a_graph(data, tmp_path, capsys):
    assert main(["fit", *data, "--model", "linear"]) == 0
    out = tmp_path / "out"
    assert {path.name for path in out.iterdir()} == set(job.FILES)
    assert (out / "graph.csv").read_text() == "time,source,target,weight\n"
    assert "this model has no graph" in (out / "report.html").read_text("utf-8")
    assert main(["graph", str(out / "model.keras"), data[0]]) == 2
    assert "has no graph" in capsys.readouterr().err


@pytest.mark.parametrize("command", ["fit", "compare"])
def test_help_lists_every_model_without_tensorflow(command):
    script = (
        "import sys; sys.modules.update(tensorflow=None, pandas=None); "
        f"from keras_gnl.cli.main import main; main(['{command}', '--help'])"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert all(name in done.stdout for name in MODELS)
