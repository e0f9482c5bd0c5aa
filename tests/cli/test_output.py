import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_gnl.cli import output
from keras_gnl.io.reading import read_links
from keras_gnl.io.spreadsheets import quote_name, unquote_name

AT_RISK = ["=1+1", "@A1", "-5", "+5", "007", "1E5", "1.50", "1,5", "5%", "3-4"]
AT_RISK += ["123456789012", "12:30", "SEPT2", "1 May", "true", "'007"]
SAFE = ["Zürich", "773869", "0", "MAR", "MARKET1", "3M", "v-1", 'a, "b"', "'s"]


def test_names_stay_text_in_a_spreadsheet_and_come_back(tmp_path):
    names, path = AT_RISK + SAFE, tmp_path / "links.csv"
    output.write_csv(pd.DataFrame({"source": names, "target": "b"}), path)
    assert path.read_bytes().startswith("\ufeffsource,".encode())
    shown = [f"'{name}" for name in AT_RISK] + SAFE
    assert pd.read_csv(path)["source"].tolist() == shown
    assert read_links(path)["source"].tolist() == names


@given(st.text("'=-07.e Ma"))
def test_quoting_can_be_undone(name):
    assert unquote_name(quote_name(name)) == name


@pytest.mark.parametrize("num_rows", [0, 3])
def test_the_rest_is_written_as_pandas_writes_it(monkeypatch, num_rows):
    monkeypatch.setattr(output, "BATCH_ROWS", 2)
    frame = pd.DataFrame(
        {
            "origin": pd.date_range("2024", periods=3, freq="h", tz="CET"),
            "time": pd.to_datetime(["2024-01-31", None, "2024-01-31"]),
            "node": pd.Categorical(["b", "a", "b"]),
            "run": [0, 1, 2],
            "step": [1, "all", None],
            "weight": np.float32([-0.1, np.nan, 2.5]),
            "alarm": [True, False, True],
        }
    )[:num_rows]
    output.write_csv(frame, text := io.StringIO())
    assert text.getvalue() == frame.to_csv(index=False, lineterminator="\n")
