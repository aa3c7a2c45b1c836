"""What a table's columns are called, from the one to three rows that name them."""

import re
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jaxkelly.core.errors import InputError
from jaxkelly.data.read.blocks import Block, undated_line
from jaxkelly.data.read.dates import is_written_date
from jaxkelly.data.read.grid import Grid
from jaxkelly.data.read.names import BINANCE, CRSP_RETURNS, DATES, PRICES, TICKERS, clean, find, key, split_field
from jaxkelly.data.read.numbers import are_floats, first_match, is_filled, is_number
from jaxkelly.data.read.options import Source

_MOST_HEADER_ROWS = 4
_BLOOMBERG = re.compile(r".+ (Equity|Index|Comdty|Curncy|Govt|Corp)", re.I)
_TIME = re.compile(r"\d\d?:\d\d(:[\d.]+)? ?([ap]m)?", re.I)
_HHMMSS = r"^([01]\d|2[0-3])([0-5]\d)([0-5]\d)$"
_CODE_LABEL = re.compile(r"transform|t?codes?$|factors?$")
_SPLIT_NUMBER = re.compile(r",,|,\W{0,2}\d+,(\d+|\d{3}\.\d+),")
_ROW_NUMBERS = ("index", "row", "id", "no", "n", "t", "obs", "day", "period", "time", "step")


@dataclass(frozen=True)
class Column:
    """A column beside the dates. It has a ticker where a second header row or a title gives one."""

    name: str
    ticker: str
    cells: pa.Array
    is_numeric: bool


def name_columns(block: Block, has_selection: bool, source: Source) -> list[Column]:
    """Every column that has a name or holds something, but for dates, row numbers and stray cells."""
    cells = block.body.columns
    is_numeric = [each != block.date and _holds_numbers(column) for each, column in enumerate(cells)]
    used = [position for position, numeric in enumerate(is_numeric) if numeric]
    names, tickers = _labels(block, used, source)
    columns = []
    for position, (column, name) in enumerate(zip(cells, names, strict=True)):
        if position == block.date:
            continue
        if position == 0 and _numbers_the_rows(name, column, block.date is not None):
            source.notes.append("The first column numbers the rows.")
        elif name:
            if key(name) in (*CRSP_RETURNS, "retx", "dlret", "dlretx") and not are_floats(column):
                column = pc.replace_substring_regex(column, r"^\.?[A-Z]$", "")  # CRSP's codes for a missing return.
            columns.append(Column(name, tickers[position], column, is_numeric[position]))
        elif is_numeric[position]:
            source.warnings.append(_describe_stray_cells(block.body, position, has_selection))
        elif is_filled(column).any():
            columns.append(Column(f"column {position + 1}", "", column, False))
    return columns


def _describe_stray_cells(body: Grid, position: int, has_selection: bool) -> str:
    """Return a warning about an unnamed column of numbers, or raise if it may be an asset or shifted by a comma."""
    column = body.columns[position]
    rows = np.flatnonzero(is_filled(column))
    problem = f"{position + 1} has no name, yet holds {column[rows[0]].as_py()!r} on line {body.lines[rows[0]]}."
    lines = (f",{','.join(body.row(row)[: position + 1])}," for row in map(int, rows))
    is_shifted = column.null_count and body.separator == "," and any(map(_SPLIT_NUMBER.search, lines))
    if is_shifted or (2 * len(rows) > len(column) and not has_selection):
        raise InputError(f"column {problem} Name it, or quote any number that holds the separator.")
    return f"Column {problem} It is left out."


def whole_dates(dates: pa.Array, columns: list[Column]) -> tuple[pa.Array, list[Column]]:
    """The dates with any parts that have columns of their own, such as the month or the time; and the other columns."""
    is_year = re.fullmatch(r"\d{4}", dates[0].as_py()) is not None
    parts = {"month": "-", "quarter": "-q", "day": "-"} if is_year else {}
    named = {key(column.name): column for column in columns}
    joined = [(named[name], mark) for name, mark in parts.items() if name in named]
    if ":" not in dates[0].as_py():
        joined += [(each, " ") for each in columns if not each.is_numeric and _TIME.fullmatch(str(each.cells[0]))][:1]
        if "close" in named and (time := named.get("time")) and time.is_numeric and not are_floats(time.cells):
            # Stooq writes HHMMSS, from which a spreadsheet drops the leading zeros.
            digits = pc.utf8_lpad(time.cells, 4 if first_match(time.cells, r"\d{5}") is None else 6, "0")
            cells = pc.replace_substring_regex(pc.utf8_rpad(digits, 6, "0"), _HHMMSS, r"\1:\2:\3")
            joined += [(replace(time, cells=cells), " ")] if first_match(cells, "^[^:]*$") is None else []
    for column, mark in joined:
        dates = pc.binary_join_element_wise(dates, pc.utf8_ltrim(column.cells.fill_null(""), "Qq"), mark)
        columns = [other for other in columns if other.name != column.name]
    return dates, columns


