"""Files as vendors and people save them, read into one table of dates x series."""

import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jaxkelly.core.errors import InputError, within
from jaxkelly.data.cash import cash_from_yield
from jaxkelly.data.context import CLOSING_HOURS, PERIOD_COLUMNS
from jaxkelly.data.market import as_prices
from jaxkelly.data.periods import move_bars_to_period_ends
from jaxkelly.data.read.bars import has_bar_closes
from jaxkelly.data.read.blocks import NoTableError
from jaxkelly.data.read.calendars import shared_calendar
from jaxkelly.data.read.files import Paths, as_paths, folder_files
from jaxkelly.data.read.layouts import Request, ask_for_column
from jaxkelly.data.read.merge import join
from jaxkelly.data.read.names import key
from jaxkelly.data.read.one_file import read_file
from jaxkelly.data.read.options import Options, ReadWarning, Source, spell
from jaxkelly.data.read.returns import as_declared, compound, look_like_relatives
from jaxkelly.data.read.splits import likely_splits
from jaxkelly.data.synchrony import check_synchronous
from jaxkelly.data.tables import listed

__all__ = ["ReadWarning", "likely_splits", "read_prices", "read_returns", "read_table"]


@dataclass(frozen=True)
class Reading:
    """A table, and how each file and folder behind it was read. `calendar` says how its dates were thinned, if so."""

    table: pd.DataFrame
    sources: list[Source]
    calendar: str | None = None

    @property
    def warnings(self) -> list[str]:
        """Whatever was left out or looks wrong."""
        of_files = [f"{source.path}: {warning}" for source in self.sources for warning in source.warnings]
        return [*of_files, *filter(None, [self.calendar])]

    def warn(self) -> pd.DataFrame:
        """Warn of whatever was left out, and return the table."""
        for warning in self.warnings:
            warnings.warn(warning, ReadWarning, stacklevel=3)
        return self.table


def read_prices(path: Paths, **options: Any) -> pd.DataFrame:
    """Prices as dates x assets, ascending and NaN where missing, from a file, a folder or several of them.

    The options are `column`, `returns`, `percent_returns`, `date_order`, `decimal`, `duplicates`, `sheet`,
    `cash_yield` and `calendar`. Declared returns are compounded from 1.
    """
    return load_prices(path, Options(**options)).warn()


def read_returns(path: Paths, **options: Any) -> pd.DataFrame:
    """Simple returns: as saved when declared, and otherwise from the prices. Undated rows are numbered."""
    declared = Options(**options)
    saved = _load(path, declared, wants_assets=True, needs_dates=False) if declared.are_returns else None
    if saved and not (declared.calendar == "shared" and shared_calendar(1 + saved.table)):
        returns = saved.warn()
        if declared.cash_yield:
            cash = load_prices(path, declared).table["CASH"]
            returns["CASH"] = cash / cash.shift() - 1
        return returns
    prices = load_prices(path, declared, needs_dates=False).warn()
    if len(prices) < 2:
        raise InputError(f"{_name(as_paths(path))}: a return needs two rows of prices, and there is one.")
    # The move across a gap belongs to the row on which prices resume.
    return (prices / prices.ffill().shift() - 1).iloc[1:]


def read_table(path: Paths, **options: Any) -> pd.DataFrame:
    """Any dated numbers, such as context series or features. They may be negative or missing."""
    return load_table(path, Options(**options)).warn()


def load_prices(paths: Paths, options: Options, needs_dates: bool = True) -> Reading:
    """`read_prices`, with the record of each file in place of warnings."""
    reading = _load(paths, options, wants_assets=True, needs_dates=needs_dates and not options.are_returns)
    what = _name([source.path for source in reading.sources])
    prices = compound(reading.table, what) if options.are_returns else reading.table
    reading = _on_calendar(Reading(as_prices(prices, what), reading.sources), options)
    return _record_timing(_with_cash(reading, options) if options.cash_yield else reading)


def load_table(paths: Paths, options: Options) -> Reading:
    """`read_table`, with the record of each file in place of warnings."""
    if options.are_returns or options.cash_yield:
        raise InputError("Context and features are read as written: neither as returns, nor with a cash yield.")
    return _record_timing(_load(paths, options, wants_assets=False, needs_dates=True))


def _record_timing(reading: Reading) -> Reading:
    """Record in the table's `attrs` what the files say about known times and its dates cannot hold."""
    sources = {name: source for source in reading.sources for name in source.series if name in reading.table}
    timing = {
        PERIOD_COLUMNS: [name for name, source in sources.items() if source.has_period_labels],
        CLOSING_HOURS: {
            name: source.closing_hour for name, source in sources.items() if source.closing_hour is not None
        },
    }
    reading.table.attrs.update({attribute: value for attribute, value in timing.items() if value})
    return reading


