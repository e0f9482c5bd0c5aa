"""The commands that ask why and what if, and the plots of their answers."""

import io

import matplotlib.pyplot as plt
import pandas as pd
import pytest

import keras_gnl as gnl
from keras_gnl.cli.main import main
from tests.tables import driven, hours

TIMES = hours(403)
TABLE = driven(400, index=TIMES[:400])
SCENARIO = pd.DataFrame({"a": [4, None]}, TIMES[400:402])


@pytest.fixture(scope="module")
def forecaster():
    return gnl.Forecaster(3, 8).fit(TABLE, max_minutes=0, verbose=0)


def test_commands_print_what_the_calls_return(
    forecaster, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(gnl, "load", lambda path: forecaster)
    TABLE.to_csv("data.csv")
    SCENARIO.to_csv("plan.csv")
    time = str(TIMES[390])
    for name, flags in {
        "explain": {"start": time},
        "root_causes": {"start": time, "target": "b"},
        "what_if": {"scenario": SCENARIO},
        "responses": {"at": time, "steps": 2},
        "spillover": {},
    }.items():
        words = [f"--{flag}={value}" for flag, value in flags.items()]
        words = ["--scenario=plan.csv"] if name == "what_if" else words
        assert main([name.replace("_", "-"), "m", "data.csv", *words]) == 0
        wanted = getattr(forecaster, name)(TABLE, **flags)
        dates = list(wanted.select_dtypes("datetime"))
        text = io.StringIO(capsys.readouterr().out)
        found = pd.read_csv(text, parse_dates=dates)
        pd.testing.assert_frame_equal(found, wanted, False, atol=1e-4)
    assert main(["responses", "m", "data.csv", "--at=1999-01-01"]) == 2


def texts(labels):
    return [label.get_text() for label in labels]


def test_plots_show_the_answers(forecaster):
    parts = forecaster.explain(TABLE)
    ax = gnl.plots.explanation(parts, "b")
    bars = dict(zip(texts(ax.get_yticklabels()), ax.patches, strict=True))
    edge = parts.query("node == 'b' and step == 1 and source == 'a'")
    assert bars["edge: a"].get_width() == edge["contribution"].item()

    causes = forecaster.root_causes(TABLE, TIMES[390])
    ax = gnl.plots.root_causes(causes)
    assert texts(ax.get_yticklabels()) == list(causes["node"])

    moved = forecaster.what_if(TABLE, SCENARIO)
    ax = gnl.plots.what_if(moved, TABLE)
    plain = forecaster.predict(TABLE).query("node == 'b'")["forecast"]
    assert ax.get_ylabel() == "b"
    assert ax.lines[-1].get_ydata() == pytest.approx(plain.to_numpy(), abs=1e-5)

    responses = forecaster.responses(TABLE)
    ax = gnl.plots.responses(responses, "a")
    largest = responses.query("source == 'a' and target == 'b'")["response"]
    assert texts(ax.get_legend().get_texts())[0] == "b"
    assert list(ax.lines[0].get_ydata()) == list(largest)

    shares = forecaster.spillover(TABLE)
    index = shares.query("source != target")["share"].sum() / TABLE.shape[1]
    assert f"{index:.0%}" in gnl.plots.spillover(shares).get_title()
    plt.close("all")