class _Row(NamedTuple):
    """A row above the data. Its label stands over the dates, and its values over the numbers."""

    line: int
    cells: list[str]
    label: str
    values: list[str]

    @property
    def merit(self) -> tuple[int, bool, int]:
        """How much it looks like a header, and not like a title or units."""
        filled = [cell for cell in self.values if cell.strip("-")]
        return len(filled), self.label in DATES, len(set(filled))


def _labels(block: Block, used: list[int], source: Source) -> tuple[list[str], list[str]]:
    """Each column's name and ticker."""
    above = []
    for line, written in reversed(block.above.items()):
        cells = list(map(clean, written))
        label = "" if block.date is None else key(cells[block.date])
        above.append(_Row(line, cells, label, [cells[each] for each in used]))
    # FRED-MD and FRED-QD put rows of one-digit codes below the header.
    while len(above) > 1 and _CODE_LABEL.match(above[0].label) and re.fullmatch(r"\d*", "".join(above[0].values)):
        source.notes.append(f"Line {above.pop(0).line} holds codes, and is skipped.")
    rows = [row for row in above[:_MOST_HEADER_ROWS] if any(row.values)]
    if not rows:
        return _without_header(block, above[:1], source)
    fields = [row for row in rows if find(row.values, PRICES) is not None]
    named = [row for row in rows if row.label in DATES]
    header = fields[0] if fields else max([max(rows, key=lambda row: row.merit), *named[:1]])
    _refuse_data(header, rows, block.date)
    if len(above) > 1:
        source.notes.append(f"The header is on line {header.line}, among {len(above)} lines above the data.")
    if not fields:
        # Every name may join a field and a ticker, as in 'SPY.Close'.
        names, tickers = map(list, zip(*map(split_field, header.cells), strict=True))
        are_joined = all(tickers[each] for each in used if names[each]) and find(names, PRICES) is not None
        return (names, tickers) if are_joined else (header.cells, [""] * len(names))

    others = [row for row in rows if row not in fields]
    is_merged = any(row.line > header.line and row.merit[0] > header.merit[0] for row in others)
    names = _spread(header.cells) if is_merged else header.cells
    repeats = len({names[each] for each in used}) < len(used)
    for row in sorted(others, key=lambda row: row.label not in TICKERS):
        tickers = _spread(row.cells)
        is_labelled = row.label in TICKERS or (row.label in DATES and header.label not in DATES)
        if (repeats or is_labelled) and len({(tickers[each], names[each]) for each in used}) == len(used):
            return names, tickers
    return names, [_titled_ticker([row for row in above if row not in fields], block.is_alone)] * len(names)


def _refuse_data(header: _Row, rows: list[_Row], date: int | None) -> None:
    """A first row of data with a bad date must not pass for a header. Whole numbers can be tickers."""
    for row in rows:
        numbers = [cell for cell in row.values if is_number(cell) and not (row is header and cell.isdigit())]
        if numbers and row.line >= header.line and row.label not in (*DATES, *TICKERS):
            raise undated_line(row.line, "" if date is None else row.cells[date])


def _titled_ticker(titles: list[_Row], is_alone: bool) -> str:
    """The ticker in a title such as 'Security, SPX Index', or above one of several tables."""
    filled = [[cell for cell in row.cells if cell] for row in titles]
    labeled = [cells[1] for cells in filled if len(cells) == 2 and key(cells[0]) in ("security", "ticker", "symbol")]
    lone = [cells[0] for cells in filled if len(set(cells)) == 1]
    return [*labeled, *(cell for cell in lone if _BLOOMBERG.fullmatch(cell) or not is_alone), ""][0]


def _without_header(block: Block, titles: list[_Row], source: Source) -> tuple[list[str], list[str]]:
    first = block.body.row(0)
    blank = [""] * len(first)
    if len(first) == len(BINANCE) and all(re.fullmatch(r"\d{13,16}", first[each]) for each in (0, 6)):
        source.notes.append("There is no header, and the columns are those of Binance's klines.")
        return list(BINANCE), blank
    if block.date is None:
        return [str(position) for position in range(len(first))], blank
    if block.date == 0 and titles and not any(first[2:]):
        return ["", "value", *blank[2:]], [_titled_ticker(titles, False)] * len(first)
    raise InputError("the first line is data, not a header. Add a line that names the columns.")


def _spread(row: list[str]) -> list[str]:
    """A merged cell names the empty cells to its right."""
    left = ""
    return [left := cell or left for cell in row]


def _holds_numbers(cells: pa.Array) -> bool:
    return are_floats(cells) or ((row := first_match(cells)) is not None and not is_written_date(cells[row].as_py()))


def _numbers_the_rows(name: str, cells: pa.Array, is_dated: bool) -> bool:
    """An index as pandas and R save it, or a count from 0 or 1."""
    if key(name) in ("", "unnamed0"):
        return first_match(cells, r"^\d+$") is not None and first_match(cells, r"\D") is None
    top = cells[:100].to_pylist()
    counts = any(top == [str(start + row) for row in range(len(top))] for start in (0, 1))
    return counts and (key(name) in _ROW_NUMBERS or (is_dated and len(top) > 5))
