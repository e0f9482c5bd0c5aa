"""A command that fails leaves earlier results whole, and says so in a line."""

import errno
import os
import shutil
import sys
from pathlib import Path

import pytest

import keras_gnl as gnl
from keras_gnl.cli.job import FILES
from keras_gnl.cli.main import main
from keras_gnl.cli.publishing import publishing
from keras_gnl.files import replacing
from keras_gnl.serving.versions import draft_version
from tests.disks import contents, room_for
from tests.tables import driven

QUICK = "--model linear --window 2 --max-minutes 0 --verbose 0"


@pytest.fixture
def out(tmp_path):
    """A folder with earlier results, beside a table."""
    driven(60).to_csv(tmp_path / "data.csv", index=False)
    (out := tmp_path / "out").mkdir()
    for name in FILES:
        (out / name).write_text("earlier")
    return out


def refit(out):
    words = ["fit", str(out.parent / "data.csv"), "--out", str(out)]
    return main([*words, "--overwrite", *QUICK.split()])


def write(folder, *names):
    for name in names:
        with replacing(folder / name) as draft:
            draft.write_text("new")


@pytest.mark.parametrize("name", FILES)
def test_a_disk_that_fills_at_any_file_loses_nothing(
    out, name, monkeypatch, capsys
):
    def fsync(descriptor):
        for draft in out.rglob(f".draft-*/{name}"):
            raise OSError(errno.ENOSPC, "from some library", str(draft))

    before = contents(out)
    monkeypatch.setattr(os, "fsync", fsync)
    assert refit(out) == 2
    printed = capsys.readouterr()
    assert not printed.out and printed.err.count("\n") == 1
    assert f"{out / name}: No space left on device." in printed.err
    assert contents(out) == before
    kept = sorted(path.name for path in out.glob("*/*"))
    assert kept == sorted(FILES[: FILES.index(name)])
    assert all(each in printed.err for each in kept)


def test_the_model_outlives_a_report_without_room(out, capsys):
    with room_for(1_000_000):
        assert refit(out) == 2
    (model,) = out.glob("unfinished-*/model.keras")
    assert str(model.parent) in capsys.readouterr().err
    assert gnl.load(model).nodes == list("abc")


def test_overwriting_leaves_one_run_and_the_users_own_files(out, capsys):
    for name in ("trials.csv", "notes.txt"):
        (out / name).write_text("earlier")
    assert refit(out) == 0
    files = contents(out)
    assert files.pop("notes.txt") == b"earlier"
    assert sorted(files) == sorted(FILES) and b"earlier" not in files.values()
    (moved,) = out.glob("*/*")
    assert moved.name == "trials.csv"
    assert str(moved.parent) in capsys.readouterr().err


def test_a_run_that_ended_meanwhile_is_not_overwritten(out):
    before = contents(out)
    with pytest.raises(ValueError, match="--overwrite"), publishing(out, False):
        write(out, *FILES)
    assert contents(out) == before and len(list(out.glob("*/*"))) == 5


def test_a_stop_while_the_files_move_in_mixes_no_runs(out, monkeypatch):
    def rename(path, target):
        if path.name == "metrics.json" and "unfinished" in path.parent.name:
            raise KeyboardInterrupt
        shutil.move(path, target)

    monkeypatch.setattr(Path, "rename", rename)
    with pytest.raises(KeyboardInterrupt), publishing(out, True):
        write(out, *FILES)
    assert contents(out) == dict.fromkeys(FILES, b"earlier")
    assert sorted(p.name for p in out.glob("unfinished-*/*")) == sorted(FILES)


def hold_open(monkeypatch, held):
    """Refuses what Windows refuses while Excel has the file `held` open."""

    def guarded(action):
        def act(path, *arguments, **options):
            if held in (path, *arguments):
                raise PermissionError(errno.EACCES, "in use", str(path))
            return action(path, *arguments, **options)

        return act

    for name in ("rename", "replace", "unlink"):
        monkeypatch.setattr(Path, name, guarded(getattr(Path, name)))


def test_a_result_that_is_open_is_named_before_training(
    out, monkeypatch, capsys
):
    before = contents(out)
    hold_open(monkeypatch, out / "graph.csv")
    assert refit(out) == 2
    assert f"{out / 'graph.csv'} can't be replaced" in capsys.readouterr().err
    assert contents(out) == before and not list(out.glob("*/*"))


@pytest.mark.parametrize("name", [*FILES, "trials.csv"])
def test_a_result_that_is_opened_meanwhile_costs_no_other(
    out, name, monkeypatch
):
    (out / "trials.csv").write_text("earlier")
    before = contents(out)
    refusal = pytest.raises((ValueError, PermissionError), match=name)
    with refusal, publishing(out, True):
        write(out, *FILES)
        hold_open(monkeypatch, out / name)
    assert contents(out) == before
    assert sorted(p.name for p in out.glob("*/*")) == sorted(FILES)


def test_drafts_have_their_folders_usual_access(tmp_path):
    (tmp_path / "usual").mkdir()
    usual = (tmp_path / "usual").stat().st_mode
    with replacing(tmp_path / "result.csv") as draft:
        draft.write_text("new")
        assert draft.parent.stat().st_mode == usual
    with draft_version(tmp_path / "models") as draft:
        assert draft.parent.stat().st_mode == usual


def test_redirected_output_is_utf_8(out, monkeypatch):
    data = out.parent / "data.csv"
    driven(60).rename(columns={"a": "Łódź"}).to_csv(data, index=False)
    assert refit(out) == 0
    with (out / "printed.csv").open("w", encoding="cp1252") as file:
        monkeypatch.setattr(sys, "stdout", file)
        assert main(["predict", str(out / "model.keras"), str(data)]) == 0
    assert "Łódź" in (out / "printed.csv").read_text("utf-8")


def test_printing_to_a_full_disk_gives_one_line(out, monkeypatch, capsys):
    assert refit(out) == 0
    words = ["predict", out / "model.keras", out.parent / "data.csv"]
    with (out / "printed.csv").open("w") as file, room_for(10):
        monkeypatch.setattr(sys, "stdout", file)
        status = main([str(word) for word in words])
        assert file.closed
    assert status == 2
    assert capsys.readouterr().err == "keras-gnl: File too large.\n"
