"""Any file as a grid of cells, before anything in it has a meaning."""

__lazy_modules__ = ["charset_normalizer", "pyarrow.csv", "pyarrow.parquet"]

import io
import math
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from charset_normalizer import from_bytes
from pyarrow.csv import ConvertOptions, ParseOptions, ReadOptions, read_csv
from pyarrow.parquet import ParquetFile

from jaxkelly.core.errors import InputError
from jaxkelly.data.read.names import DATES, TICKERS, key
from jaxkelly.data.read.numbers import is_number
from jaxkelly.data.tables import MAX_COLUMNS

MAX_LINES = 50_000_000
MAX_CELLS = 250_000_000
MAX_WORKBOOK_BYTES = 2**29
# Among every code page, the few accents in a table of numbers are not enough to find the right one.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_KEYS = {*DATES, *TICKERS, "", "unnamed0"}
_SEPARATORS = "\t;|, "
_XLS_DATE_MODE = re.compile(rb"\x22\0\x02\0([\0\1])\0")  # The BIFF record Date1904, which calamine does not expose.


@dataclass(frozen=True)
class Grid:
    """Columns of trimmed text, null where a line ended early, and each row's line in the file.

    A column that the file stores as fractional numbers stays float64. Its `header` lines then hold zeros.
    """

    columns: list[pa.Array]
    lines: np.ndarray
    separator: str | None = None
    header: Sequence[Sequence[str]] = ()
    is_1904: bool = False  # Whether serial days count from 1904.

    def row(self, position: int) -> list[str]:
        if self.lines[position] <= len(self.header):
            return list(self.header[self.lines[position] - 1])
        return [_format_cell(column[position].as_py()) for column in self.columns]

    def take(self, rows: np.ndarray) -> "Grid":
        """The given rows, which must ascend."""
        is_run = len(rows) and rows[-1] - rows[0] + 1 == len(rows)
        columns = [column.slice(rows[0], len(rows)) if is_run else column.take(rows) for column in self.columns]
        return replace(self, columns=columns, lines=self.lines[rows])


def check_size(rows: int, columns: int, most_rows: int = MAX_LINES) -> None:
    """Refuse a table before it takes the memory."""
    sizes = {"rows": (rows, most_rows), "columns": (columns, MAX_COLUMNS), "cells": (rows * columns, MAX_CELLS)}
    for what, (size, limit) in sizes.items():
        if size > limit:
            raise InputError(f"{size:,} {what} is past the limit of {limit:,}.")


def read_grids(content: bytes) -> dict[str, Grid]:
    """Read the grid of each sheet by name. A file that is not a workbook has one grid, named ""."""
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return dict(_read_xlsx(content) if content.startswith(b"PK") else _read_xls(content))
    return {"": _from_parquet(content) if content.startswith(b"PAR1") else _read_csv(content)}


def _read_csv(content: bytes) -> Grid:
    decoded = from_bytes(content, cp_isolation=_ENCODINGS, preemptive_behaviour=False).best()
    if decoded is None:
        raise InputError("this is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV in UTF-8.")
    text = f"{decoded}\n"
    # Titles and headers have arbitrary punctuation, so the separator is that of the later lines with digits.
    lines = [line for line in text[: 2**20].splitlines()[:400] if re.search(r"\d", line)] or [","]
    sample = [re.sub('"[^"]*"', "", line) for line in lines[(len(lines) - 1) // 2 :][:15]]
    separator = max(_SEPARATORS, key=lambda mark: np.sign(np.mean([mark in line for line in sample]) - 0.5))
    # Arrow has no `skipinitialspace`, which matters before a quote and between space-separated cells.
    data = re.sub(rf" (?<![^{separator}\r\n] ) *" + '(?=")' * (separator != " "), "", text).encode()
    codes = np.frombuffer(data, np.uint8)
    line_ends = np.flatnonzero((codes == ord("\n")) | (codes == ord("\r")))
    separators, quotes = (np.searchsorted(np.flatnonzero(codes == ord(mark)), line_ends) for mark in (separator, '"'))
    widths = np.diff(separators, prepend=0)  # A line that ends inside quotes adds to the width of the next.
    column_count = int(1 + widths.max() + widths[quotes % 2 == 1].max(initial=0))
    check_size(int(np.count_nonzero(codes[line_ends] == ord("\n"))) - 1, column_count)
    names = list(map(str, range(column_count)))
    table = read_csv(
        pa.BufferReader(data),
        ReadOptions(column_names=names, use_threads=False, block_size=2**25),
        ParseOptions(delimiter=separator, newlines_in_values=True, ignore_empty_lines=False, pad_short_rows=True),
        ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    )
    # Quoted separators were counted above, and leave columns of padding.
    columns = [each for each in table.columns if not each.null_count or pc.max(pc.binary_length(each)).as_py()]
    columns = [pc.utf8_trim_whitespace(column).combine_chunks() for column in columns]
    return Grid(columns, np.arange(len(table)) + 1, separator)


def _read_xlsx(content: bytes) -> Iterator[tuple[str, Grid]]:
    """Read with openpyxl, because calamine exposes neither percent formats nor the date system."""
    from openpyxl import load_workbook

    if sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(content)).infolist()) > MAX_WORKBOOK_BYTES:
        raise InputError(f"the workbook unpacks past the limit of {MAX_WORKBOOK_BYTES // 2**20} MiB. Save it as CSV.")
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # They are about styles.
        book = load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    for sheet in book.worksheets:
        sheet.reset_dimensions()
        rows = ([_format_cell(cell.value, cell.number_format) for cell in row] for row in sheet.iter_rows())
        yield sheet.title, _build_grid(rows, book.epoch.year == 1904)


