"""Weekly and slower prices: their period, the date on which a bar closes, and sampling other assets on their dates."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxkelly.core.errors import InputError
from jaxkelly.data.as_of import DAY, Times, compute_month_ends
from jaxkelly.data.tables import listed

MIN_PRICE_COUNT = 10
"""The fewest prices from which an asset's calendar is inferred."""

_SAMPLE_SIZE = 64
_MAX_CLOSURE = 4 * DAY


class Period(NamedTuple):
    """A pandas period code, the range of days between two prices, and the length in months (0 for a week)."""

    code: str
    min_days: int
    max_days: int
    month_count: int

    def compute_ends(self, dates: Times) -> Times:
        """Compute the last day of the period that starts on each date."""
        return compute_month_ends(dates, self.month_count) if self.month_count else dates + 6 * DAY


PERIODS = {
    "year": Period("Y", 355, 375, 12),
    "quarter": Period("Q", 85, 97, 3),
    "month": Period("M", 25, 36, 1),
    "week": Period("W", 5, 9, 0),
}
"""By name, the longest first."""


def infer_period(dates: Times, min_count: int) -> str:
    """Infer the key in `PERIODS` from the first 64 `dates`. It is "" for other dates, or fewer than `min_count`."""
    gap_days = np.diff(dates[:_SAMPLE_SIZE]) / DAY
    for name, period in PERIODS.items() if len(dates) >= min_count else ():
        if np.mean((period.min_days <= gap_days) & (gap_days <= period.max_days)) >= 0.8:
            return name
    return ""


def move_bars_to_period_ends(table: pd.DataFrame, bar_columns: list[str], is_context: bool) -> pd.DataFrame:
    """Date the closes of weekly and slower bars by their period's last day, if they carry its first.

    Args:
        table: Dates x series.
        bar_columns: The columns that come from files of open, high, low and close.
        is_context: Whether the as-of rule will align the result. It delays weeks that start on Saturday, Sunday or
            Monday itself, so they keep their dates.
    """
    if not isinstance(table.index, pd.DatetimeIndex):
        return table
    index_dates, new_dates = table.index.to_numpy("M8[D]"), {}
    for name in bar_columns:
        dates = index_dates[table[name].notna().to_numpy()]
        period = infer_period(dates, min_count=3)
        sample = pd.DatetimeIndex(dates[:_SAMPLE_SIZE])
        if period == "week":
            start_weekday = int(np.bincount(sample.day_of_week).argmax())
            if start_weekday != 4 and not (is_context and start_weekday in (5, 6, 0)):
                days_since_start = (pd.DatetimeIndex(dates).day_of_week.to_numpy() - start_weekday) % 7
                new_dates[name] = PERIODS[period].compute_ends(dates - days_since_start * DAY)
        elif period and np.median(sample.day) < 24:
            new_dates[name] = PERIODS[period].compute_ends(dates)
    return replace_dates(table, new_dates)


