import io

import pandas as pd
import pytest

from benchmarks.serving_load import serve
from keras_gnl.cli.main import main
from tests.exporting import cases


@pytest.mark.slow
def test_export_serve_and_query_print_what_the_saved_model_does(
    tmp_path, capsys
):
    def run(*words, status=0):
        assert main(list(map(str, words))) == status
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    case, base = cases.paper(), tmp_path / "my models"
    saved, data = tmp_path / "model.keras", tmp_path / "data.csv"
    case.forecaster.save(saved)
    case.table.to_csv(data, index=False)
    assert run("export", saved, base) == f"{base / '1'}\n"
    with serve(base) as (address, _):
        query = ("query", data, "--address", address)
        for remote, local in [
            (
                ["--times", 305, 309],
                ["predict", saved, data, "--times", 305, 309],
            ),
            (
                ["--graph", "--start", 290],
                ["graph", saved, data, "--start", 290],
            ),
        ]:
            texts = run(*query, *remote), run(*local)
            frames = (pd.read_csv(io.StringIO(text)) for text in texts)
            pd.testing.assert_frame_equal(*frames, atol=1e-5)
        assert "not serve version 4" in run(*query, "--version", 4, status=2)


@pytest.mark.parametrize(
    "words, cause",
    [
        ("export absent.keras out", "absent.keras"),
        ("serve .", "holds no numbered version"),
        ("serve . --port 70000", "`port` must be"),
        ("query data.csv --start 3", "--start needs --graph"),
        ("query data.csv --graph --times 3", "not for --graph"),
        ("query data.csv --private-key key", "go together"),
        ("query data.csv --timeout 0", "`timeout` must be"),
    ],
)
def test_bad_input_gives_one_line(words, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TF_NUM_INTRAOP_THREADS", "1")
    monkeypatch.setattr("signal.signal", lambda *_: None)
    cases.paper().table.to_csv("data.csv", index=False)
    assert main(words.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
