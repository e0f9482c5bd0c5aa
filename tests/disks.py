"""Stands in for a disk that fills up."""

import contextlib

import pytest


@contextlib.contextmanager
def room_for(size):
    """Makes the system refuse to write any file past `size` bytes."""
    resource = pytest.importorskip("resource", reason="Windows has no limits.")
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


def contents(folder):
    return {p.name: p.read_bytes() for p in folder.iterdir() if p.is_file()}