def sample_periods(prices: pd.DataFrame, periods: np.ndarray, period: str) -> pd.DataFrame:
    """Keep one row per `period`, on the slowest assets' date, with the prices that are current on that date."""
    prices, trading_dates = _resolve_period_labels(prices, periods)
    dates, has_price = prices.index.to_numpy("M8[D]"), prices.notna().to_numpy()
    is_slow = periods == period
    row_periods, is_slow_row = prices.index.to_period(PERIODS[period].code), has_price[:, is_slow].any(axis=1)
    is_candidate = is_slow_row | ~row_periods.isin(row_periods[is_slow_row])
    rows = np.flatnonzero(is_candidate)[~row_periods[is_candidate].duplicated(keep="last")]
    # The last period is unfinished if the slow assets have not reached it, or if only they have reached its end.
    fast_dates = dates[has_price[:, ~is_slow].any(axis=1)]
    is_ahead = fast_dates.size and dates[rows[-2]] < fast_dates[-1] < dates[rows[-1]] - _MAX_CLOSURE
    if is_ahead or (is_slow_row[rows[-2]] and not is_slow_row[rows[-1]]):
        rows = rows[:-1]

    latest_rows = np.maximum.accumulate(np.where(has_price, np.arange(len(dates))[:, None], -1), axis=0)
    price_rows = latest_rows[rows]
    is_new = price_rows > np.concatenate([[-1], rows[:-1]])[:, None]
    trading_day_counts = np.searchsorted(trading_dates, dates, side="right")
    is_current = trading_day_counts[price_rows] == trading_day_counts[rows, None]
    is_current &= dates[rows, None] - dates[price_rows] <= _MAX_CLOSURE
    # An asset's final price settles it, so it is kept although it is not current. No return follows it.
    is_stale = is_new & ~is_current & (price_rows < latest_rows[-1])
    is_incompatible = is_stale.sum(axis=0) > np.maximum(2, is_new.sum(axis=0) / 2)
    if is_incompatible.any():
        raise InputError(
            f"{listed(list(prices.columns[is_incompatible]), 4)}: in most {period}s there is no price on the date on "
            f"which {listed(list(prices.columns[is_slow & ~is_incompatible]), 4)} is priced, so a trade would use a "
            "price older than the decision. Use prices of the same dates, and date a bar by its period's last day."
        )
    values = np.take_along_axis(prices.to_numpy(), price_rows, axis=0)
    return pd.DataFrame(np.where(is_new & ~is_stale, values, np.nan), prices.index[rows], prices.columns)


def _resolve_period_labels(prices: pd.DataFrame, periods: np.ndarray) -> tuple[pd.DataFrame, Times]:
    """Move closes that are labeled by their period's first day to its last, and list the weekdays with a trade.

    Dates that are always Mondays, or always a month's first day, are labels unless the daily assets show that they
    avoid weekends and holidays. Dates that are always a month's last day are labels too.
    """
    is_daily_row = prices.loc[:, periods == ""].notna().any(axis=1).to_numpy()
    daily_dates, is_trading_row, new_dates = prices.index[is_daily_row], is_daily_row.copy(), {}
    has_weekend_prices = (daily_dates.day_of_week >= 5).any()
    for name, period in zip(prices.columns[periods != ""], periods[periods != ""], strict=True):
        has_price = prices[name].notna().to_numpy()
        dates = prices.index[has_price]
        sample = dates[:_SAMPLE_SIZE]
        overlap = dates[(daily_dates.min() <= dates) & (dates <= daily_dates.max())][:_SAMPLE_SIZE]
        are_trading_days = len(overlap) > 0 and overlap.isin(daily_dates).all() and not has_weekend_prices
        if (sample.day_of_week == 0 if period == "week" else sample.day == 1).all() and not are_trading_days:
            ends = PERIODS[period].compute_ends(dates.to_numpy("M8[D]"))
            new_dates[name] = ends - 2 * DAY if period == "week" and not has_weekend_prices else ends
        elif not sample.is_month_end.all():
            is_trading_row |= has_price
    trading_dates = prices.index[is_trading_row & (prices.index.day_of_week < 5)].to_numpy("M8[D]")
    return replace_dates(prices, new_dates), trading_dates


def replace_dates(table: pd.DataFrame, new_dates: dict[str, Times]) -> pd.DataFrame:
    """Move the non-missing values of some columns to `new_dates`. Of two values on one date, the later is kept."""
    if not new_dates:
        return table
    parts = [table.drop(columns=list(new_dates)).dropna(how="all")]
    for name, dates in new_dates.items():
        values = table[name].dropna().set_axis(pd.DatetimeIndex(dates.astype("M8[us]"), name=table.index.name))
        parts.append(values[~values.index.duplicated(keep="last")])
    return pd.concat(parts, axis=1, sort=True)[table.columns]
