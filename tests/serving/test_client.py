import contextlib
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

from keras_gnl.cli.main import main
from keras_gnl.serving import Client, NotServedError, Runtime
from keras_gnl.serving.server import Services
from tests.exporting import cases
from tests.tables import driven, fit_start, long_form


class Stand(Services):
    """The real services, with versions and faults that a test sets."""

    def __init__(self, loaded):
        super().__init__("gnl", self)
        self.loaded, self.calls = loaded, 0
        self.before = self.after = lambda message, context: None

    def Predict(self, request, context):
        self.calls += 1
        self.before(request, context)
        reply = super().Predict(request, context)
        self.after(reply, context)
        return reply

    @contextlib.contextmanager
    def running(self, credentials=None):
        server, local = grpc.server(ThreadPoolExecutor(2)), "127.0.0.1:0"
        self.add_to(server)
        port = (
            server.add_secure_port(local, credentials)
            if credentials
            else server.add_insecure_port(local)
        )
        server.start()
        try:
            yield f"127.0.0.1:{port}"
        finally:
            server.stop(0).wait()


@pytest.fixture(scope="module")
def runtimes():
    names = ("rich", "plain", "paper")
    return {name: Runtime(getattr(cases, name)().folder) for name in names}


@pytest.fixture
def stand(runtimes):
    stand = Stand({1: runtimes["plain"]})
    with (
        stand.running() as stand.address,
        Client(stand.address) as stand.client,
    ):
        yield stand


@pytest.mark.parametrize("name", ["rich", "plain"])
@pytest.mark.colab
def test_it_returns_the_forecasters_tables(stand, runtimes, name):
    stand.loaded, case = {1: runtimes[name]}, getattr(cases, name)()
    table, known = case.table, case.covariates
    both = (stand.client, case.forecaster)
    renumbered = table if known else table[3:].reset_index(drop=True)
    for given in (table.iloc[:, ::-1], long_form(table), renumbered):
        case.assert_close(*(each.predict(given, **known) for each in both))
    runs, start = [table[:150], table[110:200]], table.index[100]
    case.assert_close(*(each.backtest(runs, start, **known) for each in both))
    graphs = (each.graph(runs, start, stride=2, **known) for each in both)
    pd.testing.assert_frame_equal(*graphs, atol=1e-5)
    streams = [each.stream() for each in both]
    for rows in (table[40:60], table[62:63]):
        case.assert_close(*(each.update(rows, **known) for each in streams))
    assert stand.client.metadata()["nodes"] == list(map(str, table))


def test_bad_tables_are_refused_by_name(stand):
    table = cases.plain().table
    with pytest.raises(ValueError, match="lacks the columns 7 and has .* 'z'"):
        stand.client.predict(table.rename(columns={7: "z"}))
    with pytest.raises(ValueError, match="Column '=c' holds inf at 0"):
        stand.client.predict(table.assign(**{"=c": np.inf}))
    with pytest.raises(ValueError, match="reads the last 14 rows"):
        stand.client.predict(table[:5])


def test_it_follows_a_version_with_other_nodes_unless_pinned(stand, runtimes):
    old, new, client = cases.plain(), cases.paper(), stand.client
    wanted, stream = client.predict(old.table), client.stream()
    stand.loaded = {1: runtimes["plain"], 2: runtimes["paper"]}
    new.assert_close(
        client.predict(new.table), new.forecaster.predict(new.table)
    )
    with pytest.raises(ValueError, match="lacks the columns 'w'"):
        client.predict(old.table)
    old.assert_close(stream.update(old.table[-14:]), wanted)
    with Client(stand.address, version=1) as pinned:
        old.assert_close(pinned.predict(old.table), wanted)
        stand.loaded = {2: runtimes["paper"]}
        with pytest.raises(
            NotServedError, match="version 1 of the model 'gnl'"
        ):
            pinned.predict(old.table)
    with pytest.raises(NotServedError, match="version 1"):
        stream.update(old.table[-1:].set_axis([300]))


