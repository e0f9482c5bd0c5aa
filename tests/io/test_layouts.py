"""Tables as publishers ship them, each as a file and as a frame."""

import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_gnl import as_table, read_links, read_table
from keras_gnl.data.covariates import adjacency_matrix, static_features
from keras_gnl.data.schema import Schema
from keras_gnl.data.tables import as_runs
from tests.tables import noise

pytestmark = pytest.mark.filterwarnings("ignore:Left out|Times repeat")

ROWS = 60
SERIES = noise(ROWS).round(2)
STEPS = np.arange(ROWS)


def dates(freq, start="2020-12-30"):
    return pd.date_range(start, periods=ROWS, freq=freq)


HOURS, DAYS, WEEKS = dates("h"), dates("D"), dates("W-MON", "2020-06")
MONTHS, QUARTERS, HOUR = dates("MS"), dates("QS"), pd.Timedelta("1h")
ISO = WEEKS.isocalendar().reset_index()
EVE = (HOURS - HOUR).strftime("%Y-%m-%d")
DATED = SERIES.set_axis(DAYS.rename("date"))
LONG = DATED.reset_index().melt("date", var_name="shop", value_name="sales")


def parts(times, *names):
    return {name: getattr(times, name) for name in names}


def table_with(**columns):
    return pd.concat([pd.DataFrame(columns), SERIES], axis=1)


@pytest.fixture(scope="module")
def save(tmp_path_factory):
    path = tmp_path_factory.mktemp("layouts") / "table.csv"

    def write(table):
        is_text = isinstance(table, str)
        path.write_text(table if is_text else table.to_csv(index=False))
        return path

    return write


@pytest.fixture(scope="module", params=["file", "frame"])
def read(request, save):
    if request.param == "frame":
        return as_table
    return lambda table, **options: read_table(save(table), **options)


def check(table, times=DAYS, names="abc"):
    wide = as_runs(table)[None]
    assert list(wide) == list(names) and list(wide.index) == list(times)
    np.testing.assert_array_equal(wide, SERIES)


TIMES = [
    (HOURS, {"No": STEPS + 1, **parts(HOURS, "year", "month", "day", "hour")}),
    (QUARTERS, parts(QUARTERS, "quarter", "year")),
    (QUARTERS, {"when": QUARTERS.to_period().strftime("Q%q %Y")}),
    (MONTHS, {"Year": MONTHS.year, "Month": MONTHS.strftime("%b")}),
    (MONTHS, {"period": MONTHS.strftime("%Y%m").astype(int)}),
    (MONTHS, {"when": MONTHS.strftime("%YM%m")}),
    (DAYS, {"YEAR": DAYS.year, "DOY": DAYS.day_of_year}),
    (DAYS, {"Y": DAYS.year, "M": DAYS.month, "D": DAYS.day}),
    (QUARTERS, {"fiscal_year": QUARTERS.year, "Q": QUARTERS.quarter}),
    (QUARTERS, {"period": 10 * QUARTERS.year + QUARTERS.quarter}),
    (HOURS, {"time": HOURS.strftime("%Y%m%d%H").astype(int)}),
    (
        HOURS,
        {"YYYYMMDD": HOURS.strftime("%Y%m%d").astype(int), "HH": HOURS.hour},
    ),
    (HOURS, {"Tag": HOURS.date, "Uhr": HOURS.strftime("%I:%M %p")}),
    (
        HOURS,
        {
            "Date": HOURS.date,
            "Hours": [f"{t:%H} - {t + HOUR:%H}" for t in HOURS],
        },
    ),
    (HOURS, {"when": [f"{t:%F %R}-{t + HOUR:%R}" for t in HOURS]}),
    (DAYS, {"on": DAYS, **parts(DAYS, "day_of_week", "month"), "site_id": 7}),
    (HOURS, {"STN": 260, "MESS_DATUM": HOURS.strftime("%Y%m%d%H").astype(int)}),
    (WEEKS, {"year": ISO.year, "week": ISO.week}),
    (WEEKS, {"YearWeek": 100 * ISO.year + ISO.week}),
    (WEEKS, {"week": 100.0 * ISO.year + ISO.week}),
    (WEEKS, {"when": WEEKS.strftime("%G-W%V")}),
    (WEEKS, {"year_week": WEEKS.strftime("%G-%V")}),
    (MONTHS, {"when": MONTHS.strftime("%b-%Y")}),
    (1000 * STEPS + STEPS % 3, {"millis": 1000 * STEPS + STEPS % 3}),
    (WEEKS, {"when": WEEKS.to_period("W").astype(str)}),
    (HOURS, {"Date": EVE, "Hour": (HOURS - HOUR).hour + 1}),
    (HOURS, {"Date": EVE, "Time": [f"{h or 24:02}:00" for h in HOURS.hour]}),
    (HOURS, {"Time": HOURS.strftime("%H.%M.%S"), "Date": HOURS.date}),
    (
        HOURS,
        {"MTU": [f"{t:%d.%m.%Y %R} - {t + HOUR:%d.%m.%Y %R}" for t in HOURS]},
    ),
    (1_700_000_000 + 60 * STEPS, {"ts": 1_700_000_000 + 60 * STEPS}),
    (STEPS / 2, {"Time (s)": STEPS / 2}),
]


