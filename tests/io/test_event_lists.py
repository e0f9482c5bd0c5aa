import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_gnl.data.grid import Grid
from keras_gnl.io.event_lists import read_events, tabulate

GRID = Grid((0, 1, -1, 1), (10, 2), ("x", "y"))
EVENTS = pd.DataFrame(
    [
        ("2024-01-03 23:59", "v10", 5.0),
        ("2024-01-01 08:00", "v2", 1.0),
        ("2024-01-01 09:00", "v2", 3.0),
        ("2024-01-01 10:00", "v2", np.nan),
        ("2024-01-03 00:00", "v2", np.nan),
    ],
    columns=["time", "at", "size"],
)


def at_times(times):
    return pd.DataFrame({"time": times, "at": "a"})


@pytest.mark.parametrize(
    "aggregate, wanted",
    [
        ("count", [3, 0, 1]),
        ("sum", [4, 0, np.nan]),
        ("max", [3, 0, np.nan]),
        ("mean", [2, np.nan, np.nan]),
    ],
)
def test_aggregates(aggregate, wanted):
    table = tabulate(EVENTS, "D", "at", "size", aggregate)
    assert list(table) == ["v2", "v10"]
    assert table.index.equals(pd.date_range("2024-01-01", periods=3))
    np.testing.assert_array_equal(table["v2"], wanted)


def test_start_and_end_add_quiet_steps_and_cut_no_step_short():
    table = tabulate(
        EVENTS, "D", "at", start="2023-12-31", end="2024-01-03 12:00"
    )
    assert table["v2"].tolist() == [0, 3, 0] and list(table) == ["v2"]
    later = tabulate(EVENTS, "D", "at", start="2024-01-02", end="2024-01-06")
    assert later.sum(axis=1).tolist() == [0, 2, 0, 0]


@given(
    st.lists(st.integers(0, 24 * 400), min_size=1),
    st.sampled_from(["h", "5h", "D", "3D", "B", "W-MON", "MS", "QS", "YS"]),
    st.sampled_from([None, "Europe/Oslo", "America/Santiago", "Asia/Kolkata"]),
)
def test_each_event_is_counted_in_its_step(hours, freq, zone):
    times = pd.Timestamp("2023", tz=zone) + pd.to_timedelta(hours, "h")
    counts = tabulate(at_times(times), freq, "at")["a"]
    later = [(times >= label).sum() for label in counts.index[-50:]]
    assert counts[::-1].cumsum()[::-1][-50:].tolist() == later
    assert counts.sum() == len(hours) and counts.iloc[0] and counts.iloc[-1]


def test_days_follow_the_local_clock():
    times = pd.date_range("2024-03-29 23:00", periods=71, freq="h", tz="UTC")
    table = tabulate(at_times(times), "D", "at", zone="Europe/Oslo")
    assert table["a"].tolist() == [24, 23, 24]


def test_times_may_be_numbers():
    table = tabulate(at_times([0.3, 0.31, 0.55]), 0.1, "at", start=0.2)
    assert table["a"].to_dict() == {0.2: 0, 0.3: 2, 0.4: 0, 0.5: 1}
    assert list(tabulate(at_times([12, 31]), "10", "at").index) == [10, 20, 30]
    assert tabulate(at_times([2 / 3, 1]), 1 / 3, "at")["a"].sum() == 2
    with pytest.raises(ValueError, match="times are numbers like 45304"):
        tabulate(at_times([45304]), "D", "at")


def test_a_grid_holds_its_borders_and_refuses_the_rest():
    points = [(0, -1), (0.3, 0), (1, 1), (1.01, 0), (np.nan, 0)]
    events = pd.DataFrame(points, columns=["x", "y"]).assign(time=0)
    with pytest.raises(ValueError, match="2 of 5 events .* row 3: .*1.01"):
        tabulate(events, 1, GRID)
    row = tabulate(events, 1, GRID, drop_outside=True).iloc[0]
    assert list(row.index) == GRID.nodes
    assert list(row.index[row > 0]) == ["x0y0", "x3y1", "x9y1"]
    near = GRID.adjacency().query("source == 'x0y0'")["target"]
    assert set(near) == {"x0y1", "x1y0", "x1y1"}


@pytest.mark.parametrize(
    "arguments, message",
    [
        ({"nodes": ["v2"]}, "1 of 5 events"),
        ({"place": "zip"}, "lack the columns 'zip'"),
        ({"aggregate": "max"}, "needs a `value`"),
        ({"value": "at"}, "'v10' at 0, which is not a number"),
        ({"freq": "ME"}, "'MS'"),
        ({"freq": "ms"}, "too many steps"),
        ({"zone": "Europe/Oslo"}, "needs times with a zone"),
        ({"start": "soon"}, "must be times like"),
        ({"end": "2023"}, "No whole step"),
        ({"freq": "s", "nodes": range(300), "drop_outside": True}, "fewer"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        tabulate(EVENTS, **{"freq": "D", "place": "at", **arguments})


def test_bad_grids_are_refused():
    with pytest.raises(ValueError, match="west < east"):
        Grid((-120, 32, 36, -116))
    with pytest.raises(ValueError, match="at most 100,000 cells"):
        Grid((0, 1, 0, 1), (1000, 1000))


def test_a_file_is_read_as_a_spreadsheet_wrote_it(tmp_path):
    path = tmp_path / "list.csv"
    path.write_text(
        "Crash date;Crash time;X;Y;Remark\n31.01.2024;23:30;0,5;-0,25;a, b\n"
        "01.02.2024;00:10;n/a;1;\n"
    )
    events = read_events(path, GRID)
    assert events.loc[2].tolist() == [
        pd.Timestamp("2024-01-31 23:30"),
        0.5,
        -0.25,
    ]
    with pytest.raises(ValueError, match="first is at line 3"):
        tabulate(events, "h", GRID)
    with pytest.raises(ValueError, match="line 2, column 'Remark'"):
        read_events(path, GRID, "Remark")


def test_places_stay_text_among_many_columns_of_numbers(tmp_path):
    path = tmp_path / "list.csv"
    path.write_text("time,zip,a,b,c,d\n2024-01-31,01067,1.5,2,3,4\n")
    events = read_events(path, "zip", "a")
    assert events[["zip", "a"]].iloc[0].tolist() == ["01067", 1.5]
