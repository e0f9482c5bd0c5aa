"""Tests of reading tables and graphs from files."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keras_gnl.data.reading import read_adjacency, read_table

NAN = float("nan")
DAYS = [pd.Timestamp("2024-01-30"), pd.Timestamp("2024-01-31")]
NAMES = ["007", "NA", "Zürich"]
VALUES = [[1234.5, -2.0, NAN], [0.25, 3.0, 4.0]]
CLEAN = "date,007,NA,Zürich\n2024-01-30,1234.5,-2,\n2024-01-31,0.25,3,4\n"
HEAD, FIRST, SECOND = CLEAN.splitlines(keepends=True)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def save(tmp_path):
    def write(text, encoding="utf-8"):
        path = tmp_path / "table.csv"
        path.write_bytes(text.encode(encoding))
        return path

    return write


def check(table, index=DAYS, names=NAMES, values=VALUES):
    assert list(table.index) == list(index)
    assert list(table.columns) == list(names)
    assert (table.dtypes == "float64").all()
    np.testing.assert_array_equal(table, values)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("-2,", "−2,#N/A"),
        CLEAN.replace("1234.5", ' "1,234.5"'),
        CLEAN.replace("2024-01-", "202401"),
        GERMAN,
        GERMAN.replace("1234", "1.234"),
        GERMAN.replace("1234", "1\u00a0234"),
        "Wind, by station\n\nExported,2024-02-01,,\n" + CLEAN,
        HEAD + "\n" + FIRST + ",,,\n  \n" + SECOND + ",,,\n",
        HEAD + SECOND + FIRST,
        f",{HEAD}0,{FIRST}1,{SECOND}",
    ],
)
def test_spellings_of_one_table(save, text):
    check(read_table(save(text)))


@pytest.mark.parametrize("suffix", ["csv.gz", "zip", "parquet", "xlsx"])
def test_formats(tmp_path, suffix):
    frame = pd.DataFrame(VALUES, DAYS, NAMES)
    writers = {"parquet": frame.to_parquet, "xlsx": frame.to_excel}
    writers.get(suffix, frame.to_csv)(tmp_path / f"table.{suffix}")
    check(read_table(tmp_path / f"table.{suffix}"))


def test_numpy_files_are_never_unpickled(tmp_path):
    np.save(tmp_path / "a.npy", VALUES)
    check(read_table(tmp_path / "a.npy"), [0, 1], "012")
    np.save(tmp_path / "a.npy", np.array([{}], dtype=object))
    with pytest.raises(ValueError, match="allow_pickle"):
        read_table(tmp_path / "a.npy")


def test_several_sheets_need_a_choice(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"x": [1]}).to_excel(book, sheet_name="notes")
        pd.DataFrame(VALUES, DAYS, NAMES).to_excel(book, sheet_name="wind")
    with pytest.raises(ValueError, match="`sheet`"):
        read_table(path)
    check(read_table(path, sheet="wind"))


def test_other_encodings_must_be_named(save):
    path = save(CLEAN, "cp1252")
    for encoding in ("utf-8", "no-such-encoding"):
        with pytest.raises(ValueError, match="`encoding`"):
            read_table(path, encoding=encoding)
    check(read_table(path, encoding="cp1252"))


@pytest.mark.parametrize(
    "form",
    ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y %H:%M", "%m/%d/%y", "%d %b %Y"]
    + ["%B %d, %Y", "%m/%d/%Y %I:%M %p", "%Y/%m/%d", "%Y-%m-%dT%H:%M:%S"],
)
def test_date_spellings(save, form):
    text = "when;a\n" + "".join(f"{day:{form}};1\n" for day in DAYS)
    check(read_table(save(text)), DAYS, "a", [[1], [1]])


@pytest.mark.parametrize(
    "text",
    [
        "when,a\n31/01/2024,1\n31/01/2024 06:30,2\n",
        "Date,Time,a\n2024-01-31,00:00,1\n2024-01-31,06:30,2\n",
    ],
)
def test_times_of_day(save, text):
    index = [DAYS[1], pd.Timestamp("2024-01-31 06:30")]
    check(read_table(save(text)), index, "a", [[1], [2]])


@pytest.mark.parametrize("start, hours", [("2024-01-01", 1), ("2024-03-31", 0)])
def test_one_offset_is_kept_and_several_become_utc(save, start, hours):
    index = pd.date_range(start, periods=4, freq="h", tz="Europe/Zurich")
    table = read_table(save(pd.DataFrame({"a": 1}, index).to_csv()))
    assert list(table.index) == list(index)
    assert table.index[0].utcoffset() == pd.Timedelta(hours=hours)


def test_parquet_keeps_its_zone(tmp_path):
    index = pd.date_range("2024-03-31", periods=4, tz="Europe/Zurich")
    pd.DataFrame({"a": 1}, index).to_parquet(tmp_path / "a.parquet")
    assert str(read_table(tmp_path / "a.parquet").index.tz) == "Europe/Zurich"


@pytest.mark.parametrize(
    "text, index, names, values",
    [
        ("1.5,2\n3,4\n", [0, 1], "01", [[1.5, 2], [3, 4]]),
        ("1.5e0  2\n 3 4\n", [0, 1], "01", [[1.5, 2], [3, 4]]),
        ("1.5,,2\n", [0], "012", [[1.5, NAN, 2]]),
        ("7731,7732\n61,62.5\n", [0], ["7731", "7732"], [[61, 62.5]]),
        ("0,1\n0.5,2\n", [0], "01", [[0.5, 2]]),
        (",0,1\n5,1,2\n6,3,4\n", [5, 6], "01", [[1, 2], [3, 4]]),
        ("a,step\n1,20\n2,10\n", [10, 20], "a", [[2], [1]]),
        ("time,a\n2,1\n1,2\n2,3\n", [1, 2, 2], "a", [[2], [1], [3]]),
        ("year,a\n2001,1\n2002,2\n", [2001, 2002], "a", [[1], [2]]),
        ("T,a\n20.5,1\n21,2\n", [0, 1], "Ta", [[20.5, 1], [21, 2]]),
        ("a,b\n1,2\n,\n3,4\n", [0, 1, 2], "ab", [[1, 2], [NAN] * 2, [3, 4]]),
        ("a\n1\n\n3\n", [0, 1, 2], "a", [[1], [NAN], [3]]),
        (
            "a,b,c,d,e,step\n1,2,n/a,4,5,7\n,,,,,\n",
            [7],
            "abcde",
            [[1, 2, NAN, 4, 5]],
        ),
    ],
)
def test_headers_and_step_numbers(save, text, index, names, values):
    check(read_table(save(text)), index, names, values)


@pytest.mark.parametrize(
    "text, options, index, row",
    [
        (
            "date,a\n01/02/2024,1\n",
            {"date_format": "%d/%m/%Y"},
            pd.Timestamp("2024-02-01"),
            [1],
        ),
        ("date,a\n45322,1\n", {"date_format": "excel"}, DAYS[1], [1]),
        ("date,a\n1706659200,1\n", {"date_format": "unix"}, DAYS[1], [1]),
        ("a;b\n1.234;5\n", {"decimal": ","}, 0, [1234, 5]),
        ('a,b\n"1,234",5\n', {"decimal": "."}, 0, [1234, 5]),
        ("a,b\noff,-9.0\n1,2\n", {"missing": "off|-9"}, 0, [NAN, NAN]),
        ("3,5\n4,6\n", {"header": True}, 0, [4, 6]),
        ("3,5\n4,6\n", {"header": False}, 0, [3, 5]),
        ("oops,1.5\n4,6\n", {"header": True}, 0, [4, 6]),
        ("7731.0,7732.0\n4,6\n", {"header": True}, 0, [4, 6]),
        ("Title\n1.5,2\n3,4\n", {"header": False}, 0, [1.5, 2]),
        ("time,a\n,1\n2,3\n", {"time": "none"}, 0, [NAN, 1]),
        (",a\n0.5,1\n", {"time": ""}, 0.5, [1]),
    ],
)
def test_a_refusal_names_the_option_that_settles_it(
    save, text, options, index, row
):
    with pytest.raises(ValueError, match=f"`{next(iter(options))}`"):
        read_table(save(text))
    table = read_table(save(text), **options)
    assert table.index[0] == index
    np.testing.assert_array_equal(table.iloc[0], row)


@pytest.mark.parametrize(
    "text, message",
    [
        ("", "no rows"),
        ("a,b\n", "no rows"),
        ("date\n2024-01-01\n", "no series"),
        ("a,a\n1,2\n", "named 'a'"),
        ("a,b\n1,2\n\n3,x\n", "line 4, column 'b': 'x'"),
        ("a,b,c,d,e,f\n1,2,3,4,5,x\n", "line 2, column 'f': 'x'"),
        ("a,b\n1,inf\n", "line 2, column 'b'"),
        ("a;b\n1,5;2.5\n", "line 2, column 'b'"),
        ("a,b\n1,2\n3\n5,6\n", "line 3 has 1 cells"),
        ("a,b\n1,2\n3,4,5\n5,6\n", "line 3 has 3 cells"),
        ('a,b\n1,"2\n3,4\n', "line 2 has a stray quote"),
        ("a\n1,5\n2,5\n", "line 1 does not name"),
        (CLEAN + "Total,1,2,3\n", "line 4, column 'date'"),
        (CLEAN + "today,1,2,3\n", "line 4, column 'date'"),
        ("d,a\n13/01/2024,1\n01/14/2024,2\n", "does not fit"),
        ("date,a\n202011,1\n", "does not fit"),
        ("d,a\n01/31/67,1\n", "century"),
        ("d,a\n2024-01-01 00:00Z,1\n2024-01-01 01:00,2\n", "line 3.*offset"),
        ("time,node,value,note\n1,a,2,x\n", "a long table"),
        ("time,node,value\n1,,2\n", "line 2, column 'node'"),
    ],
)
def test_malformed_files(save, text, message):
    with pytest.raises(ValueError, match=f"table.csv: .*{message}") as error:
        read_table(save(text))
    assert "\n" not in str(error.value)


def test_long_file(save):
    text = "Run;Node;Value;Date\n01;007;1,5;31.01.2024\n1.0;NA;;30.01.2024\n"
    table = read_table(save(text))
    assert list(table) == ["time", "node", "value", "run"]
    assert list(table.time) == DAYS[::-1]
    assert list(table.node) == ["007", "NA"]
    assert list(table.run) == ["01", "1.0"]
    np.testing.assert_array_equal(table.value, [1.5, NAN])


@pytest.mark.parametrize(
    "text, weights",
    [
        ("source,target,weight\n007,NA,0.5\nNA,NA,2\n", [[0, 0.5], [0, 2]]),
        ("Target;Source\nNA;007\n", [[0, 1], [0, 0]]),
        (",source,target\n0,007,NA\n", [[0, 1], [0, 0]]),
        (";NA;007\n007;0,5;0\nNA;2;3\n", [[0, 0.5], [3, 2]]),
    ],
)
def test_graphs_have_sources_in_rows(save, text, weights):
    check(read_adjacency(save(text)), NAMES[:2], NAMES[:2], weights)


@pytest.mark.parametrize(
    "text, message",
    [
        ("source,target\na,b\na,b\n", "line 3.*repeats"),
        ("source,target,weight\na,b,\n", "line 2.*not a weight"),
        (",a,b\na,0,1\nc,1,0\n", "same names"),
        ("1,0\n0,1\n", "same names"),
    ],
)
def test_malformed_graphs(save, text, message):
    with pytest.raises(ValueError, match=message):
        read_adjacency(save(text))


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(
    row=st.lists(st.floats(allow_infinity=False), min_size=1, max_size=8),
    marks=st.sampled_from([",.", ";,", "\t.", ",,"]),
    step=st.sampled_from([1, -1]),
)
def test_saved_numbers_come_back_exactly(tmp_path_factory, row, marks, step):
    names = [f"node {i}" for i in range(len(row))]
    frame = pd.DataFrame([row, [0.5] * len(row)], DAYS, names)
    path = tmp_path_factory.getbasetemp() / "saved.csv"
    frame[::step].to_csv(path, sep=marks[0], decimal=marks[1])
    check(read_table(path), DAYS, names, frame)
