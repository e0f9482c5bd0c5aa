"""Checks of arguments, with messages of one form."""

import numbers
from collections.abc import Callable, Collection


def check_count(name: str, value: object, least: int = 1) -> int:
    """Returns `value` if it is a whole number of at least `least`."""
    if not isinstance(value, numbers.Integral) or int(value) < least:
        raise ValueError(
            f"`{name}` must be a whole number of at least {least}. "
            f"Received: {name}={value!r}"
        )
    return int(value)


def check_number(
    name: str, value: object, least: float = 0, below: float = float("inf")
) -> float:
    """Returns `value` if it is a number in `[least, below)`."""
    if not isinstance(value, numbers.Real) or not least <= float(value) < below:
        raise ValueError(
            f"`{name}` must be a number of at least {least:g} and below "
            f"{below:g}. Received: {name}={value!r}"
        )
    return float(value)


def check_choice[Choice](
    name: str, value: Choice, allowed: Collection[Choice]
) -> Choice:
    """Returns `value` if it is one of `allowed`."""
    if value not in allowed:
        raise ValueError(
            f"`{name}` must be one of {', '.join(map(repr, allowed))}. "
            f"Received: {name}={value!r}"
        )
    return value


def optional[Choice](
    check: Callable[..., Choice], name: str, value: object, *limits: float
) -> Choice | None:
    """Returns `None` for `None`, and otherwise what `check` returns."""
    return None if value is None else check(name, value, *limits)
