"""Reading a portfolio's positions from a hand-written file or a broker's export."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxkelly.core.errors import InputError, within
from jaxkelly.data.read.grid import Grid
from jaxkelly.data.read.names import TICKERS, clean, find, key
from jaxkelly.data.read.numbers import decimal_mark, is_filled, parse_numbers
from jaxkelly.data.read.one_file import grids_of
from jaxkelly.data.read.options import Options
from jaxkelly.data.tables import show

# Header keys, in order of preference.
_VALUE_KEYS = ("marketvalue", "currentvalue", "positionvalue", "mktvalue", "mktval", "curval", "totalvalue", "value")
_WEIGHT_KEYS = ("weight",)
_SHARE_KEYS = ("shares", "quantity", "qty", "units")
# Exchanges use these for a number of units, and banks for money.
_AMBIGUOUS_KEYS = ("amount", "balance", "position", "holding", "holdings")
_TOTAL_KEYS = ("total", "totals", "subtotal", "grandtotal", "accounttotal", "portfoliototal")
_MAX_HEADER_ROW = 100
_MAX_CASH_LOSS = 0.01


class _Position(NamedTuple):
    """One row of a holdings file. `size` is a number of shares if `is_in_shares`, and otherwise a value or weight."""

    name: str
    size: float
    is_in_shares: bool


def read_holdings(path: Path, prices: pd.DataFrame, quoted_assets: pd.Index, decimal: str | None = None) -> pd.Series:
    """Read the value of each position on the last row of `prices`.

    Args:
        path: A table with a column of assets, and a column of values, weights or shares.
        prices: Dates x assets.
        quoted_assets: The columns of `prices` that are prices per share, rather than compounded returns or yields.
        decimal: The decimal mark, if the file's numbers leave it ambiguous.

    Returns:
        Values indexed by the column names of `prices`, plus any idle cash. Rows for one asset are summed.
    """
    assets_by_name = {str(asset).casefold(): asset for asset in prices.columns}
    values: dict[str, float] = {}
    with within(path):
        for position in _read_positions(path, {*assets_by_name, "cash"}, decimal):
            name = position.name
            asset = name if name in prices else assets_by_name.get(name.casefold(), name)
            value = position.size
            if name.casefold() == "cash" and asset in prices and _is_risky(prices[asset]) and asset != name:
                asset = name  # Idle money, beside a stock whose ticker is CASH.
            elif position.is_in_shares and asset in prices and not _is_money(name, prices[asset], quoted_assets):
                value *= _get_share_price(prices[asset], quoted_assets)
            values[asset] = values.get(asset, 0.0) + value
    return pd.Series(values, dtype=float)


def _is_risky(prices: pd.Series) -> bool:
    """Return whether the price ever falls more in one row than a cash account can."""
    return bool((prices.dropna().pct_change() < -_MAX_CASH_LOSS).any())


def _is_money(name: str, prices: pd.Series, quoted_assets: pd.Index) -> bool:
    """Return whether the number in a shares column is money, for the row `name` that matches `prices`."""
    if name.casefold() != "cash" or _is_risky(prices):
        return False
    is_index = prices.name not in quoted_assets or (prices.dropna().iloc[:1] == 1).all()
    if not is_index and name == prices.name:
        raise InputError(
            f"the number of shares of {name!r} may be money, or units of the asset {name!r} in the prices. "
            "Give a column named value instead."
        )
    return True


def _get_share_price(prices: pd.Series, quoted_assets: pd.Index) -> float:
    """Return an asset's last price per share."""
    quotes = prices.dropna()
    if prices.name in quoted_assets and len(quotes):
        return float(quotes.iloc[-1])
    reason = f" by {show(prices.index[-1])}" if prices.name in quoted_assets else ", because its file holds returns"
    raise InputError(
        f"there is no price at which to value the shares of {prices.name!r}{reason}. "
        "Give a column named value or weight instead."
    )


def _read_positions(path: Path, known_names: set[str], decimal: str | None) -> list[_Position]:
    """Read the rows of positions, without totals or a footer. `known_names` holds the casefolded asset names."""
    grid = next(iter(grids_of(path).values()))
    header_row, name_column, size_columns = _find_header(grid)
    body = grid.take(np.arange(header_row + 1, len(grid.lines)))
    has_size = np.array([is_filled(body.columns[column]) for column in size_columns])
    last_position_row = max(np.flatnonzero(has_size.any(axis=0)), default=-1)
    mark = decimal_mark(
        [body.columns[column] for column in size_columns], Options(decimal=decimal).decimal, body.separator
    )
    sizes = [parse_numbers(body.columns[column], mark)[0] for column in size_columns]

    positions = []
    for row, line in enumerate(body.lines):
        cells = body.row(row)
        name = clean(cells[name_column])
        is_total = key(name or next(filter(None, cells), "")) in _TOTAL_KEYS
        if name.casefold() not in known_names and (is_total or row > last_position_row or not any(cells)):
            continue
        index = int(has_size[:, row].argmax())
        column, is_in_shares = list(size_columns.items())[index]
        if np.isnan(sizes[index][row]):
            raise InputError(f"line {line} has {cells[column]!r} where a number belongs.")
        if not name:
            raise InputError(f"line {line} has the number {cells[column]!r} and no asset.")
        positions.append(_Position(name, float(sizes[index][row]), is_in_shares))
    return positions


def _find_header(grid: Grid) -> tuple[int, int, dict[int, bool]]:
    """Find the header's row, the column of asset names, and the columns of sizes.

    The columns of sizes are in order of preference, and each maps to whether it counts shares.
    """
    for row in range(min(len(grid.lines), _MAX_HEADER_ROW)):
        header = grid.row(row)
        name_column = find(header, TICKERS)
        if name_column is None:
            continue
        value_column, weight_column, share_column, ambiguous_column = (
            find(header, keys) for keys in (_VALUE_KEYS, _WEIGHT_KEYS, _SHARE_KEYS, _AMBIGUOUS_KEYS)
        )
        if value_column is None and weight_column is not None:
            return row, name_column, {weight_column: False}
        candidates = ((value_column, False), (share_column, True))
        if size_columns := {column: is_in_shares for column, is_in_shares in candidates if column is not None}:
            return row, name_column, size_columns
        if ambiguous_column is not None:
            raise InputError(
                f"the column {header[ambiguous_column]!r} may hold units or money. "
                "Rename it to shares if it holds units, or to value if it holds money."
            )
    raise InputError("expected the header asset,value or asset,weight or asset,shares, and a row per asset.")
