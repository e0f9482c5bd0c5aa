"""How large a job may be. Each check comes before the arrays are made."""

MAX_SERIES = 100_000
"""No model takes more."""

MAX_VALUES = 1_000_000_000
"""Limit on rows times columns of a table, with the rows of its gaps."""

MAX_WINDOW_VALUES, SURE_WINDOW = 1_000_000, 48
"""Limit on nodes times window or horizon; this many rows are always allowed."""


def refuse_many_values(rows: int, columns: int) -> None:
    """Refuses a table that would have too many values."""
    if rows * columns > MAX_VALUES:
        raise ValueError(
            f"With {columns:,} series, a table can have at most "
            f"{MAX_VALUES // columns:,} rows, counting those of its gaps. "
            f"Received: {rows:,} rows. Keep the latest, or resample."
        )


def refuse_wide_text(columns: int) -> None:
    """Refuses a text file too wide for any model. A column takes 10 kB."""
    if columns > MAX_SERIES + 1:
        raise ValueError(
            f"it has {columns:,} columns, but a table can have at most "
            f"{MAX_SERIES:,} series. Each time should have a row."
        )


def refuse_many_nodes(num_nodes: int, most: int, model: str) -> None:
    """Refuses more series than `model` takes."""
    if num_nodes > most:
        raise ValueError(
            f"For the model {model}, a table can have at most {most:,} series, "
            f"one in each column. Received: {num_nodes:,} columns"
        )


def refuse_long_window(num_nodes: int, length: int) -> None:
    """Refuses a window or a horizon of `length` rows, if that is too long."""
    most = max(SURE_WINDOW, MAX_WINDOW_VALUES // num_nodes)
    if length > most:
        raise ValueError(
            f"With {num_nodes:,} series, `window` and `horizon` can be at most "
            f"{most:,}. Received: {length:,}"
        )
