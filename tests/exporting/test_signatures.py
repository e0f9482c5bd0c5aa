"""Exports, run through the C API in a process that has none of our code.

`SERVING_PYTHON` may name an interpreter with the TensorFlow release of the
pinned image. The tests then run in that runtime too.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tensorflow.core.protobuf import saved_model_pb2

import keras_gnl as gnl
from tests.exporting import cases
from tests.exporting.cases import HORIZON

pytestmark = pytest.mark.skipif(
    sys.platform != "linux", reason="XLA's switch has a Linux symbol name"
)
PYTHONS = list(filter(None, [sys.executable, os.environ.get("SERVING_PYTHON")]))
FIRST, STEPS = 250, 24


def meta_graph(folder):
    content = (folder / "saved_model.pb").read_bytes()
    return saved_model_pb2.SavedModel.FromString(content).meta_graphs[0]


def request(case, ends, rows):
    """Builds inputs from the manual's words alone."""
    table, nodes = case.table, list(case.table)
    behind = np.add.outer(ends, np.arange(1 - rows, 1))
    reach = np.add.outer(ends, np.arange(1 - rows, HORIZON + 1))
    inputs = {"values": table.to_numpy("float32")[behind], "times": reach}
    if case.covariates:
        past, future = case.covariates.values()
        clock = future.index.tz_localize(None).as_unit("s").asi8
        shared = np.tile(future[["rain"]], len(nodes))
        known = np.stack([future["price"][nodes], shared], -1)
        inputs["times"], inputs["future"] = clock[reach], known[reach]
        inputs["past"] = np.tile(past, len(nodes))[behind][..., None]
    return {
        k: v.astype("i8" if k == "times" else "f4") for k, v in inputs.items()
    }


def spoil(inputs, name, row, value=np.inf):
    array = inputs[name].copy()
    array[row].flat[-1] = value
    return {**inputs, name: array}


def jobs_of(case):
    """Returns each job's signature and inputs; text names an earlier output."""
    window, size = case.forecaster.window, case.forecaster.predictor.state_size
    seven = request(case, FIRST + np.arange(7), window)
    one = {name: array[3:4] for name, array in seven.items()}
    jobs = {"facts": ("metadata", {"batch": np.zeros(2, "int64")})}
    for name in ("serving_default", "graph"):
        jobs |= {
            f"{name} narrow": (name, {**one, "values": one["values"][..., :1]}),
            f"{name} short": (name, {**one, "values": one["values"][:, 1:]}),
            f"{name} uneven": (name, {**seven, "times": one["times"]}),
            f"{name} infinite": (name, spoil(one, "values", 0)),
            f"{name} mixed": (name, spoil(seven, "values", 2, -np.inf)),
            f"{name} 1": (name, one),
            f"{name} 7": (name, seven),
        }
    for step in range(STEPS):  # Two clients take turns.
        for batch in (1, 7):
            start = np.zeros((batch, size), "float32")
            state = f"step {batch} {step - 1}/state" if step else start
            rows = request(case, FIRST + step + np.arange(batch), 1)
            jobs[f"step {batch} {step}"] = ("step", {**rows, "state": state})
    for batch in (1, 7):
        spoilt = spoil(jobs[f"step {batch} 0"][1], "state", 0, np.nan)
        jobs[f"step {batch} spoilt"] = ("step", spoilt)
    return jobs


@pytest.fixture(scope="module", params=["rich", "plain", "paper"])
def case(request):
    return getattr(cases, request.param)()


