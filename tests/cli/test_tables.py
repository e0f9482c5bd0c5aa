"""The flags that say how to read a table."""

import json
import zipfile

import numpy as np
import pandas as pd
import pytest

from keras_gnl.cli.inputs import read_data, read_hints
from keras_gnl.cli.main import main
from keras_gnl.cli.parser import build_parser
from keras_gnl.data.schema import Schema
from tests.tables import hours, long_form, noise

TABLE = noise(30, index=hours(30)).round(2)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def parse(line):
    return build_parser().parse_args(line.split())


def test_columns_of_the_table_can_be_covariates():
    long = long_form(TABLE).rename(columns={"node": "shop", "value": "sales"})
    long = long.assign(price=2 * long.sales, rain=1.5)
    long.loc[long.time == TABLE.index[-1], "sales"] = np.nan
    long.to_csv("a.csv", index=False)
    table, covariates = read_data(
        parse("fit a.csv --out x --past-columns rain --future-columns price")
    )
    panel = Schema.infer(table, **covariates).encode(table, 1, **covariates)
    np.testing.assert_allclose(panel.values[:-1], TABLE[:-1], 1e-6)
    np.testing.assert_allclose(panel.future.per_node[..., 0], 2 * TABLE, 1e-6)
    assert (panel.past.per_node == 1.5).all()


def test_an_hour_is_no_series_but_may_be_a_covariate(capsys):
    TABLE.assign(hour=TABLE.index.hour).to_csv("a.csv")
    table, covariates = read_data(parse("fit a.csv --out x --future a.csv"))
    assert list(table) == [*"abc"] and "hour" in covariates["future"]
    assert capsys.readouterr().err.startswith("keras-gnl: Left out 'hour'")


def test_the_series_of_a_saved_model_stay_series():
    table = TABLE.assign(year=2024, month=1, day=range(1, 31))
    table.to_csv("a.csv", index=False)
    schema = {"nodes": list(table), "dated": False}
    with zipfile.ZipFile("model.keras", "w") as saved:
        saved.writestr(
            "config.json", json.dumps({"config": {"schema": schema}})
        )
    read, _ = read_data(parse("predict model.keras a.csv"))
    np.testing.assert_array_equal(read, table)


def test_a_flag_must_apply_to_one_of_the_files(capsys):
    TABLE.to_parquet("a.parquet")
    links = pd.DataFrame({"von": ["a"], "zu": ["ü"]})
    links.to_csv("b.csv", index=False, encoding="cp1252")
    line = "fit a.parquet --out x --encoding cp1252"
    flags = parse(f"{line} --adjacency b.csv --columns von,zu")
    np.testing.assert_array_equal(read_data(flags)[0], TABLE)
    assert read_hints(flags)["adjacency"].values.tolist() == [["a", "ü", 1]]
    assert main(line.split()) == 2
    assert "`encoding` does not apply" in capsys.readouterr().err
