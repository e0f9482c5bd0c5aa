"""Saved warners and detectors keep opening, and bad files are refused."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from keras_gnl.cli.main import main
from keras_gnl.events import Detector, Warner
from tests.disks import contents, room_for
from tests.events.planted import planted

FOLDER = Path(__file__).parent


def test_files_of_format_version_1_give_their_results():
    """Both were fitted to `planted(600)`, on its `linear` forecaster."""
    table = planted(200, seed=1)[:140]
    table.iloc[-2, 2] += 50
    warner = Warner.load(FOLDER / "warner_1.npz")
    detector = Detector.load(FOLDER / "detector_1.npz")
    for name, frame in [
        ("warner_1", warner.warn(table, 132).nodes),
        ("detector_1", detector.detect(table, 132).nodes),
    ]:
        expected = pd.read_csv(FOLDER / f"{name}.csv")
        assert expected["alarm"].any()
        pd.testing.assert_frame_equal(
            frame, expected, check_dtype=False, atol=1e-4
        )


@pytest.mark.parametrize(
    ("kind", "command"), [(Warner, "warn"), (Detector, "detect")]
)
def test_cut_damaged_and_foreign_files_are_refused(
    kind, command, tmp_path, capsys
):
    whole = (FOLDER / f"{kind.__name__.lower()}_1.npz").read_bytes()
    np.savez(path := tmp_path / "file.npz", config=np.array([None]))
    pickled = path.read_bytes()
    np.savez(path, values=np.zeros(3))
    middle = len(whole) // 2
    for content in [
        *(whole[:size] for size in range(0, len(whole), 397)),
        whole[:middle] + bytes(80) + whole[middle + 80 :],
        np.random.default_rng(0).bytes(5000),
        (FOLDER.parent / "inference/version_2.keras").read_bytes(),
        path.read_bytes(),
        pickled,
    ]:
        path.write_bytes(content)
        with pytest.raises(ValueError, match=f"not a whole.*{kind.__name__}"):
            kind.load(path)
    for file, cause in [
        (path, "not a whole file"),
        (tmp_path, "is a folder"),
        (tmp_path / "absent.npz", "No such file"),
    ]:
        assert main([command, str(file), "data.csv"]) == 2
        (line,) = capsys.readouterr().err.splitlines()
        assert str(file) in line and cause in line


def test_a_save_to_a_full_disk_leaves_the_old_file_whole(tmp_path):
    detector = Detector.load(FOLDER / "detector_1.npz")
    detector.save(path := tmp_path / "detector.npz")
    before = contents(tmp_path)
    with room_for(2000), pytest.raises(OSError, match="large") as caught:
        detector.save(path)
    assert caught.value.filename == str(path)
    assert contents(tmp_path) == before and list(tmp_path.iterdir()) == [path]