@pytest.mark.parametrize("times, columns", TIMES)
@pytest.mark.parametrize("order", [1, -1])
def test_times_are_read_in_either_order(read, times, columns, order):
    check(read(table_with(**columns)[::order].reset_index(drop=True)), times)


@given(
    start=st.datetimes(pd.Timestamp("1950"), pd.Timestamp("2100")),
    freq=st.sampled_from(["15min", "h", "D", "7D"]),
    order=st.permutations(STEPS),
)
def test_calendar_parts_give_their_times(read, start, freq, order):
    times = dates(freq, pd.Timestamp(start).floor("D"))
    names = ["year", "month", "day", "hour", "minute"]
    table = table_with(**parts(times, *names)).iloc[order]
    table = read(table.reset_index(drop=True))
    check(table[list("abc")], times)


@given(
    name=st.sampled_from(
        [
            "day",
            "count",
            "index",
            "hour",
            "NO",
            "ID",
            "min",
            "step",
            "downtime",
            "station",
            "y",
            "d",
            "cases_day",
        ]
    ),
    kind=st.sampled_from(["counts", "trend", "total"]),
    is_dated=st.booleans(),
    seed=st.integers(0, 999),
)
def test_a_series_stays_one_whatever_its_name(read, name, kind, is_dated, seed):
    draws = np.random.default_rng(seed).poisson(10, ROWS)
    values = {
        "counts": draws,
        "trend": STEPS + draws / 7,
        "total": draws.cumsum(),
    }
    table = SERIES.assign(**{name: values[kind]})
    table = read(table.assign(date=DAYS) if is_dated else table)
    assert Schema.infer(table).nodes == [*"abc", name]


@pytest.mark.parametrize(
    "name, values",
    [
        ("id", STEPS**2),
        ("Obs", STEPS + 1),
        ("Zeit", STEPS / 10),
        ("hour", STEPS % 24),
        ("Takt", 1000 * STEPS + STEPS % 3),
        ("STATION", [725030] * ROWS),
        ("site_code", [17] * ROWS),
        ("Latitude", [52.1] * ROWS),
        ("remarks", ["checked", None, "2nd visit", "ok"] * 15),
    ],
)
def test_what_is_no_series_is_left_out_aloud(read, name, values):
    table = table_with(**{name: values})
    with pytest.warns(UserWarning, match=f"Left out '{name}'"):
        check(read(table), STEPS)
    with pytest.warns(UserWarning, match=f"Left out '{name}'"):
        schema = Schema.infer(table)
    np.testing.assert_allclose(
        schema.encode(table, 1).values[:-1], SERIES, 1e-6
    )
    if name != "remarks":
        assert Schema.infer(read(table, keep=name)).nodes == [name, *"abc"]


@pytest.mark.parametrize(
    "times, part", [(dates("8h"), "day_of_week"), (dates("3D"), "month")]
)
def test_a_calendar_part_is_told_under_any_name(read, times, part):
    table = table_with(date=times, Teil=getattr(times, part))
    with pytest.warns(UserWarning, match="Left out 'Teil'"):
        check(read(table), times)


@pytest.mark.parametrize(
    "values", [STEPS % 7, np.searchsorted([9, 31], STEPS), np.zeros(ROWS)]
)
def test_a_cycle_or_a_rare_count_is_a_series(read, values):
    assert Schema.infer(read(table_with(n=values))).nodes == [*"nabc"]


def test_a_model_keeps_the_series_that_it_was_fitted_to():
    table = table_with(No=STEPS, **parts(DAYS, "year", "month", "day"))
    schema = Schema.infer(as_table(table, time="none"))
    np.testing.assert_allclose(schema.encode(table, 1).values[:-1], table, 1e-6)


