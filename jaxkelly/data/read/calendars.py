"""Assets that are priced on different calendars, put on the one that they share.

On all their dates, a stock beside a coin is halted every weekend, and a monthly fund is delisted every month.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool

from jaxkelly.data.periods import MIN_PRICE_COUNT, PERIODS, infer_period, sample_periods
from jaxkelly.data.tables import listed
from jaxkelly.data.universe import carry


class Change(NamedTuple):
    """Why the calendars differ, and what the shared one keeps. `is_resampled` if its rows are weeks or longer."""

    why: str
    kept: str
    prices: pd.DataFrame
    is_resampled: bool


def shared_calendar(prices: pd.DataFrame) -> Change | None:
    """The prices on the calendar of the least frequent asset; None if they are on it already, or have no days."""
    index, has_price = prices.index, prices.notna().to_numpy()
    if has_price.all() or not isinstance(index, pd.DatetimeIndex) or not index.is_normalized:
        return None
    is_judged, dates = has_price.sum(axis=0) >= MIN_PRICE_COUNT, index.to_numpy("M8[D]")
    periods = np.array([infer_period(dates[rows], MIN_PRICE_COUNT) for rows in has_price.T])
    period = next((period for period in PERIODS if period in periods), None)
    if period is None:
        return _by_weekday(prices, is_judged)
    is_priced_in_period = prices.notna().groupby(index.to_period(PERIODS[period].code)).transform("any")
    if (is_priced_in_period == has_price).all(axis=None):
        return None
    slow_assets = listed(list(prices.columns[periods == period]), 4)
    why = f"Priced once a {period}, while the table has more dates: {slow_assets}."
    sampled = sample_periods(prices, periods, period)
    return Change(why, f"those assets' dates, one in each {period}", sampled, True)


def _by_weekday(prices: pd.DataFrame, is_judged: Bool[np.ndarray, " assets"]) -> Change | None:
    has_price, is_weekend = prices.notna().to_numpy(), prices.index.day_of_week >= 5
    rests = is_judged & (has_price[is_weekend].sum(axis=0) < 0.05 * has_price.sum(axis=0))
    works = is_judged & ~rests
    if not (rests.any() and works.any()):
        return None
    resting = prices.to_numpy()[:, rests]
    is_holiday = np.isnan(resting).all(axis=1) & (carry(resting) > 0).any(axis=1)
    why = f"Priced on weekends, unlike the other assets: {listed(list(prices.columns[works]), 4)}."
    is_open = ~(is_weekend | is_holiday)
    # A last price on a closed day, which may be zero, belongs to the next open one.
    shared = prices.groupby(np.cumsum(is_open) - is_open).last()[: is_open.sum()]
    return Change(why, "the others' trading days", shared.set_axis(prices.index[is_open]), False)
