"""Where in a grid the table is: its dates, its rows of data and the rows above them."""

import re
from dataclasses import dataclass, replace
from itertools import chain, pairwise

import numpy as np
import pyarrow.compute as pc

from jaxkelly.core.errors import InputError
from jaxkelly.data.read.dates import are_dates, format_early_unix_times, is_date, is_written_date
from jaxkelly.data.read.grid import Grid
from jaxkelly.data.read.names import DATES, PRICES, find, key
from jaxkelly.data.read.numbers import are_floats, is_filled, is_number, is_text
from jaxkelly.data.read.options import Source

_MOST_TITLE_ROWS = 1000
_MOST_UNDATED_ROWS = 30


class NoTableError(InputError):
    """A sheet or a file with no rows of numbers."""


@dataclass(frozen=True)
class Block:
    """Rows of data, the position of their dates, and the filled rows above them by line."""

    body: Grid
    date: int | None
    above: dict[int, list[str]]
    is_alone: bool = True


def find_blocks(grid: Grid, source: Source) -> list[Block]:
    """The grid's first table, or the tables that stand side by side with dates of their own."""
    grid = replace(grid, columns=[*map(format_early_unix_times, grid.columns[:3]), *grid.columns[3:]])
    first, date, above = _start(grid)
    if date is None:
        rows = np.flatnonzero(_is_filled(grid))
        return [Block(grid.take(rows[rows >= first]), None, above)]
    row = grid.row(first)
    starts = [position for position, cell in enumerate(row) if is_written_date(cell) or position == date]
    spans = [slice(*span) for span in pairwise([*starts, len(row)])]
    have_prices = {any(find(labels[span], PRICES) is not None for labels in above.values()) for span in spans}
    if len(spans) == 1 or len(have_prices) > 1 or any(span.stop - span.start < 2 for span in spans):
        return [_block(grid, first, date, above, source)]
    parts = [(grid.columns[span], {line: labels[span] for line, labels in above.items()}) for span in spans]
    source.notes.append(f"{len(parts)} tables stand side by side, each with its own dates.")
    blocks = [_block(replace(grid, columns=columns), first, 0, labels, source) for columns, labels in parts]
    return [replace(block, is_alone=False) for block in blocks]


def undated_line(line: int, cell: str) -> InputError:
    return InputError(
        f"{cell[:60]!r} on line {line} is not a date." if cell else f"line {line} has numbers but no date."
    )


def _start(grid: Grid) -> tuple[int, int | None, dict[int, list[str]]]:
    """The first row with a date and a number, its date's position, and the rows above. Else the first of numbers."""
    rows: dict[int, list[str]] = {}
    numeric: list[int] = []
    top = ((at, row) for at in range(min(len(grid.lines), _MOST_TITLE_ROWS)) if any(row := grid.row(at)))
    for (position, row), (_, following) in pairwise(chain(top, [(-1, [""])])):
        date = _date_position(row, list(rows.values())[-3:])
        numbers = sum(is_number(cell) and not is_written_date(cell) for each, cell in enumerate(row) if each != date)
        # A date and a number above a header belong to a title.
        is_title = not any(is_number(cell) or is_date(cell) for cell in following) and sum(map(is_text, following)) > 1
        if date is not None and numbers and (not is_title or following[0].startswith("#")):
            while rows and is_date(rows[max(rows)][date]):
                position = rows.popitem()[0]
            return position, date, {int(grid.lines[each]): labels for each, labels in rows.items()}
        if sum(map(is_written_date, row)) > 2 and not numbers and not any(map(is_written_date, following)):
            raise InputError(f"the dates run along line {grid.lines[position]}. Transpose the table.")
        rows[position] = row
        numeric += [position] * (2 * numbers >= sum(map(bool, row)) and find(row, DATES) is None)
        if len(numeric) > _MOST_UNDATED_ROWS:
            break
    if not numeric:
        raise NoTableError("no table found. Expected a header, then rows with a date and numbers.")
    labels = [cell for cell in rows[numeric[0]] if cell]
    is_numbered = len(numeric) > 1 and labels == [str(each) for each in range(len(labels))]
    first = numeric[is_numbered]
    return first, None, {int(grid.lines[each]): labels for each, labels in rows.items() if each < first}


def _date_position(row: list[str], above: list[list[str]]) -> int | None:
    """A number is a date only under a name for dates, or in the first column if no price is written that way."""
    written = [position for position, cell in enumerate(row) if is_written_date(cell)]
    for labels in reversed(above):
        pairs = zip(labels, row, strict=True)
        named = find([label if key(label) in DATES and is_date(cell) else "" for label, cell in pairs], DATES)
        if named is not None and (named in written or not written):
            return named
    if written:
        return written[0]
    first, cell = next((position, cell) for position, cell in enumerate(row) if cell)
    is_unnamed = bool(above) and not above[-1][first]
    return first if cell.isdigit() and (len(cell) > 5 or is_unnamed) and is_date(cell) else None


def _block(grid: Grid, first: int, date: int, above: dict[int, list[str]], source: Source) -> Block:
    """Keep the dated rows. Any other row with numbers is an error, unless it is outside the table."""
    grid = replace(grid, columns=[each.cast("string") if at == date else each for at, each in enumerate(grid.columns)])
    is_dated = are_dates(grid.columns[date])
    is_dated[:first] = False
    others = np.flatnonzero(~is_dated[first:]) + first
    others = others[_is_filled(grid.take(others))]
    last = np.flatnonzero(is_dated)[-1]
    header = [list(map(key, row)) for row in above.values()]
    labels = {"", *(row[date] for row in header)}
    skipped, follows_title = [], False
    for position in map(int, others):
        row, line = grid.row(position), grid.lines[position]
        follows_title &= not is_dated[position - 1]
        if list(map(key, row)) in header and not follows_title:
            pass
        elif numbers := [at for at, cell in enumerate(row) if at != date and is_number(cell)]:
            is_beside = header and not any(labels[at] for labels in header for at in numbers)
            is_footer = position > last and (len(numbers) == 1 or row[date] or any(map(is_text, row)))
            if not (is_beside or is_footer) or re.search(r"\d", row[date]):
                raise undated_line(line, row[date])
            reason = "is below the last date" if position > last else "has no date"
            source.warnings.append(f"Line {line} {reason}, and is left out.")
            continue
        elif (
            position < last and any(map(is_text, row[:date] + row[date + 1 :])) and key(row[date]) in {*DATES, *labels}
        ):
            is_dated[position:] = False
            source.warnings.append(f"Another table starts on line {line}. Only the first is read.")
            break
        else:
            follows_title = True
        skipped.append(line)
    if skipped:
        source.notes.append(f"Skipped {len(skipped)} line(s) without numbers, from line {skipped[0]} on.")
    return Block(grid.take(np.flatnonzero(is_dated)), date, above)


def _is_filled(grid: Grid) -> np.ndarray:
    filled = np.zeros(len(grid.lines), bool)
    for column in grid.columns:
        filled |= is_filled(column) if are_floats(column) else pc.binary_length(column).fill_null(0).to_numpy() > 0
        if filled.all():
            break
    return filled
