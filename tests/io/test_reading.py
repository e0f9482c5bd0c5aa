"""Tests of reading tables from text as people write it."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_gnl.io.reading import read_table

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
        "sep=;\n" + GERMAN,
        CLEAN.rstrip(),
        CLEAN.replace("2024-01-31", ' "2024-01-31"'),
        CLEAN.replace(",3,", ",+3,"),
        CLEAN.replace("Zürich", '"Zürich"  ').replace("0.25", '  "0.25"'),
        '"A title\non two lines"\n' + CLEAN,
    ],
)
def test_spellings_of_one_table(save, text):
    check(read_table(save(text)))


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


@pytest.mark.parametrize("start", ["2024-01-01", "2024-03-31"])
def test_times_with_offsets_keep_their_local_clock(save, start):
    index = pd.date_range(start, periods=4, freq="h", tz="Europe/Zurich")
    table = read_table(save(pd.DataFrame({"a": 1}, index).to_csv()))
    assert list(table.index) == list(index)
    assert list(table.index.hour) == list(index.hour)


def test_offsets_that_no_zone_has_become_utc(save):
    text = "t,a\n2024-01-01 09:00+09:00,1\n2024-01-01 00:00-01:00,2\n"
    index = read_table(save(text)).index
    assert str(index.tz) == "UTC" and list(index.hour) == [0, 1]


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
        ("1.5\n\n3", [0, 1, 2], "0", [[1.5], [NAN], [3]]),
        (",1.5,2,\n,3,4,\n", [0, 1], "01", [[1.5, 2], [3, 4]]),
        ("# a b\n1.5 2\n", [0], "ab", [[1.5, 2]]),
        ("# TR=2, s\n#\n# 9 9\n 1.5  2 \n# end\n", [0], "01", [[1.5, 2]]),
        ("# TR=2\n1.5\t2\n3\t4\n", [0, 1], "01", [[1.5, 2], [3, 4]]),
        (",a\n20240130,1\n20240131,2\n", DAYS, "a", [[1], [2]]),
        ("a,datadate\n1,20240130\n", DAYS[:1], "a", [[1]]),
        (",a\n202401,1\n", [pd.Timestamp("2024")], "a", [[1]]),
        ("step,a\n20240130,1\n", [20240130], "a", [[1]]),
        ("#1\t#2\n0.125\t2\n", [0], ["#1", "#2"], [[0.125, 2]]),
        (",12,15\n2024-01-30,90,80\n", DAYS[:1], ["12", "15"], [[90, 80]]),
        ("2024-01-30,9,8\n", DAYS[:1], "12", [[9, 8]]),
        ("q,a\n2024Q2,1\n", [pd.Timestamp("2024-04")], "a", [[1]]),
        ("t;a\n0,5;1\n1,5;2\n", [0, 1], "ta", [[0.5, 1], [1.5, 2]]),
        ("'007,'s\n1,2\n", [0], ["007", "'s"], [[1, 2]]),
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
        ("date,a\n1706659200000,1\n", {"date_format": "unix_ms"}, DAYS[1], [1]),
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
        ("a,b,c,d,e,f\n1,2,3,4,5,6x\n", "line 2, column 'f': '6x'"),
        ("a,b\n1,inf\n", "line 2, column 'b'"),
        ("a;b\n1,5;2.5\n", "line 2, column 'b'"),
        ("a,b\n1,2\n3\n5,6\n", "line 3 has 1 cells"),
        ("a,b\n1,2\n3,4,5\n5,6\n", "line 3 has 3 cells"),
        ('a,b\n1,"2\n3,4\n', "line 2 has a stray quote"),
        ('a,b\n1,"2\n"\n3,x\n', "line 4, column 'b'"),
        ("a,b\n1,2\n \n\n,,\n3,4\n3,4\n5\n", "line 8 has 1 cells"),
        ("date,ticker\n2024-01-31,A\n2024-01-31,B\n", "no series"),
        ("time,node,value\n1,a b,2\n2,a\u00a0b,2\n", "line 3.*looks like"),
        ("time,node,value\n1,ü,2\n2,u\u0308,2\n", "line 3.*looks like"),
        ("a\n1,5\n2,5\n", "line 1 does not name"),
        (CLEAN + "Total,1,2,3\n", "line 4, column 'date'"),
        (CLEAN + "today,1,2,3\n", "line 4, column 'date'"),
        ("d,a\n13/01/2024,1\n01/14/2024,2\n", "does not fit"),
        ("date,a\n2020111,1\n", "does not fit"),
        ("d,a\n01/31/67,1\n", "century"),
        ("d,a\n2024-01-01 00:00Z,1\n2024-01-01 01:00,2\n", "line 3.*offset"),
        ("time,node,value,note\n1,a,2,3\n", "A long table"),
        ("time,node,value\n1,,2\n", "line 2, column 'node'"),
    ],
)
def test_malformed_files(save, text, message):
    with pytest.raises(ValueError, match=f"table.csv: .*{message}") as error:
        read_table(save(text))
    assert "\n" not in str(error.value)


def test_a_row_of_data_never_stands_in_for_a_faulty_header(save):
    with pytest.raises(ValueError, match="line 1 does not name each"):
        read_table(save("a,,c\n1.5,2,3\n4,5,6\n"), header=True)


def test_milliseconds_are_not_taken_for_seconds(save):
    with pytest.raises(ValueError, match="line 2.*`date_format`"):
        read_table(save("date,a\n1706659200000,1\n"), date_format="unix")


def test_names_may_hold_another_separator(save):
    table = read_table(save("time,node,value\n1,a|b;c,2\n2,a|b;c,3\n"))
    assert table["node"].tolist() == ["a|b;c"] * 2


def test_long_file(save):
    text = "Run;Node;Value;Date\n01;007;1,5;31.01.2024\n1.0;NA;;30.01.2024\n"
    table = read_table(save(text))
    assert list(table) == ["time", "node", "value", "run"]
    assert list(table.time) == DAYS[::-1]
    assert list(table.node) == ["007", "NA"]
    assert list(table.run) == ["01", "1.0"]
    np.testing.assert_array_equal(table.value, [1.5, NAN])


def test_a_long_file_whose_wide_form_is_too_large_is_refused(save):
    rows = "".join(f"{i},v{i},1\n" for i in range(40_000))
    with pytest.raises(ValueError, match="table.csv: With 40,000 series"):
        read_table(save("time,node,value\n" + rows))


def test_cells_are_found_across_blocks_and_pieces(save):
    rows = [f"{i};{i};{i}.000;{-i}" for i in range(100_000, 300_000)]
    text = "step;a;b;c\n\n" + "\n".join(rows)
    with pytest.raises(ValueError, match="line 3, column 'b'.*thousands"):
        read_table(save("step;a;b\n\n1;1;1.000" + "\n2;2;2" * 70_000))
    with pytest.raises(ValueError, match="line 200002, column 'c'"):
        read_table(save(text + "x"))
    steps = np.arange(100_000, 300_000)
    check(read_table(save(text)), steps, "abc", np.outer(steps, [1, 1, -1]))


@given(
    series=st.dictionaries(
        st.text(" ,;'\"|\nü7", max_size=3).map("0{}x".format),
        st.floats(allow_infinity=False),
        min_size=1,
        max_size=6,
    ),
    marks=st.sampled_from([",.", ";,", "\t.", ",,", "|."]),
    step=st.sampled_from([1, -1]),
    end=st.sampled_from(["\n", "\r\n"]),
    is_long=st.booleans(),
)
def test_a_saved_table_comes_back_exactly(
    tmp_path_factory, series, marks, step, end, is_long
):
    frame = pd.DataFrame(series, pd.Index(DAYS, name="time"))
    frame.iloc[1] = 0.5
    saved = (
        frame.melt(var_name="node", ignore_index=False) if is_long else frame
    )
    path = tmp_path_factory.getbasetemp() / "saved.csv"
    saved[::step].to_csv(
        path, sep=marks[0], decimal=marks[1], lineterminator=end
    )
    table = read_table(path)
    if is_long:
        table = table.pivot(index="time", columns="node", values="value")
    check(table[list(series)], DAYS, series, frame)
