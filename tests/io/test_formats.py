"""Tests of reading archives, workbooks, Parquet files and arrays."""

import gzip
import zipfile

import numpy as np
import pandas as pd
import pytest

from keras_gnl.data import limits
from keras_gnl.data.tables import as_runs
from keras_gnl.io import formats
from keras_gnl.io.reading import read_table

FRAME = pd.DataFrame(
    [[1234.5, -2.0, np.nan], [0.25, 3.0, 4.0]],
    pd.date_range("2024-01-30", periods=2),
    ["007", "NA", "Zürich"],
)
RUNS = np.arange(24.0).reshape(2, 4, 3)
SUFFIXES = ["csv.gz", "csv.bz2", "csv.xz", "zip", "parquet", "xlsx"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def check(table):
    assert list(table.index) == list(FRAME.index)
    assert list(table) == list(FRAME)
    np.testing.assert_array_equal(table, FRAME)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_file_is_read_whole_or_refused(tmp_path, suffix):
    path = tmp_path / f"table.{suffix}"
    writers = {"parquet": FRAME.to_parquet, "xlsx": FRAME.to_excel}
    writers.get(suffix, FRAME.to_csv)(path)
    check(read_table(path))
    data = path.read_bytes()
    for damaged in (b"", b"a,b\n1,2\n", data[:-9], data[:-90] + data[-80:]):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match=f"table.{suffix}: "):
            read_table(path)


def test_an_archive_of_several_files_needs_a_choice():
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("data/", "")
        archive.writestr("data/a.csv", FRAME.to_csv())
        archive.writestr("__MACOSX/data/._a.csv", "")
    check(read_table("a.zip"))
    with zipfile.ZipFile("a.zip", "a") as archive:
        archive.writestr("README", "Wind")
    with pytest.raises(ValueError, match="`sheet`.*'README'"):
        read_table("a.zip")
    check(read_table("a.zip", sheet="data/a.csv"))


def test_another_archive_is_no_workbook():
    FRAME.to_csv("a.xlsx", compression="zip")
    with pytest.raises(ValueError, match="a.xlsx: not a whole workbook"):
        read_table("a.xlsx")


def test_several_sheets_need_a_choice():
    with pd.ExcelWriter("a.xlsx") as book:
        pd.DataFrame({"x": [1]}).to_excel(book, sheet_name="notes")
        FRAME.to_excel(book, sheet_name="wind", startrow=3, startcol=1)
        book.sheets["wind"]["A1"] = "Wind, by station"
    with pytest.raises(ValueError, match="`sheet`"):
        read_table("a.xlsx")
    check(read_table("a.xlsx", sheet="wind"))


def test_text_in_a_sheet_does_not_turn_its_fractions_into_thousands():
    pd.DataFrame({"a": [1.234, "2,5"]}).to_excel("a.xlsx", index=False)
    with pytest.raises(ValueError, match="row 3.*`decimal`"):
        read_table("a.xlsx")
    assert read_table("a.xlsx", decimal=",")["a"].tolist() == [1.234, 2.5]


def test_parquet_keeps_its_zone_and_takes_any_type_of_number():
    index = pd.date_range("2024-03-31", periods=2, tz="Europe/Zurich")
    frame = pd.DataFrame({"a": [1, None], "b": [True, None], "c": "1,5"}, index)
    frame.astype({"a": "Int8", "b": "boolean"}).to_parquet("a.parquet")
    table = read_table("a.parquet")
    assert str(table.index.tz) == "Europe/Zurich"
    np.testing.assert_array_equal(table, [[1, 1, 1.5], [np.nan, np.nan, 1.5]])


def test_arrays_are_times_by_nodes_unless_told():
    np.save("a.npy", RUNS[0].astype(">f4"))
    np.testing.assert_array_equal(read_table("a.npy"), RUNS[0])
    turned = read_table("a.npy", axes="node,time")
    np.testing.assert_array_equal(turned, RUNS[0].T)
    np.savez_compressed("a.npz", np.arange(3))
    assert read_table("a.npz").to_dict("list") == {"0": [0, 1, 2]}


def test_an_array_of_runs_needs_its_axes():
    np.savez("a.npz", series=RUNS.transpose(1, 2, 0), graph=np.eye(3))
    with pytest.raises(ValueError, match="`sheet`.*'series'"):
        read_table("a.npz")
    with pytest.raises(ValueError, match=r"`axes`.*\(4, 3, 2\)"):
        read_table("a.npz", sheet="series")
    runs = as_runs(read_table("a.npz", sheet="series", axes="time,node,run"))
    np.testing.assert_array_equal([runs["0"], runs["1"]], RUNS)


def test_nothing_is_unpickled():
    np.save("a.npy", np.array([{}]))
    np.savez("a.npz", np.array([{}]))
    FRAME.to_pickle("a.pkl")
    for name in ("a.npy", "a.npz", "a.pkl"):
        with pytest.raises(ValueError, match="allow_pickle|is not read"):
            read_table(name)


def test_a_file_that_expands_too_far_is_refused(monkeypatch):
    with gzip.open("a.csv.gz", "wt") as file:
        file.write("0,0,0\n" * 1000)
    pd.DataFrame(np.zeros((1000, 3)), columns=[*"abc"]).to_parquet("a.parquet")
    np.savez_compressed("a.npz", np.zeros((1000, 3)))
    monkeypatch.setattr(limits, "MAX_VALUES", 2000)
    for name in ("a.csv.gz", "a.parquet"):
        with pytest.raises(ValueError, match="at most 666 rows"):
            read_table(name)
    monkeypatch.setattr(formats, "MAX_BYTES", 2000)
    for name in ("a.csv.gz", "a.npz"):
        with pytest.raises(ValueError, match="holds more than"):
            read_table(name)
