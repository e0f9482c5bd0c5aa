"""How large a job may be."""

MOST_NODES = 3_000
MOST_WINDOW_VALUES = 1_000_000
"""Limit on nodes times window, and on nodes times horizon."""


def refuse_too_large(num_nodes: int, length: int) -> None:
    if num_nodes > MOST_NODES:
        raise ValueError(
            f"A table can have at most {MOST_NODES:,} series, one in each "
            f"column. Received: {num_nodes:,} columns"
        )
    if num_nodes * length > MOST_WINDOW_VALUES:
        raise ValueError(
            f"With {num_nodes:,} series, `window` and `horizon` can be at most "
            f"{MOST_WINDOW_VALUES // num_nodes:,}. Received: {length:,}"
        )
