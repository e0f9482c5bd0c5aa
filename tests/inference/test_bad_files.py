"""A file that is cut, damaged or foreign is refused; a save loses nothing."""

import json
import re
import sys
import zipfile
from pathlib import Path

import keras
import numpy as np
import pytest

import keras_gnl as gnl
from keras_gnl.cli.main import main
from tests.disks import contents, room_for

SAVED = Path(__file__).with_name("version_2.keras")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.keras"


def refused(path, cause):
    with pytest.raises(ValueError, match=f"{re.escape(str(path))} .*{cause}"):
        gnl.load(path)


def repack(path, change=lambda config: None, **parts):
    """Copies the saved file with a changed config, or with other weights."""
    with zipfile.ZipFile(SAVED) as old, zipfile.ZipFile(path, "w") as new:
        change(config := json.loads(old.read("config.json")))
        new.writestr("config.json", json.dumps(config))
        if weights := parts.get("weights", old.read("model.weights.h5")):
            new.writestr("model.weights.h5", weights)


def test_a_file_cut_anywhere_or_with_a_wrong_byte(path):
    whole = SAVED.read_bytes()
    for size in [0, 1, *range(30, len(whole), 499), len(whole) - 1]:
        path.write_bytes(whole[:size])
        refused(path, "not a whole file")
    for place in range(500, len(whole) - 500, len(whole) // 20):
        path.write_bytes(
            whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :]
        )
        refused(path, "not a whole file")


def test_files_of_other_kinds(path):
    path.write_bytes(np.random.default_rng(0).bytes(5000))
    refused(path, "not a whole file from `Forecaster.save`")
    keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)]).save(path)
    refused(path, "'Sequential'.*load_model")
    for name, text, cause in [
        ("notes.txt", "", "holds no model"),
        ("config.json", "[1, 2]", "not a whole file"),
        ("config.json", "{}", "not a whole file"),
    ]:
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr(name, text)
        refused(path, cause)


def test_parts_that_are_absent_or_do_not_fit(path):
    for weights in (b"", b"not HDF5"):
        repack(path, weights=weights)
        refused(path, "not a whole file")
    repack(path, lambda config: config["config"].pop("schema"))
    refused(path, "not a whole file")
    repack(path, lambda config: config["config"].update(format_version=99))
    refused(path, "version 99.*Upgrade")


@pytest.mark.parametrize(
    "names",
    [
        {"module": "this", "class_name": "Zen", "registered_name": "Zen"},
        {"module": "keras.layers", "class_name": "Lambda"},
        {"class_name": "__lambda__"},
    ],
)
def test_foreign_classes_are_named_and_never_imported(path, names):
    repack(path, lambda config: config["config"]["model"].update(names))
    refused(path, f"names the class '.*{names['class_name']}'")
    assert "this" not in sys.modules


def test_the_command_line_gives_one_line(path, tmp_path, capsys):
    (cut := path.with_stem("cut")).write_bytes(SAVED.read_bytes()[:-100])
    (renamed := path.with_suffix(".zip")).write_bytes(SAVED.read_bytes())
    for file, cause in [
        (cut, "not a whole file"),
        (renamed, "must end in .keras"),
        (tmp_path, "is a folder"),
        (path, "No such file"),
    ]:
        assert main(["export", str(file), str(tmp_path / "served")]) == 2
        (line,) = capsys.readouterr().err.splitlines()
        assert str(file) in line and cause in line


def test_a_save_to_a_full_disk_leaves_the_old_file_whole(path, capsys):
    forecaster = gnl.load(SAVED)
    forecaster.save(path)
    before = contents(path.parent)
    for size in (0, 1000, path.stat().st_size // 2, path.stat().st_size - 10):
        with room_for(size), pytest.raises(OSError, match="large") as caught:
            forecaster.save(path)
        assert caught.value.filename == str(path)
    assert contents(path.parent) == before
    assert list(path.parent.iterdir()) == [path] and not capsys.readouterr().err
    with pytest.raises(ValueError, match="end in .keras"):
        forecaster.save(path.with_suffix(".pkl"))