def _on_calendar(reading: Reading, options: Options) -> Reading:
    if options.calendar == "all":
        return reading
    last, shared = reading.sources[-1], spell("calendar", "shared")
    try:
        check_synchronous(reading.table)
        change = shared_calendar(reading.table)
    except InputError as error:
        if options.calendar == "shared":
            raise
        last.warnings.append(str(error))
        return reading
    if change is None:
        return reading
    if options.calendar == "shared":
        note = f"{change.why} The rows are therefore {change.kept}; {spell('calendar', 'all')} keeps every date."
        return Reading(change.prices, reading.sources, note)
    advice = f"{change.why} For {change.kept}, give {shared}, as commands that trade do by default."
    (last.warnings if change.is_resampled else last.notes).append(advice)
    return reading


def _with_cash(reading: Reading, options: Options) -> Reading:
    given = str(options.cash_yield)
    file, _, column = given.rpartition(":")
    is_split = bool(file) and Path(file).expanduser().exists()
    yields = load_table(file if is_split else given, Options(column if is_split else None, **options.spelling))
    if yields.table.shape[1] > 1:
        raise InputError(f"{given}: a cash yield is one column. Give FILE:COLUMN, from {listed(list(yields.table))}.")
    if any(name.upper() == "CASH" for name in reading.table):
        raise InputError(f"{spell('cash_yield', given)} adds an asset named CASH, but the prices already have one.")
    with within(given):
        cash = cash_from_yield(yields.table, reading.table.index)
    return replace(reading, table=pd.concat([reading.table, cash], axis=1), sources=reading.sources + yields.sources)


def _load(paths: Paths, options: Options, wants_assets: bool, needs_dates: bool) -> Reading:
    files, folders = _expand(as_paths(paths))
    request = Request(options, wants_assets, has_many_files=len(files) > 1)
    parts, names = [], set()
    for path, folder in files.items():
        try:
            tables = read_file(path, request)
        except NoTableError:
            if folder is None or path.suffix.lower() != ".txt":
                raise
            folder.warnings.append(f"{path.name!r} holds no table, and is left out.")
            continue
        for source, table in tables:
            if wants_assets:
                table = as_declared(_without_empty(table, source), options, str(path))
            if wants_assets and look_like_relatives(table):
                source.warnings.append(f"These look like price relatives. Subtract 1, and give {spell('returns')}.")
            if needs_dates and not isinstance(table.index, pd.DatetimeIndex):
                raise InputError(f"{path}: no column holds dates. Add one, as YYYY-MM-DD.")
            parts.append((source, table))
            names.update(table.columns)
        request.check_assets(len(names))
    if not parts:
        raise InputError(f"{_name(list(files))}: no table found.")
    _check_columns(options, [source for source, _ in parts])
    joined = join(parts, options.duplicates)
    bar_columns = dict.fromkeys(name for source, table in parts if has_bar_closes(source) for name in table)
    dated = move_bars_to_period_ends(joined, list(bar_columns), is_context=not wants_assets)
    if dated is not joined:
        parts[-1][0].notes.append("Weekly or slower bars are dated by their period's last day.")
    return Reading(dated, [*(source for source, _ in parts), *folders])


def _expand(paths: list[Path]) -> tuple[dict[Path, Source | None], list[Source]]:
    """Each file with the record of the folder that it came from, and those records."""
    files: dict[Path, Source | None] = {}
    folders = []
    for path in paths:
        try:
            found, others = folder_files(path) if path.is_dir() else (None, [])
        except OSError as error:
            raise InputError(f"{path}: cannot be read ({error.strerror}).") from None
        if found is None:
            files[path] = None
        elif not found:
            raise InputError(f"{path}: the folder has no CSV, TSV, Parquet or xlsx file.")
        else:
            folders.append(
                Source(path, "folder", notes=[f"Not read: {listed([each.name for each in others])}."] * bool(others))
            )
            files |= dict.fromkeys(found, folders[-1])
    return files, folders


def _without_empty(table: pd.DataFrame, source: Source) -> pd.DataFrame:
    is_empty = np.isnan(table.to_numpy()).all(axis=0)
    if is_empty.all():
        raise InputError(f"{source.path}: column {source.column or table.columns[0]!r} has no values.")
    if not is_empty.any():
        return table
    source.warnings.append(f"Assets left out because they have no values: {listed(list(table.columns[is_empty]))}.")
    source.series = list(table.columns[~is_empty])
    return table.loc[:, ~is_empty]


def _check_columns(options: Options, sources: list[Source]) -> None:
    """Among several files a column need not be in each, but must be in one."""
    found = {key(name) for source in sources for name in source.fields}
    for name in options.columns:
        if key(name) not in found:
            raise ask_for_column(sources[0].fields, f"No file has a column named {name!r}.")
    for source in sources:
        if options.columns and not {*map(key, options.columns)} & {*map(key, source.fields)}:
            source.warnings.append(f"It has no column {listed(options.columns)}, and is read as without that option.")


def _name(paths: list[Path]) -> str:
    return str(paths[0]) + (f" and {len(paths) - 1} more" if len(paths) > 1 else "")
