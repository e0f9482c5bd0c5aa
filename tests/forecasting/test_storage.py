import json
import zipfile

import keras
import pandas as pd
import pytest

import keras_gnl as gnl
from keras_gnl.forecasting.predictor import Predictor


@pytest.fixture
def path(fitted, tmp_path):
    fitted.save(tmp_path / "model.keras")
    return tmp_path / "model.keras"


def test_a_loaded_forecaster_answers_alike_and_saves_again(
    fitted, simulation, path
):
    gnl.load(path).save(path)
    loaded = gnl.load(str(path))
    for method in ("backtest", "graph"):
        pair = [
            getattr(f, method)(simulation.table, 1400) for f in (loaded, fitted)
        ]
        pd.testing.assert_frame_equal(*pair)
    assert (loaded.window, loaded.horizon, loaded.nodes) == (
        fitted.window,
        3,
        fitted.nodes,
    )
    with zipfile.ZipFile(path) as archive:
        assert sorted(archive.namelist()) == [
            "config.json",
            "metadata.json",
            "model.weights.h5",
        ]


def test_a_failed_save_leaves_the_old_file_whole(fitted, path, monkeypatch):
    def fill_disk(self, draft):
        draft.write_bytes(b"half")
        raise OSError("No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr(Predictor, "save", fill_disk)
    with pytest.raises(OSError, match="No space"):
        fitted.save(path)
    assert path.read_bytes() == before and list(path.parent.iterdir()) == [path]


def test_cut_foreign_and_newer_files_are_refused(fitted, path):
    cut, foreign, newer = (
        path.with_stem(stem) for stem in ("cut", "foreign", "newer")
    )
    cut.write_bytes(path.read_bytes()[:-100])
    keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)]).save(foreign)
    with zipfile.ZipFile(newer, "w") as archive:
        archive.writestr(
            "config.json", json.dumps({"config": {"format_version": 99}})
        )
    for file, cause in [
        (cut, "not a whole file"),
        (foreign, "load_model"),
        (newer, "version 99"),
    ]:
        with pytest.raises(ValueError, match=cause):
            gnl.load(file)
    with pytest.raises(ValueError, match="end in .keras"):
        fitted.save(path.with_suffix(".pkl"))
