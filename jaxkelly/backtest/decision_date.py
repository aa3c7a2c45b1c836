"""The default date of a decision, when the assets' prices end on different dates."""

import numpy as np
import pandas as pd

from jaxkelly.core.errors import InputError
from jaxkelly.data.calendar import TRADING_DAYS
from jaxkelly.data.tables import listed, show
from jaxkelly.data.universe import SETTLE_AFTER, Universe

_QUARTER_YEARS = 0.25
_MIN_COVERAGE = 0.9


def find_decision_row(prices: pd.DataFrame, settle_after: int = SETTLE_AFTER, has_separate_files: bool = False) -> int:
    """Find the last row on which the prices are current. Later rows are holidays, or come from newer downloads.

    Args:
        prices: Dates x assets, with NaN where there is no price.
        settle_after: Rows without a price after which an asset counts as delisted.
        has_separate_files: Whether the prices were joined from several files. A series that ends slightly early is
            then an older download rather than a halted asset.

    Raises:
        InputError: Separate files end over a year apart, and a delisting is as plausible as a stale download.
    """
    years = _compute_elapsed_years(prices.index)
    last_row = _find_common_end(prices, years, has_separate_files)
    values = prices.to_numpy()[: last_row + 1]
    universe = Universe.of_prices(values, settle_after)
    row = int(np.flatnonzero(universe.tradable.sum(axis=1) > universe.halted.sum(axis=1))[-1])
    if not has_separate_files:
        return row
    # Among the assets priced in the last quarter, a few delistings must not move the date back.
    first_row = int(np.searchsorted(years, years[row] - _QUARTER_YEARS))
    has_price = ~np.isnan(values[first_row : row + 1])
    is_active = has_price.any(axis=0) & ~(values == 0).any(axis=0)
    has_started = ~np.isnan(values[: row + 1, is_active])
    started_count = np.logical_or.accumulate(has_started, axis=0)[first_row:].sum(axis=1)
    covered_rows = np.flatnonzero(has_price[:, is_active].sum(axis=1) > _MIN_COVERAGE * started_count)
    return first_row + int(covered_rows[-1]) if covered_rows.size else row


def _find_common_end(prices: pd.DataFrame, years: np.ndarray, has_separate_files: bool) -> int:
    """Find the first row such that the series ending in the quarter up to it outnumber those that continue."""
    values = prices.to_numpy()
    is_solvent = (values > 0).any(axis=0) & ~(values == 0).any(axis=0)
    end_rows = (len(values) - 1 - (values[::-1] > 0).argmax(axis=0))[is_solvent]
    for row in np.unique(end_rows)[:-1]:
        is_ending = (end_rows <= row) & (years[end_rows] >= years[row] - _QUARTER_YEARS)
        ending_count, continuing_count = is_ending.sum(), (end_rows > row).sum()
        is_tie = ending_count == continuing_count
        if ending_count > continuing_count or (is_tie and years[-1] - years[row] <= 1):
            return int(row)
        if is_tie and has_separate_files:
            common_date, last_date = show(prices.index[row]), show(prices.index[-1])
            raise InputError(
                f"The prices of {listed(list(prices.columns[is_solvent][is_ending]))} end by {common_date}, and "
                f"others run to {last_date}. If those files are stale, update them. If the assets were delisted, "
                f"give --date {last_date}."
            )
    return len(values) - 1


def _compute_elapsed_years(index: pd.Index) -> np.ndarray:
    if isinstance(index, pd.DatetimeIndex):
        return np.asarray((index - index[0]) / pd.Timedelta(days=365.25))
    return np.arange(len(index)) / TRADING_DAYS