def _read_xls(content: bytes) -> Iterator[tuple[str, Grid]]:
    from python_calamine import CalamineError, CellError, load_workbook

    try:
        book = load_workbook(io.BytesIO(content))
    except CalamineError as error:
        raise InputError(f"the workbook is damaged or password-protected ({error}). Save it as xlsx or CSV.") from None
    is_1904 = _XLS_DATE_MODE.findall(content)[:1] == [b"\1"]
    for name in book.sheet_names:
        cells = book.get_sheet_by_name(name, load_merged_cells=False).to_python(False, preserve_errors=True)
        rows = ([_format_cell(cell.value if isinstance(cell, CellError) else cell) for cell in row] for row in cells)
        yield name, _build_grid(rows, is_1904)


def _build_grid(rows: Iterable[list[str]], is_1904: bool) -> Grid:
    cells, column_count = [], 0
    for row in rows:
        cells.append(row)
        check_size(len(cells), column_count := max(column_count, len(row)))
    columns = [pc.utf8_trim_whitespace(pa.array(column)) for column in zip_longest(*cells, fillvalue="")]
    return Grid(columns, np.arange(len(cells)) + 1, is_1904=is_1904)


def _format_cell(value: Any, number_format: str = "") -> str:
    """Format a stored value. A fraction gets an exponent, which proves that its point is a decimal point."""
    if type(value) in (int, float) and "%" in number_format:
        return f"{np.format_float_positional(value, trim='0')}e2%"
    if isinstance(value, float) and not math.isnan(value):
        return str(int(value)) if value.is_integer() else repr(value) + "e0" * ("e" not in repr(value))
    return "" if value is None or isinstance(value, float) else str(value)


def _from_parquet(content: bytes) -> Grid:
    file = ParquetFile(pa.BufferReader(content))
    check_size(file.metadata.num_rows, file.metadata.num_columns)
    frame = file.read().to_pandas(date_as_object=False)
    if frame.index.names != [None] or frame.index.dtype.kind not in "iu":
        frame = frame.reset_index(names=[name or "date" for name in frame.index.names], allow_duplicates=True)
    labels = [[str(part).strip() for part in (label if isinstance(label, tuple) else [label])] for label in frame]
    columns = [_parquet_column(label, values) for label, (_, values) in zip(labels, frame.items(), strict=True)]
    return Grid(columns, np.arange(len(frame) + frame.columns.nlevels) + 1, ",", list(zip(*labels, strict=True)))


def _parquet_column(label: list[str], values: pd.Series) -> pa.Array:
    """Whole numbers may be dates, tickers or row numbers, so they become text like everything but float64 fractions."""
    if values.dtype == np.float64 and not any(key(part) in _KEYS or is_number(part) for part in label):
        numbers = np.concatenate([np.zeros(len(label)), values.to_numpy()])
        if any((np.trunc(part) != part)[np.isfinite(part)].any() for part in (numbers[:64], numbers)):
            return pa.array(numbers)
    is_typed = values.dtype.kind in "fiuM" or isinstance(values.dtype, pd.StringDtype)
    cells = pa.array(values if is_typed else values.astype("string")).cast(pa.string()).fill_null("")
    return pc.utf8_trim_whitespace(pa.concat_arrays([pa.array(label), *getattr(cells, "chunks", [cells])]))
