"""Small tables of numbers without dates, such as a bet's scenarios."""

from pathlib import Path

import numpy as np
import pandas as pd

from jaxkelly.core.errors import InputError, within
from jaxkelly.data.read.names import clean, key
from jaxkelly.data.read.numbers import decimal_mark, is_filled, is_number, parse_numbers
from jaxkelly.data.read.one_file import grids_of
from jaxkelly.data.read.options import Options
from jaxkelly.data.tables import as_frame


def read_numbers(path: Path, skip: str, decimal: str | None = None) -> pd.DataFrame:
    """Read every column but the one named `skip`, indexed by line. A number with a percent sign is divided by 100."""
    with within(path):
        grid = next(iter(grids_of(path).values()))
        filled_counts = np.sum([is_filled(column) for column in grid.columns], axis=0)
        if not np.any(filled_counts):
            raise InputError("the file is empty.")
        # Titles fill one cell, so the header is the first row that fills two, if any does.
        top = int(np.argmax(filled_counts >= min(2, filled_counts.max())))
        header, body = grid.row(top), grid.take(top + 1 + np.flatnonzero(filled_counts[top + 1 :]))
        used = [i for i, name in enumerate(header) if key(name) != skip and (name or is_filled(body.columns[i]).any())]
        names, columns = [clean(header[i]) for i in used], [body.columns[i] for i in used]
        if not all(names) or all(map(is_number, names)):
            raise InputError("the first row must name every column.")
        mark = decimal_mark(columns, Options(decimal=decimal).decimal, body.separator)
        parsed = (parse_numbers(column, mark) for column in columns)
        values = np.column_stack([np.where(is_percent, 0.01, 1) * numbers for numbers, _, is_percent in parsed])
        for row, column in np.argwhere(np.isnan(values))[:1].tolist():
            raise InputError(f"line {body.lines[row]} has {body.row(row)[used[column]]!r} where a number belongs.")
    return as_frame(pd.DataFrame(values, body.lines, names), str(path))
