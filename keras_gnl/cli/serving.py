"""The commands `export`, `serve` and `query`. Heavy imports wait for a run."""

import argparse
import os
import signal
import sys
import time
from pathlib import Path
from typing import Any

import keras_gnl as gnl
from keras_gnl.cli.arguments import add_table
from keras_gnl.cli.flags import (
    QUESTIONS,
    SPAN,
    Flags,
    add_flags,
    given,
)

NAME: Flags = {"name": (str, "the model's name on the server (default: gnl)")}
CLIENT: Flags = {
    "address": (str, "the server's host:port (default: 127.0.0.1:8500)"),
    **NAME,
    "version": (int, "the version to ask (default: the newest)"),
    "timeout": (float, "seconds for one request (default: 30)"),
}
CERTIFICATES: Flags = {
    "root_certificates": (Path, "PEM file of authorities; implies --tls"),
    "private_key": (Path, "PEM file of the client's key; implies --tls"),
    "certificate_chain": (Path, "PEM file of the client's certificate"),
}


def add_commands(commands: Any) -> None:
    """Adds the three commands to argparse's subparsers."""
    parsers = []
    for run in (export, serve, query):
        text = run.__doc__
        parser = commands.add_parser(run.__name__, help=text, description=text)
        parser.set_defaults(run=run)
        parsers.append(parser)
    exporter, server, client = parsers
    exporter.add_argument(
        "saved", metavar="MODEL", type=Path, help="a model.keras"
    )
    for parser in (exporter, server):
        parser.add_argument(
            "base_path", metavar="DIR", help="the folder of numbered versions"
        )
    add_flags(server, NAME)
    server.add_argument(
        "--port", type=int, default=8500, help="0 is any (default: 8500)"
    )
    client.add_argument("--times", nargs="+", help="times of the steps ahead")
    add_flags(client, CLIENT | QUESTIONS)
    add_flags(
        client.add_argument_group("graph"),
        {"graph": (bool, "print the edges, not the forecast"), **SPAN},
    )
    add_flags(
        client.add_argument_group("TLS"),
        {"tls": (bool, "encrypt the connection"), **CERTIFICATES},
    )
    add_table(client)


def export(flags: argparse.Namespace) -> None:
    """Write the next version for TensorFlow Serving, and print its folder."""
    print(gnl.load(flags.saved).export(flags.base_path))


def serve(flags: argparse.Namespace) -> None:
    """Serve exported versions on 127.0.0.1, for trying them out."""
    # Sharing such small products among threads doubles their CPU time.
    os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with gnl.serving.Server(
        flags.base_path, port=flags.port, **given(flags, NAME)
    ) as server:
        print(server.address, flush=True)
        while True:
            time.sleep(1)


def query(flags: argparse.Namespace) -> None:
    """Print a server's forecast or graph for a table."""
    from keras_gnl.cli.commands import outlook
    from keras_gnl.cli.inputs import as_labels, read_data
    from keras_gnl.cli.output import write_csv

    for name in ("times", *QUESTIONS):
        if flags.graph and getattr(flags, name) is not None:
            raise ValueError(f"--{name} is for a forecast, not for --graph.")
    if not flags.graph and (stray := given(flags, SPAN)):
        raise ValueError(f"--{next(iter(stray))} needs --graph.")
    table, covariates = read_data(flags)
    flags.start, flags.end, flags.times = (
        as_labels(text, table) for text in (flags.start, flags.end, flags.times)
    )
    credentials = _credentials(flags)
    with gnl.serving.Client(
        **given(flags, CLIENT), credentials=credentials
    ) as client:
        if flags.graph:
            frame = client.graph(table, **given(flags, SPAN), **covariates)
        else:
            frame = outlook(
                client, flags, table, times=flags.times, **covariates
            )
    write_csv(frame, sys.stdout)


def _credentials(flags: argparse.Namespace) -> Any:
    import grpc

    paths = given(flags, CERTIFICATES)
    if ("private_key" in paths) != ("certificate_chain" in paths):
        raise ValueError("--private-key and --certificate-chain go together.")
    if not flags.tls and not paths:
        return None
    return grpc.ssl_channel_credentials(
        **{name: path.read_bytes() for name, path in paths.items()}
    )
