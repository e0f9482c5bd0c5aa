import pandas as pd
import pytest

import keras_gnl as gnl
from keras_gnl.cli.main import main
from tests.tables import driven


@pytest.fixture
def tune(tmp_path):
    """Runs the command on the default model's initial estimate."""
    driven(300).to_csv(tmp_path / "table.csv")
    command = ["tune", tmp_path / "table.csv", "--out", tmp_path / "out"]
    small = "--num-trials 2 --max-minutes 0 --num-graphs 1 --window 2"
    return lambda *flags: main([*map(str, command), *small.split(), *flags])


@pytest.mark.parametrize("flags", [[], ["--path"]], ids=["search", "path"])
@pytest.mark.slow
def test_it_writes_the_best_model_and_the_trials(tune, flags, tmp_path, capsys):
    assert tune("--beta-range", "0.005", "9", *flags) == 0
    out = tmp_path / "out"
    trials = pd.read_csv(out / "trials.csv")
    assert len(trials) == 2 and trials["beta"].between(0.005, 9).all()
    best = trials.loc[trials["val_loss"].idxmin()]
    model = gnl.load(out / "model.keras").model
    assert model.beta == pytest.approx(best["beta"])
    assert gnl.callbacks.sparsity(model)["edges"] > 0
    assert (out / "beta.png").read_bytes().startswith(b"\x89PNG")
    assert (out / "report.html").exists()
    printed = capsys.readouterr().out
    assert "val_loss" in printed.splitlines()[0] and "last_value" in printed
    assert tune(*flags) == 2
    assert "--overwrite" in capsys.readouterr().err


def test_a_path_takes_no_other_options_to_vary(tune, capsys):
    assert tune("--path", "--vary", "sizes") == 2
    assert capsys.readouterr().err.count("\n") == 1
