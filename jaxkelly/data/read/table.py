"""One block of cells as a table of dates x series."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from jaxkelly.core.errors import InputError
from jaxkelly.data.read.bars import MOST_FIELDS, look_like_bars
from jaxkelly.data.read.blocks import Block, NoTableError
from jaxkelly.data.read.crsp import combine_crsp_fields, select_crsp_columns
from jaxkelly.data.read.dates import parse_dates
from jaxkelly.data.read.grid import Grid, check_size
from jaxkelly.data.read.header import Column, name_columns, whole_dates
from jaxkelly.data.read.layouts import Request, ask_for_column, choose, ticker_column
from jaxkelly.data.read.merge import place
from jaxkelly.data.read.names import DATES, clean, key
from jaxkelly.data.read.numbers import decimal_mark, is_filled, parse_numbers
from jaxkelly.data.read.options import Source, spell
from jaxkelly.data.tables import MAX_ROWS, listed, show

_FRENCH_MISSING = (-99.99, -999)


def read_block(block: Block, request: Request, name: str, source: Source) -> pd.DataFrame:
    """`name` is for the asset of a block that does not name its own."""
    options, lines = request.options, block.body.lines
    columns = name_columns(block, bool(options.columns), source)
    dates, columns = (None, columns) if block.date is None else whole_dates(block.body.columns[block.date], columns)
    ticker = None if dates is None else ticker_column(columns, dates)
    columns = [column for column in columns if column is not ticker]
    _check_columns(columns, block, source)
    numeric = [column for column in columns if column.is_numeric]
    mark = decimal_mark([column.cells for column in numeric], options.decimal, block.body.separator)
    source.notes += ["The decimal mark is a comma."] * (mark == ",")
    chosen = choose(columns, ticker, mark, request, name, source)
    tickers, members = ([""], np.zeros(len(lines), int)) if ticker is None else _tickers(ticker, lines, source)
    request.check_assets(len(tickers) * len(chosen))
    # Only Nasdaq writes 'Close/Last', and it puts the month first.
    order = options.date_order or ("mdy" if any(key(column.name) == "closelast" for column in columns) else None)
    index, rows = _dates(dates, block.body, members, order, source)
    check_size(len(index), len(tickers) * len(chosen), MAX_ROWS)

    def at(row: int, column: int) -> str:
        return f"{tickers[members[row]] + chosen[column].name!r} at {show(index[rows[row]])}"

    def conflict(row: int, other: int, column: int) -> str:
        return f"lines {lines[row]} and {lines[other]} have a duplicate date, and differ in {at(row, column)}"

    if source.layout == "wide" and not options.are_returns and 4 <= len(numeric) <= MOST_FIELDS:
        bars = np.column_stack([parse_numbers(column.cells, mark)[0] for column in numeric])[np.argsort(rows)]
        chosen = _one_field(chosen, request, name, source) if look_like_bars(bars) else chosen
    names = [each + column.name for each in tickers for column in chosen]
    is_one_field = request.wants_assets and len(chosen) == 1
    crsp_columns = select_crsp_columns(columns, source.column or "", options) if is_one_field else {}
    chosen = list(crsp_columns.values()) or chosen
    used = {*(source.column or "").split(", "), *(column.name[1:] for column in crsp_columns.values())}
    if source.column and (unused := [each for each in source.fields if each not in used]):
        source.notes.append(f"Not read: {listed(unused)}.")
    values = _values(chosen, mark, request, lines, at)
    if options.percent_returns or any("-99.99" in cell for row in block.above.values() for cell in row):
        is_marked = np.isin(values, _FRENCH_MISSING)
        values[is_marked] = np.nan
        source.notes += ["-99.99 and -999 are read as missing, as in Kenneth French's files."] * bool(is_marked.any())
    slots = rows * len(tickers) + members
    placed, repeats = place(values, slots, len(index) * len(tickers), options.duplicates, conflict)
    if repeats:
        source.notes.append(f"Merged {repeats} row(s) that repeat a date.")
    if crsp_columns:
        fields = {role: placed[:, at].reshape(len(index), -1) for at, role in enumerate(crsp_columns)}
        placed = combine_crsp_fields(fields, options, source)
    return pd.DataFrame(placed.reshape(len(index), -1), index, names, copy=False)


def _check_columns(columns: list[Column], block: Block, source: Source) -> None:
    lines = block.body.lines
    source.fields = list(dict.fromkeys([*source.fields, *(column.name for column in columns)]))
    if not any(column.is_numeric for column in columns):
        raise NoTableError("no column holds numbers.")
    for column in columns if block.date is None else ():
        if key(column.name) in DATES or (not column.is_numeric and is_filled(column.cells).any()):
            raise InputError(
                f"no column holds dates: {column.name!r} has {column.cells[0].as_py()!r} on line {lines[0]}. "
                "Write dates as YYYY-MM-DD."
            )
    if columns[-1].cells.null_count:
        line = lines[columns[-1].cells.is_null().index(True).as_py()]
        source.warnings.append(f"Line {line} has fewer cells than the header. Those absent are read as missing.")


def _tickers(column: Column, lines: np.ndarray, source: Source) -> tuple[list[str], np.ndarray]:
    """The tickers in order, whatever their letter case, and each row's position among them."""
    encoded = column.cells.fill_null("").dictionary_encode()
    codes = encoded.indices.to_numpy()
    check_size(1, len(encoded.dictionary))
    spellings = list(map(clean, encoded.dictionary.to_pylist()))
    if "" in spellings:
        raise InputError(f"line {lines[np.argmax(codes == spellings.index(''))]} has no {column.name!r}.")
    _, first, positions = np.unique([each.casefold() for each in spellings], return_index=True, return_inverse=True)
    remark = ", in varying letter case" * (len(first) < len(set(spellings)))
    source.notes.append(f"Tickers are in {column.name!r}{remark}.")
    return [spellings[each] for each in first], positions[codes]


