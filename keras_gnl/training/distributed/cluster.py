"""Reads `TF_CONFIG`, which tells a process its place in a cluster."""

import collections
import json
import os
import re
from typing import Any

JOBS = ("chief", "worker")
EXAMPLE = (
    '{"cluster": {"worker": ["a:2222", "b:2222"]}, '
    '"task": {"type": "worker", "index": 0}}'
)


class WorkerLostError(ConnectionError):
    """Another worker has gone. This process can't join a cluster again."""


def rank() -> int | None:
    """Returns this worker's number, 0 for the chief; `None` if it is alone."""
    text = os.environ.get("TF_CONFIG") or "{}"
    try:
        return _rank(json.loads(text))
    except ValueError as error:
        raise ValueError(
            f"TF_CONFIG is malformed: {error}. It should be like {EXAMPLE}. "
            f"Received: {text}"
        ) from error


def _rank(config: Any) -> int | None:
    if not isinstance(config, dict):
        raise ValueError("it is not a JSON object")
    if not config.keys() & {"cluster", "task"}:
        return None
    cluster, task = config.get("cluster"), config.get("task")
    if not isinstance(cluster, dict) or not all(
        isinstance(job, list) for job in cluster.values()
    ):
        raise ValueError("its `cluster` must give each job a list of addresses")
    addresses = [str(address) for job in cluster.values() for address in job]
    if len(addresses) == 1:
        return None
    if others := sorted(cluster.keys() - JOBS):
        raise ValueError(f"the jobs are chief and worker, not {others[0]}")
    if len(cluster.get("chief", [""])) != 1:
        raise ValueError("the job chief takes one address")
    for address, count in collections.Counter(addresses).items():
        found = re.fullmatch(r"[^\s/]+:(\d+)", address)
        if not found or not 0 < int(found[1]) < 2**16:
            raise ValueError(f"the address {address} is not host:port")
        if count > 1:
            raise ValueError(f"the address {address} is there {count} times")
    tasks = [
        (job, str(n)) for job in JOBS for n in range(len(cluster.get(job, [])))
    ]
    own = isinstance(task, dict) and (task.get("type"), str(task.get("index")))
    if own not in tasks:
        raise ValueError(
            "its `task` must have the type and index of an address"
        )
    return tasks.index(own)
