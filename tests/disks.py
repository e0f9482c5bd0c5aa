"""Stands in for a disk that fills up."""

import contextlib
import resource


@contextlib.contextmanager
def room_for(size):
    """Makes the system refuse to write any file past `size` bytes."""
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


def contents(folder):
    return {p.name: p.read_bytes() for p in folder.iterdir() if p.is_file()}