def _dates(
    dates: pa.Array | None, body: Grid, members: np.ndarray, order: str | None, source: Source
) -> tuple[pd.Index, np.ndarray]:
    """The table's index, and each row's position in it."""
    if dates is None:
        return pd.RangeIndex(len(members)), np.arange(len(members))
    index, rows = parse_dates(dates, body, order, int(np.bincount(members).max()), source)
    if members.any():
        return index, rows
    steps = np.sign(np.diff(rows))
    if (is_against := steps == (1 if steps.sum() < 0 else -1)).any():
        source.warnings.append(f"The dates are out of order on line {body.lines[1:][is_against][0]}, and are sorted.")
    elif steps.sum() < 0:
        source.notes.append("The rows run newest first, and are reversed.")
    return index, rows


def _values(
    columns: list[Column], mark: str, request: Request, lines: np.ndarray, at: Callable[[int, int], str]
) -> np.ndarray:
    are_prices = request.wants_assets and not request.options.are_returns
    not_prices = f"These look like returns. Declare them with {spell('percent_returns')}."
    values = np.empty((len(lines), len(columns)), order="F")
    for position, column in enumerate(columns):
        values[:, position], is_text, is_percent = parse_numbers(column.cells, mark)
        for is_bad, why in ((is_text, "That is not a number."), (is_percent & are_prices, not_prices)):
            if is_bad.any():
                row = int(is_bad.argmax())
                cell = column.cells[row].as_py()[:60]
                raise InputError(f"column {at(row, position)} is {cell!r} (line {lines[row]}). {why}")
        if request.options.returns:
            values[is_percent, position] /= 100
    return values


def _one_field(chosen: list[Column], request: Request, name: str, source: Source) -> list[Column]:
    """A ticker's fields in another language must not pass for assets."""
    requested = {*map(key, request.options.columns)} & {*map(key, source.fields)}
    if requested and len(chosen) == 1:
        source.layout, source.column = "per-ticker", next(each for each in source.fields if key(each) in requested)
        return [replace(chosen[0], name=name)]
    if requested or not request.wants_assets:
        return chosen
    raise ask_for_column(source.fields, "these look like one ticker's open, high, low and close.")
