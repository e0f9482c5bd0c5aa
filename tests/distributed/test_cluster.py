import json

import pytest

from keras_gnl.cli.main import main
from keras_gnl.training.distributed.cluster import rank
from tests.tables import driven, fit_start

TWO = {"worker": ["a:1", "b:1"]}


def config(cluster=TWO, job="worker", index=0):
    return json.dumps(
        {"cluster": cluster, "task": {"type": job, "index": index}}
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", None),
        ("{}", None),
        (config({"master": ["a:1"]}, "master"), None),
        (config(), 0),
        (config(index="1"), 1),
        (config({**TWO, "chief": ["[::1]:1"]}), 1),
        (config({**TWO, "chief": ["c:1"]}, "chief"), 0),
    ],
)
def test_the_chief_comes_first(monkeypatch, text, expected):
    monkeypatch.setenv("TF_CONFIG", text)
    assert rank() == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{'cluster': 1}", "double quotes"),
        ("[]", "not a JSON object"),
        ('{"task": {}}', "list of addresses"),
        (config({"worker": "a:1,b:1"}), "list of addresses"),
        (config({**TWO, "ps": ["c:1"]}), "not ps"),
        (config({"chief": ["a:1", "b:1"]}), "one address"),
        (config({"worker": ["a:1", "b"]}), "b is not host:port"),
        (config({"worker": ["a:1", "b:70000"]}), "not host:port"),
        (config({"worker": ["a:1", "a:1"]}), "2 times"),
        (config(index=2), "`task`"),
        (config(job="chief"), "`task`"),
        (json.dumps({"cluster": TWO}), "`task`"),
    ],
)
def test_a_malformed_config_is_refused(monkeypatch, text, cause):
    monkeypatch.setenv("TF_CONFIG", text)
    with pytest.raises(ValueError, match=f"TF_CONFIG is malformed.*{cause}"):
        rank()


def test_fit_refuses_it_too(monkeypatch):
    monkeypatch.setenv("TF_CONFIG", "worker 0")
    with pytest.raises(ValueError, match="TF_CONFIG is malformed"):
        fit_start(driven(100))


@pytest.mark.parametrize("text", [config(), "{\n"])
def test_a_search_takes_no_cluster(monkeypatch, capsys, text):
    monkeypatch.setenv("TF_CONFIG", text)
    with pytest.raises(SystemExit, match="2"):
        main(["tune", "table.csv", "--out", "results"])
    (line,) = capsys.readouterr().err.splitlines()
    assert "TF_CONFIG" in line
