"""Which columns are series: all of a wide table, or one field of each ticker."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jaxkelly.core.errors import InputError
from jaxkelly.data.market import MAX_ASSETS
from jaxkelly.data.read.bars import MOST_FIELDS
from jaxkelly.data.read.header import Column
from jaxkelly.data.read.names import ADJUSTED, BARS, CLOSES, CRSP_RETURNS, EXTRAS, PRICES, RETURNS, TICKERS, find, key
from jaxkelly.data.read.numbers import first_match, is_filled, parse_numbers
from jaxkelly.data.read.options import Options, Source, spell
from jaxkelly.data.tables import listed

_VENDOR_FIELDS = {*PRICES, *BARS, *EXTRAS}
_NEVER_TICKERS = {*CLOSES, "dlyprc", "mthprc", "dlyclose", "dlyret", "mthret", "dlret"}
_BAR_SIGNS = {"high": 1, "low": -1, "open": 0}  # The side of the price on which each lies.
_STYLES = {"low", "high", "value"}  # They also name sorted portfolios.


@dataclass(frozen=True)
class Request:
    """What the caller wants: assets, which have one value a date, or any series."""

    options: Options
    wants_assets: bool
    has_many_files: bool
    compounded_assets: set[str] = field(default_factory=set)

    def check_assets(self, count: int) -> None:
        if self.wants_assets and count > MAX_ASSETS:
            raise InputError(f"{count:,} assets is past the limit of {MAX_ASSETS:,}.")


def ticker_column(columns: list[Column], dates: pa.Array) -> Column | None:
    """The column that says which asset a row is about."""
    named = [column for column in columns if key(column.name) in TICKERS]
    texts = [column for column in columns if not column.is_numeric]
    if not named and not texts:
        return None
    repeats = pc.count_distinct(dates).as_py() <= 0.75 * len(dates)
    has_price = find([column.name for column in columns], PRICES) is not None
    for column in sorted(named, key=lambda column: TICKERS.index(key(column.name))):
        if key(column.name) == "permno":
            return column
        if column.is_numeric:  # STOCK and FUND may be assets, and ID may hold tickers.
            distinct = len(column.cells.unique())
            is_ticker = (repeats and distinct <= len(dates) / 2) or (has_price and distinct == 1 < len(dates))
            is_ticker &= first_match(column.cells, r"^\d*[.,]\d*[1-9]0*$") is None
        else:
            is_ticker = first_match(column.cells, ".") is not None and (has_price or repeats or len(columns) == 2)
        if is_ticker:
            return column
    varied = [column for column in texts if repeats and len(column.cells.unique()) > 1]
    return max(varied, key=lambda each: len(pc.binary_join_element_wise(dates, each.cells, " ").unique()), default=None)


def choose(
    columns: list[Column], ticker: Column | None, mark: str, request: Request, name: str, source: Source
) -> list[Column]:
    """The columns to read, each named as its series. In a long table, that name follows the ticker."""
    numeric, is_long = [column for column in columns if column.is_numeric], ticker is not None
    wanted = _requested(columns, request)
    are_picked = len(wanted) > 1 and request.wants_assets and not request.has_many_files
    are_picked &= not any(column.ticker for column in wanted)
    if not is_long and (are_picked or not _are_fields(numeric, mark, request)):
        if len(request.options.columns) == len(wanted) == 1 and request.has_many_files:
            return [replace(wanted[0], name=name)]
        return _distinct(wanted or _wide(columns, request, source))

    fields = [column.name for column in wanted] or _default_fields(columns, ticker, request)
    fields = list(dict.fromkeys(fields))[: 1 if request.wants_assets else None]
    chosen = [column for column in columns if column.name in fields]
    if len(fields) == 1 and key(fields[0]) in ADJUSTED and not wanted:
        covered = {column.ticker for column in chosen}
        if closes := [column for column in columns if column.ticker not in covered and key(column.name) == "close"]:
            tickers = listed([column.ticker for column in closes])
            source.warnings.append(f"There is no adjusted close for {tickers}, so the close is read.")
            chosen += closes
    source.layout = "long" if is_long else "per-ticker"
    source.column = ", ".join(fields)
    prefixes = ["" if is_long else column.ticker or name for column in chosen]
    names = [each + f":{column.name}" * (len(fields) > 1) for each, column in zip(prefixes, chosen, strict=True)]
    return _distinct([replace(column, name=each) for each, column in zip(names, chosen, strict=True)], source.column)


def ask_for_column(names: list[str], why: str) -> InputError:
    return InputError(f"{why} Name the column to read with {spell('column', 'NAME')}, from {listed(names, 12)}.")


def _requested(columns: list[Column], request: Request) -> list[Column]:
    wanted = []
    for name in request.options.columns:
        found = [column for column in columns if column.name == name]
        found = found or [column for column in columns if key(column.name) == key(name)]
        if not found and not request.has_many_files:
            raise ask_for_column(list(dict.fromkeys(each.name for each in columns)), f"no column is named {name!r}.")
        wanted += found
    return wanted


def _are_fields(columns: list[Column], mark: str, request: Request) -> bool:
    """Whether the columns describe a ticker. OPEN, LOW and NAV are also tickers, so one such name is not enough."""
    keys = {key(column.name) for column in columns}
    if any(column.ticker for column in columns):
        return True
    if not request.wants_assets:
        return keys <= _VENDOR_FIELDS and bool(keys & {*PRICES})
    are_known = keys <= {*_VENDOR_FIELDS, *RETURNS} and bool(keys & {*PRICES, *RETURNS})
    are_bars = len(keys) <= MOST_FIELDS and len(keys & {*PRICES, *BARS}) > 1 and bool(keys & {"volume", "high"})
    are_bars &= not keys & {*PRICES, *BARS} <= _STYLES
    is_download = bool(keys & {"volume", *EXTRAS}) or (are_known and keys >= {*_BAR_SIGNS})
    is_certain = bool(keys & _NEVER_TICKERS) or keys >= {"prc", "ret"}
    return is_certain or ((are_known or are_bars) and (is_download or not _contradict_bar_names(columns, mark)))


def _contradict_bar_names(columns: list[Column], mark: str) -> bool:
    """Test whether a column named open, high or low is too far from the price, or on its wrong side, to be that."""
    names = [column.name for column in columns]
    indices = [at for words in (PRICES, *zip(_BAR_SIGNS)) if (at := find(names, words)) is not None]
    values = np.array([parse_numbers(columns[at].cells, mark)[0] for at in indices], ndmin=2).T
    logs = np.log(values[(values > 0).all(axis=1)])
    if min(logs.shape) < 2 or {*map(key, names)} <= {*BARS}:
        return False
    ratios, signs = logs - logs[:, :1], [_BAR_SIGNS.get(key(names[at]), 0) for at in indices]
    max_distance = 0.25 if {1, -1} <= {*signs} else 4 * abs(np.diff(logs[:, 0])).mean()
    return bool((np.mean(ratios * signs < 0, axis=0) > 0.2).any() or np.median(abs(ratios), 0).max() > max_distance)


def _default_fields(columns: list[Column], ticker: Column | None, request: Request) -> list[str]:
    every = list(dict.fromkeys(column.name for column in columns))
    names = list(dict.fromkeys(column.name for column in columns if column.is_numeric))
    if not request.wants_assets and not {*map(key, names)} <= _VENDOR_FIELDS:
        return names
    is_crsp = (ticker is not None and key(ticker.name) == "permno") or bool({*map(key, every)} & _NEVER_TICKERS)
    words = RETURNS if request.options.are_returns else PRICES + CRSP_RETURNS * is_crsp
    if (position := find(every, words)) is not None:
        return [every[position]]
    if len(names) == 1 and key(names[0]) not in BARS:
        return names
    owner, kind = "each" if ticker else "one", "returns" if request.options.are_returns else "close"
    raise ask_for_column(every, f"these are the fields of {owner} ticker, and none is named as the {kind}.")


def _wide(columns: list[Column], request: Request, source: Source) -> list[Column]:
    texts = [column.name for column in columns if not column.is_numeric and is_filled(column.cells).any()]
    empty = [each.name for each in columns if not each.is_numeric and each.name not in texts and request.wants_assets]
    for names, reason in ((texts, "they hold text"), (empty, "they are empty")):
        source.warnings += [f"Columns left out because {reason}: {listed(names)}."] if names else []
    return [column for column in columns if column.is_numeric or column.name not in texts + empty]


def _distinct(columns: list[Column], field_name: str | None = None) -> list[Column]:
    for name, count in Counter(column.name for column in columns).items():
        if count > 1:
            raise InputError(f"column {field_name or name!r} appears twice.")
    return columns