def test_calendar_parts_can_be_covariates():
    future = pd.DataFrame(parts(DAYS, "day_of_week", "month"), DAYS)
    schema = Schema.infer(DATED, future=future)
    assert schema.encode(DATED, 1, future=future).future.width == 2


@pytest.mark.parametrize(
    "table, options, times",
    [
        (table_with(id=STEPS)[::-1], {"time": "id"}, STEPS),
        (table_with(id=STEPS * 7 % ROWS), {"drop": "id"}, STEPS),
        (
            table_with(Date=44195 + STEPS // 24, Time=HOURS.strftime("%R")),
            {"date_format": "excel"},
            HOURS,
        ),
        (
            table_with(Month=dates("MS", "2010").strftime("%b-%y")),
            {"date_format": "%b-%y"},
            dates("MS", "2010"),
        ),
        (table_with(date=DAYS, price="$3"), {"drop": "price"}, DAYS),
        (
            table_with(Tag=HOURS.date, Stunde=HOURS.hour),
            {"values": "a,b,c", "time": "Tag,Stunde"},
            HOURS,
        ),
        (
            SERIES.T.add_prefix("d_").rename_axis("item").reset_index(),
            {"nodes": "item"},
            STEPS,
        ),
        (
            table_with(Month=MONTHS.strftime("%Y %b")),
            {"time": "Month", "date_format": "%Y %b"},
            MONTHS,
        ),
        (LONG.assign(cost=LONG.sales / 2), {"values": "sales"}, DAYS),
        (
            SERIES.T.add_prefix("V1").rename_axis("V1").reset_index(),
            {"nodes": "V1"},
            [int(f"1{step}") for step in STEPS],
        ),
        (
            table_with(season=[f"{y}/{y + 1}" for y in 1950 + STEPS]),
            {"drop": "season"},
            STEPS,
        ),
    ],
)
def test_the_option_that_a_refusal_names_works(read, table, options, times):
    table = table.reset_index(drop=True)
    with pytest.raises(ValueError, match=f"`{next(iter(options))}`"):
        read(table)
    check(read(table, **options), times)


@pytest.mark.parametrize(
    "times, part, form",
    [(MONTHS, "month", "%Y %m"), (QUARTERS, "quarter", "%Y %q")],
)
def test_parts_with_other_names_need_a_format(read, times, part, form):
    table = table_with(Jahr=times.year, Teil=getattr(times, part))
    with pytest.raises(ValueError, match="'Jahr'.*`time`"):
        read(table)
    with pytest.raises(ValueError, match="`date_format`"):
        read(table, time="Jahr,Teil")
    check(read(table, time="Jahr,Teil", date_format=form), times)


@pytest.mark.parametrize(
    "keys",
    [
        {"day": STEPS // 24 + 1, "hour": STEPS % 24},
        {"date": dates("30min").date, "slot": STEPS % 48 + 1},
    ],
)
def test_columns_may_only_put_the_rows_in_order(read, keys):
    table = table_with(**keys)[::-1].reset_index(drop=True)
    with pytest.raises(ValueError, match="`time`"):
        read(table)
    with pytest.raises(ValueError, match="`date_format`.*'none'"):
        read(table, time=list(keys))
    check(read(table, time=list(keys), date_format="none"), STEPS)


def test_years_as_columns_beside_numbers_that_name_the_rows(read):
    table = SERIES.set_axis(1960 + STEPS).T.assign(iso=[4, 8, 12])
    table = table.reset_index(drop=True)
    with pytest.raises(ValueError, match="'iso' names each row.*`nodes`"):
        read(table)
    wide = read(table, nodes="iso").rename(columns=str)
    check(wide, 1960 + STEPS, ["4", "8", "12"])


def test_a_meter_is_no_unix_time(read):
    meter = 1_500_000_000 + np.random.default_rng(0).poisson(900, ROWS).cumsum()
    assert Schema.infer(read(table_with(meter=meter))).nodes[0] == "meter"


def test_a_week_that_does_not_exist_is_refused(read):
    table = table_with(week=[*range(202101, 202154), *range(202201, 202208)])
    with pytest.raises(ValueError, match="'202153' is not an ISO week.*`drop`"):
        read(table)
    check(read(table, drop="week"), STEPS)
    table = table_with(year=table.week // 100, week=table.week % 100)
    with pytest.raises(ValueError, match="'year,week': '202153'.*`drop`"):
        read(table)
    check(read(table, drop="year,week"), STEPS)


@pytest.mark.parametrize(
    "names",
    ["ds unique_id y", "timestamp item_id target", "date shop sales"],
)
def test_long_tables_need_no_option(read, names):
    table = LONG.set_axis(names.split(), axis=1)
    check(read(table))
    check(table.set_index(names.split()[1::-1]))
    check(pl.from_pandas(table))


def test_a_long_table_of_numbers(read):
    years = 1960 + STEPS
    table = pd.DataFrame(
        {"firm": np.repeat([1, 2, 3], ROWS), "year": [*years] * 3}
    )
    with pytest.warns(UserWarning, match="'firm' is taken for the `nodes`"):
        table = read(table.assign(sales=LONG.sales))
    check(as_runs(table)[None].rename(columns=str), years, "123")
    table = pd.DataFrame({"firm": np.repeat([1, 2, 3], ROWS)})
    table = table.assign(wave=[*STEPS] * 3, sales=LONG.sales)
    with pytest.raises(ValueError, match="'wave'.*`time`"):
        read(table)
    wide = as_runs(read(table, time="wave"))[None]
    check(wide.rename(columns=str), STEPS, "123")


def test_nixtlas_further_columns_are_left_out_aloud(read):
    table = LONG.set_axis(["ds", "unique_id", "y"], axis=1).assign(price=2.5)
    with pytest.warns(UserWarning, match="Left out 'price'.*`values`"):
        check(read(table))


def test_nodes_may_be_named_by_several_columns(read):
    table = pd.concat([LONG.assign(item="x"), LONG.assign(item="y")])
    with pytest.raises(ValueError, match="`nodes` to all columns"):
        read(table)
    wide = as_runs(read(table, nodes="shop,item"))[None]
    check(wide.filter(like="/y"), names=["a/y", "b/y", "c/y"])


def test_further_columns_are_variables_covariates_or_runs(read):
    table = LONG.assign(cost=LONG.sales * 2)
    both = as_runs(read(table, values="sales,cost"))[None]
    np.testing.assert_array_equal(both[("cost", "b")], 2 * SERIES.b)
    sales, cost = (read(table, values=name) for name in ("sales", "cost"))
    panel = Schema.infer(sales, past=cost).encode(sales, 1, past=cost)
    np.testing.assert_allclose(panel.past.per_node[:-1, :, 0], 2 * SERIES, 1e-6)
    runs = as_runs(read(table, runs="shop"))
    np.testing.assert_array_equal(runs["c"]["sales"], SERIES.c)


@pytest.mark.parametrize(
    "header, times",
    [
        (DAYS.strftime("%m/%d/%y"), DAYS),
        (DAYS.strftime("X%Y.%m.%d"), DAYS),
        (1960 + STEPS, 1960 + STEPS),
    ],
)
def test_a_table_on_its_side(read, header, times):
    places = pd.DataFrame(
        {"Area": [None, "x", "y"], "Land": [*"abb"], "Lat": 1.5}
    )
    table = pd.concat(
        [places, SERIES.set_axis(header).T.reset_index(drop=True)], axis=1
    )
    with pytest.warns(UserWarning, match="Left out 'Lat'"):
        check(read(table), times, ["a", "x/b", "y/b"])


@pytest.mark.parametrize("index_name", ["Date", None])
def test_several_rows_of_names(save, index_name):
    names = [("Close", "A"), ("Close", "B"), ("Volume", "A")]
    table = DATED.set_axis(pd.MultiIndex.from_tuples(names), axis=1)
    text = table.rename_axis(index_name).to_csv()
    check(read_table(save(text)), names=names)
    merged = save(text.replace("Close,Close", "Close,"))
    check(read_table(merged, header=2), names=names)


@pytest.mark.parametrize(
    "units, footer, which",
    [
        (",m,kg,s\n", "", 0),
        ("code,11,12,13\n", "", 0),
        ("", "Total,1,2,3\n", 0),
        ("TS,m,kg,s\n,Avg,Avg,Smp\n", "The end\n", 0),
        ("", "2021,1,2,3\n2022,1,2,3\n", 1),
        ("", "\nYearly\ndate,a,b,c\n2021,1,2,3\n\nThe end\n", 1),
    ],
)
def test_the_lines_that_a_refusal_names_can_be_skipped(
    save, units, footer, which
):
    text = DATED.rename_axis("time").to_csv()
    path, skip = save(text.replace("\n", "\n" + units, 1) + footer), None
    for _ in range(1 if which else (units + footer).count("\n")):
        with pytest.raises(ValueError, match="`skip`") as error:
            read_table(path, skip=skip)
        advice = re.search(r"`skip` to (\S+), or to (\S+)", str(error.value))
        skip = advice.groups()[which]
    check(read_table(path, skip=skip))


def test_a_row_without_a_name_can_be_skipped(save):
    path = save(DATED.T.rename_axis("place").to_csv() + ",kg" * ROWS)
    with pytest.raises(ValueError, match="line 5.*`nodes`.*`skip` to 5,"):
        read_table(path)
    check(read_table(path, skip=5))


@pytest.mark.parametrize(
    "text",
    [
        "date,a\n01/01/2024,1\n01/02/2024,2\n",
        "date,a\nJan-10,1\nFeb-10,2\n",
        "date,a\n2024-01-01,$1\n2024-01-02,$2\n",
        "date;a\n2024-01-01;7\n2024-01-02;1,234\n",
    ],
)
def test_a_fault_of_the_whole_column_is_no_line_to_skip(save, text):
    with pytest.raises(ValueError, match="`date_format`|`decimal`") as error:
        read_table(save(text))
    assert "`skip`" not in str(error.value)


def test_a_footer_can_be_counted_from_the_end(save):
    check(read_table(save(DATED.to_csv() + "Source\nNotes\n"), skip=-2))


def test_an_array_of_features(tmp_path):
    np.save(path := tmp_path / "a.npy", np.dstack([SERIES + 1, SERIES]))
    with pytest.raises(ValueError, match="`axes`.*time,node,feature"):
        read_table(path)
    with pytest.raises(ValueError, match=r"`values`.*\['0', '1'\]"):
        read_table(path, axes="time,node,feature")
    check(read_table(path, axes="time,node,feature", values=1), STEPS, "012")


@pytest.mark.parametrize(
    "suffix, options",
    [
        ("csv", {"sheet": "a"}),
        ("csv", {"axes": "node,time"}),
        ("csv", {"date_format": "%Y"}),
        ("csv", {"skip": 99}),
        ("csv", {"skip": "5-2"}),
        ("csv", {"header": -1}),
        ("csv", {"nodes": "z"}),
        ("parquet", {"header": False}),
        ("parquet", {"encoding": "cp1252"}),
    ],
)
def test_an_option_that_does_not_apply_is_refused(tmp_path, suffix, options):
    getattr(SERIES, f"to_{suffix}")(
        path := tmp_path / f"a.{suffix}", index=False
    )
    with pytest.raises(ValueError, match=f"`{next(iter(options))}`"):
        read_table(path, **options)


def test_edge_lists_with_other_names(save):
    with pytest.raises(ValueError, match="`columns`.*'from,to'.*'cost'"):
        read_links(path := save("from,to,cost\n1,2,9.5\n"))
    assert read_links(path, columns="from,to").values.tolist() == [
        ["1", "2", 1]
    ]
    assert read_links(path, columns="to,from,cost").values.tolist() == [
        ["2", "1", 9.5]
    ]
    gephi = "Source,Target,Type,Id,Label,Weight\na,b,Undirected,0,,2\n"
    links = read_links(save(gephi + "b,c,Directed,1,,3\n"))
    assert adjacency_matrix(links, "abc").tolist() == [
        [0, 2, 0],
        [2, 0, 3],
        [0, 0, 0],
    ]


@pytest.mark.parametrize("line", ["1,2", "a,b", "x,y,0.5"])
def test_a_link_is_not_taken_for_a_header(save, line):
    text = f"{line}\n{line.replace('2', '3').replace('a', 'c')}\n"
    with pytest.raises(ValueError, match="first line is a link"):
        read_links(save(text), columns=line)
    header = "source,target" + ",weight" * (line.count(",") > 1)
    assert len(read_links(save(f"{header}\n{line}\n"))) == 1


@pytest.mark.parametrize(
    "column, times",
    [
        (HOURS - HOURS[0], 3600 * STEPS),
        (pd.IntervalIndex.from_arrays(HOURS, HOURS + HOUR), HOURS),
    ],
)
def test_stored_durations_and_spans_can_be_the_time(column, times):
    table = table_with(at=column)[::-1]
    with pytest.raises(ValueError, match="'at'.*set `time` to it"):
        as_table(table)
    check(as_table(table, time="at"), times)


def test_polars_frames_are_tables_and_hints():
    check(
        pl.from_pandas(DATED.reset_index()).with_columns(
            pl.col("date").dt.date()
        )
    )
    links = pl.DataFrame({"source": ["a"], "target": ["b"]})
    assert adjacency_matrix(links, "ab").tolist() == [[0, 1], [0, 0]]
    static = pl.DataFrame({"node": ["b", "a"], "km": [3, 1]})
    assert static_features(static, "ab").tolist() == [[-1], [1]]
