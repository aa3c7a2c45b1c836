"""The pool of backward-looking transforms that a search chooses from."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxkelly.core.errors import InputError
from jaxkelly.data.calendar import Frequency
from jaxkelly.data.context import align_context
from jaxkelly.data.market import as_prices
from jaxkelly.data.tables import MAX_COLUMNS, Table, listed
from jaxkelly.data.universe import carry
from jaxkelly.features.windows import SHORTEST, Column, Window, statistics

MONTHS = (1, 3, 6, 12, 24)
MAX_CELLS = 10**9
MAX_WINDOW_CELLS = 10**11


class _Recipe(NamedTuple):
    series: int
    rows: int
    statistic: Callable[[Window], Column]


def candidates(prices: Table, context: Table | None = None, *, columns: Sequence[str] | None = None) -> pd.DataFrame:
    """42 statistics of every series over 1, 3, 6, 12 and 24 months, named like `AAPL:drift_q90_3m`.

    A value is NaN unless its window is full. Through a halt, it sees the last price. Windows of under four
    rows, as in monthly data, are left out.

    Args:
        prices: Dates x assets. They are compared by ratio.
        context: Series that are not traded, as for `standard`. They are compared by difference.
        columns: Compute only these, in this order. Each is identical to its column in the whole pool.
    """
    frame = as_prices(prices)
    series = pd.DataFrame(carry(frame.to_numpy()), frame.index, frame.columns)
    if context is not None:
        series = pd.concat([series, align_context(context, prices, frame.index)], axis=1)
    n_assets = frame.shape[1]
    recipes = _recipes(series, n_assets)
    names = list(recipes) if columns is None else _known(columns, recipes)
    _check_size([recipes[name] for name in names], len(series))

    @lru_cache(maxsize=1)
    def window(position: int, rows: int) -> Window:
        return Window(np.ascontiguousarray(series.iloc[:, position]), rows, is_price=position < n_assets)

    values = np.empty((len(names), len(series)))
    with np.errstate(all="ignore"):
        for name, row in sorted(zip(names, values, strict=True), key=lambda pair: recipes[pair[0]][:2]):
            position, rows, statistic = recipes[name]
            row[:] = statistic(window(position, rows))
            row[np.isinf(row)] = np.nan
    return pd.DataFrame(values.T, frame.index, names, copy=False)


def _recipes(series: pd.DataFrame, n_assets: int) -> dict[str, _Recipe]:
    frequency = Frequency.of(series.index)
    spans = {months: rows for months in MONTHS if (rows := frequency.rows(21 * months)) >= SHORTEST}
    if not spans:
        raise InputError(f"The candidates need at least {SHORTEST} rows in {MONTHS[-1]} months.")
    recipes: dict[str, _Recipe] = {}
    for position, name in enumerate(series.columns):
        of_series = {
            f"{name}:{label}_{months}m": _Recipe(position, rows, statistic)
            for label, statistic in statistics(is_price=position < n_assets).items()
            for months, rows in spans.items()
        }
        if not recipes.keys().isdisjoint(of_series.keys()):
            raise InputError(f"Two series among the prices and context are named {name!r}. Rename or drop one.")
        recipes.update(of_series)
    return recipes


def _known(columns: Sequence[str], recipes: dict[str, _Recipe]) -> list[str]:
    names = [columns] if isinstance(columns, str) else list(dict.fromkeys(columns))
    unknown = [name for name in names if name not in recipes]
    if unknown:
        raise InputError(
            f"There is no feature {listed(unknown)}. Candidates are named like {next(iter(recipes))!r}, after a "
            "series of the prices or the context."
        )
    return names


def _check_size(recipes: list[_Recipe], n_rows: int) -> None:
    windows = {recipe[:2] for recipe in recipes}
    work = sum(rows * max(0, n_rows - rows) for _, rows in windows)
    if len(recipes) > MAX_COLUMNS or len(recipes) * n_rows > MAX_CELLS or work > MAX_WINDOW_CELLS:
        raise InputError(
            f"{len(recipes):,} candidates on {n_rows:,} rows is past the limit of {MAX_COLUMNS:,} columns, "
            f"{MAX_CELLS:.0e} values and {MAX_WINDOW_CELLS:.0e} values in all windows. Use fewer series or rows."
        )
