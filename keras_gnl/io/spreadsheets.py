"""Keeps names in CSV files from being run or retyped by a spreadsheet."""

import re

_MONTH = (
    "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?"
    "|sep(t|tember)?|oct(ober)?|nov(ember)?|dec(ember)?"
)
_AT_RISK = re.compile(
    # Leading apostrophes count too, so that one can always be taken off.
    r"'*(\s*[-=+@].*|[\t\r].*|true|false"
    # Numbers, dates and times, but for whole numbers that are shown as typed.
    r"|(?!(0|[1-9]\d{0,10})$)[$€£(.]*\d[-+\d.,:/e%) ]*([ap]m)?"
    rf"|(\d+[-/ ]?({_MONTH})|({_MONTH})[-/ ]?\d)[-/\d, ]*)",
    re.IGNORECASE | re.DOTALL,
)


def quote_name(name: str) -> str:
    """Puts an apostrophe before a name such as `=A1`, `007` or `SEPT2`."""
    return f"'{name}" if _AT_RISK.fullmatch(name) else name


def unquote_name(text: str) -> str:
    """Undoes `quote_name`, and leaves `'s-Hertogenbosch` alone."""
    return text[1:] if text[:1] == "'" and _AT_RISK.fullmatch(text) else text
