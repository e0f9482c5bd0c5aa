"""A server on loopback that stands in for the host of the public data sets."""

import contextlib
import gzip
import hashlib
import http.server
import json
import threading

import numpy as np
import pandas as pd
import pytest

import keras_gnl as gnl
from keras_gnl.data import datasets

SENSORS = [str(717469 + number) for number in range(10)]


def speeds():
    """A week in which each jam moves on by one sensor a row."""
    random = np.random.default_rng(0)
    jams = np.repeat(random.random(102) < 0.2, 20)
    speed = np.where(jams, 25, 65) + random.normal(0, 2, len(jams))
    columns = {
        name: np.roll(speed, lag)[:2016] + random.normal(0, 1, 2016)
        for lag, name in enumerate(SENSORS)
    }
    return pd.DataFrame(columns).round(2)


def roads():
    """The first sensor leads to all others, and each is linked to itself."""
    weights = np.eye(len(SENSORS))
    weights[0, 1:] = weights[1:, 0] = np.linspace(0.9, 0.1, len(SENSORS) - 1)
    return pd.DataFrame(weights).round(1)


def rates():
    """Random walks, of which the first and the seventh move together."""
    moves = np.random.default_rng(0).normal(0, 0.01, (300, 8))
    moves[:, 6] += moves[:, 0]
    return pd.DataFrame(1 + moves.cumsum(axis=0)).round(6)


def made_up_files():
    """Returns small files by name, in the publishers' layouts."""
    bare = {"header": False, "index": False}
    cases = {
        "edges": [[0, 0], [0, 1], [2, 0]],
        "node_ids": {"PEST": 2, "BACS": 0, "HEVES": 1},
        "FX": gnl.simulate.network(3, 120, "steady").table.values.tolist(),
    }
    return {
        "los_speed.csv": speeds().to_csv(index=False).encode(),
        "los_adj.csv": roads().to_csv(**bare).encode(),
        "exchange_rate.txt.gz": gzip.compress(rates().to_csv(**bare).encode()),
        "chickenpox.json": json.dumps(cases).encode(),
    }


class Publisher(http.server.HTTPServer):
    """Serves `files` by name, and lists the paths that were `asked` for."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.files, self.asked = made_up_files(), []
        threading.Thread(target=self.serve_forever, args=[0.01]).start()

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        content = self.server.files.get(self.path.rpartition("/")[2])
        self.send_response(404 if content is None else 200)
        self.end_headers()
        self.wfile.write(content or b"")

    def log_message(self, *words):
        pass


@contextlib.contextmanager
def publishing(cache):
    """Points `gnl.datasets` at a `Publisher`, and at the folder `cache`."""
    with (
        contextlib.closing(Publisher()) as server,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("KERAS_GNL_DATA", str(cache))
        patch.setenv("no_proxy", "127.0.0.1")
        patch.setattr(
            datasets, "HOST", f"http://127.0.0.1:{server.server_port}"
        )
        for name, content in server.files.items():
            folder, _ = datasets.FILES[name]
            sha256 = hashlib.sha256(content).hexdigest()
            patch.setitem(datasets.FILES, name, (folder, sha256))
        yield server