def test_a_version_retired_during_a_call_costs_no_answer(stand, runtimes):
    stand.after = lambda *_: setattr(stand, "loaded", {2: runtimes["plain"]})
    assert len(stand.client.predict(cases.plain().table)) == 6
    assert stand.calls == 4


@pytest.mark.parametrize("failures", [2, 99])
def test_unavailable_is_tried_five_times_at_most(stand, failures):
    def refuse(request, context):
        if stand.calls <= failures:
            context.abort(grpc.StatusCode.UNAVAILABLE, "The queue is full")

    stand.before = refuse
    if failures == 2:
        assert stand.client.metadata()["version"] == 1
    else:
        with pytest.raises(ConnectionError, match="5 attempts.*queue is full"):
            stand.client.metadata()
    assert stand.calls == min(failures + 1, 5)


def test_other_errors_name_their_cause_at_once(stand):
    with (
        Client(stand.address, "traffic") as client,
        pytest.raises(NotServedError, match="not serve the model 'traffic'"),
    ):
        client.metadata()
    stand.before = lambda _, call: call.abort(
        grpc.StatusCode.INTERNAL, "No GPU"
    )
    with pytest.raises(OSError, match="INTERNAL: No GPU"):
        stand.client.metadata()
    assert stand.calls == 2


def test_a_silent_server_meets_the_deadline(stand):
    done = threading.Event()
    stand.before = lambda *_: done.wait(60)
    with (
        Client(stand.address, timeout=0.05) as client,
        pytest.raises(TimeoutError, match="timeout=0.05"),
    ):
        client.metadata()
    done.set()


def test_it_reads_large_replies_in_the_stock_servers_form(stand):
    def as_stock(reply, context):
        for tensor in reply.outputs.values():
            if tensor.dtype == tf.float32.as_datatype_enum:
                tensor.float_val[:] = tf.make_ndarray(tensor).ravel()
                tensor.ClearField("tensor_content")
        reply.outputs["ballast"].CopyFrom(tf.make_tensor_proto(np.ones(2**20)))

    stand.after, case = as_stock, cases.plain()
    found = stand.client.predict(case.table)
    case.assert_close(found, case.forecaster.predict(case.table))


def test_a_list_of_edges_that_was_cut_short_warns(stand):
    def overflow(reply, context):
        if "count" in reply.outputs:
            reply.outputs["count"].CopyFrom(tf.make_tensor_proto([1000]))

    stand.after = overflow
    with pytest.warns(UserWarning, match="1,000 edges.* strongest 6"):
        stand.client.graph(cases.plain().table[-14:])


def test_a_model_without_graph_or_state_says_so(stand, tmp_path):
    table = driven(60)
    forecaster = fit_start(table, settings={"model": "linear"})
    stand.loaded = {1: Runtime(forecaster.export(tmp_path))}
    assert not {"graph", "step"} & set(stand.loaded[1].signatures)
    with pytest.raises(ValueError, match="has no graph"):
        stand.client.graph(table)
    with pytest.raises(ValueError, match="not recurrent"):
        stand.client.stream()


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_tls_checks_both_sides(runtimes, tmp_path, capsys):
    key, cert, data = (tmp_path / name for name in ("key", "cert", "data.csv"))
    words = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext"
    subprocess.run(
        ["openssl", *words.split(), "subjectAltName=IP:127.0.0.1"]
        + ["-keyout", key, "-out", cert],
        check=True,
        capture_output=True,
    )
    secret, public = key.read_bytes(), cert.read_bytes()
    credentials = grpc.ssl_server_credentials([(secret, public)], public, True)
    cases.paper().table.to_csv(data, index=False)
    with Stand({1: runtimes["paper"]}).running(credentials) as address:
        command = ["query", str(data), "--address", address]
        assert not main(
            [*command, f"--root-certificates={cert}", f"--private-key={key}"]
            + [f"--certificate-chain={cert}"]
        )
        assert capsys.readouterr().out.startswith("origin,time,step,node")
        assert main([*command, "--tls"]) == 2  # An unknown authority.
        assert "use TLS" in capsys.readouterr().err
