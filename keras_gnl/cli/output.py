"""Writes tables as CSV, and prints them."""

import contextlib
import io
import re
from pathlib import Path
from typing import TextIO

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from keras_gnl.files import replacing
from keras_gnl.io.spreadsheets import quote_name

NAME_COLUMNS = ("node", "source", "target", "run")
BATCH_ROWS = 100_000


def write_csv(frame: pd.DataFrame, target: Path | TextIO) -> None:
    """Writes `frame`, so that a spreadsheet shows each name as it is."""
    columns, labels = [], []
    for name, column in frame.items():
        if column.dtype.kind in "iuf" and name not in NAME_COLUMNS:
            columns.append(pa.array(column))
            continue
        codes, distinct = pd.factorize(column)
        texts = pd.Series(distinct).astype(str).tolist()
        if name in NAME_COLUMNS:
            texts = [quote_name(text) for text in texts]
        codes = pa.array(codes, mask=codes < 0)
        columns.append(
            pa.DictionaryArray.from_arrays(codes, pa.array(texts, pa.string()))
        )
        labels += texts
    table = pa.table(columns, names=[str(name) for name in frame])
    header = frame[:0].to_csv(index=False, lineterminator="\n")
    text = "".join(labels)
    # pyarrow quotes all text or none.
    quoting = "needed" if re.search('[,"\r\n]', text) else "none"
    options = pa.csv.WriteOptions(include_header=False, quoting_style=quoting)
    with contextlib.ExitStack() as stack:
        if isinstance(target, Path):
            # Excel takes a file for UTF-8 only if it has a byte-order mark.
            encoding = "utf-8" if (header + text).isascii() else "utf-8-sig"
            draft = stack.enter_context(replacing(target))
            target = stack.enter_context(
                draft.open("w", encoding=encoding, newline="")
            )
        target.write(header)
        for batch in table.to_batches(BATCH_ROWS):
            lines = io.BytesIO()
            pa.csv.write_csv(batch, lines, options)
            target.write(lines.getvalue().decode())


def print_table(frame: pd.DataFrame, digits: str = ".4g") -> None:
    """Prints `frame` in columns, with nothing for NaN."""
    style = f"{{:{digits}}}".format
    print(frame.to_string(index=False, na_rep="", float_format=style))