@pytest.fixture(scope="module", params=PYTHONS)
def answers(case, request, tmp_path_factory):
    """Each job's outputs, or its error."""
    signatures, jobs = meta_graph(case.folder).signature_def, jobs_of(case)
    arrays, plan = {}, []
    for job, (signature, inputs) in jobs.items():
        tensors, feeds = signatures[signature], {}
        assert set(inputs) == set(tensors.inputs)
        for name, given in inputs.items():
            key = given if isinstance(given, str) else f"{job}/in/{name}"
            feeds[key] = tensors.inputs[name].name
            arrays |= {} if isinstance(given, str) else {key: given}
        fetches = {f"{job}/{k}": v.name for k, v in tensors.outputs.items()}
        plan.append([feeds, fetches])
    if sys.platform != "linux":
        pytest.skip("It opens TensorFlow's libraries by their names on Linux.")
    scratch = tmp_path_factory.mktemp("c_api")
    (scratch / "jobs").write_text(json.dumps(plan))
    np.savez(scratch / "in.npz", **arrays)
    script = Path(__file__).with_name("c_api.py")
    done = subprocess.run(
        [request.param, "-I", script, case.folder, "jobs", "in.npz", "out.npz"],
        cwd=scratch,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    found, errors = np.load(scratch / "out.npz"), json.loads(done.stdout)
    return {
        job: error or {key.split("/")[1]: found[key] for key in fetches}
        for job, (_, fetches), error in zip(jobs, plan, errors, strict=True)
    }


def assert_forecasts(
    case, outputs, first, names=("forecast", "lower", "upper")
):
    count = len(outputs["forecast"])
    rows = case.forecaster.backtest(
        case.table[: first + count + HORIZON],
        case.table.index[first],
        **case.covariates,
    )
    for name in names:
        wanted = rows[name][: outputs[name].size].to_numpy()
        errors = outputs[name] - wanted.reshape(count, HORIZON, -1)
        assert np.abs(errors / case.spread.to_numpy()).max() < 1e-4


@pytest.mark.parametrize("batch, first", [(1, FIRST + 3), (7, FIRST)])
def test_a_window_gives_the_forecasters_forecast(case, answers, batch, first):
    assert case.table[FIRST - 2 : FIRST + 4].isna().any(axis=None)
    outputs = answers[f"serving_default {batch}"]
    assert sorted(outputs) == ["forecast", "lower", "upper"]
    assert_forecasts(case, outputs, first)


@pytest.mark.parametrize("batch, first", [(1, FIRST + 3), (7, FIRST)])
def test_the_graph_is_the_forecasters(case, answers, batch, first):
    outputs, nodes = answers[f"graph {batch}"], np.array(case.table.columns)
    for row, count in enumerate(outputs["count"]):
        time = case.table.index[first + row]
        edges = case.forecaster.graph(case.table, time, time, **case.covariates)
        source, target, weight = (
            outputs[name][row] for name in ("source", "target", "weight")
        )
        pairs = zip(nodes[source[:count]], nodes[target[:count]], strict=True)
        wanted = edges.set_index(["source", "target"])["weight"].to_dict()
        assert wanted
        found = dict(zip(pairs, weight, strict=False))
        assert found == pytest.approx(wanted, abs=1e-5)
        assert (np.diff(np.abs(weight)) <= 0).all()
        assert (source[count:] == -1).all() and not weight[count:].any()


@pytest.mark.parametrize("batch", [1, 7])
def test_steps_equal_a_window_and_then_the_whole_rnn(case, answers, batch):
    window = case.forecaster.window
    outputs = answers[f"step {batch} {window - 1}"]
    assert_forecasts(case, outputs, FIRST + window - 1)

    outputs, last = answers[f"step {batch} {STEPS - 1}"], FIRST + STEPS - 1
    panel = case.forecaster.predictor.schema.encode(
        case.table, HORIZON, **case.covariates
    )
    inputs, _ = gnl.Windows(panel, STEPS, HORIZON).cut(last + np.arange(batch))
    errors = outputs["forecast"] - case.forecaster.model(inputs)[..., 0]
    assert np.abs(errors / case.spread.to_numpy()).max() < 1e-4
    # The interval still comes from the last window alone.
    predictor = case.forecaster.predictor
    excess = predictor.guard(inputs["values"][..., :1])[:, -1:, :, -1]
    values = inputs["values"][:, -window:, :, 0]
    bounds = predictor.width(
        values,
        outputs["forecast"],
        predictor.model.origin_terms(inputs),
        predictor.input_errors(values, excess),
    )
    errors = (outputs["upper"] - bounds["upper"]) / case.spread.to_numpy()
    assert np.abs(errors).max() < 1e-4


@pytest.mark.parametrize("signature", ["serving_default", "graph"])
def test_bad_requests_get_errors_that_name_the_cause(answers, signature):
    for job, words in {
        "narrow": "shape_of_values",
        "short": "not compatible with expected shape",
        "uneven": "differ in their batch size",
        "infinite": "holds an infinity",
    }.items():
        assert words in answers[f"{signature} {job}"]
    assert "`state` must be zeros" in answers["step 1 spoilt"]


@pytest.mark.parametrize(
    "spoilt, clean, row",
    [
        ("serving_default mixed", "serving_default 7", 2),
        ("graph mixed", "graph 7", 2),
        ("step 7 spoilt", "step 7 0", 0),
    ],
)
def test_a_bad_row_does_not_touch_its_neighbours(answers, spoilt, clean, row):
    for name, found in answers[spoilt].items():
        np.testing.assert_array_equal(
            np.delete(found, row, 0), np.delete(answers[clean][name], row, 0)
        )
        blank = np.nan if found.dtype.kind == "f" else -1
        np.testing.assert_array_equal(found[row], blank)


def test_metadata_describes_the_model_in_each_row(case, answers):
    facts = {name: fact[1].tolist() for name, fact in answers["facts"].items()}
    assert facts["nodes"] == [str(node) for node in case.table]
    assert facts["window"] == case.forecaster.window
    assert facts["horizon"] == HORIZON
    assert facts["state_size"] == answers["step 1 0"]["state"].size
    dated = isinstance(case.table.index, pd.DatetimeIndex)
    assert facts["time_unit"] == ("seconds" if dated else "rows")
    assert facts.get("future") == (["price", "rain"] if dated else None)


def test_a_server_can_batch_it_and_it_keeps_no_state(case):
    found = meta_graph(case.folder)
    for name in ("serving_default", "graph", "step", "metadata"):
        signature = found.signature_def[name]
        for tensor in [*signature.inputs.values(), *signature.outputs.values()]:
            batch, *others = (axis.size for axis in tensor.tensor_shape.dim)
            assert batch == -1 and min(others, default=1) > 0
    for function in found.graph_def.library.function:
        assert not function.attr["_XlaMustCompile"].b
        kinds = " ".join({node.op for node in function.node_def})
        assert "Xla" not in kinds and "PyFunc" not in kinds
        assert "Assign" not in kinds or "restore" in function.signature.name
