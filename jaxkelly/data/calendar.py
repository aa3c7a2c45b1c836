"""Dates: finding rows by them, and how many rows make a month or a year."""

import numbers
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from jaxkelly.core.errors import InputError

TRADING_DAYS = 252
_SAMPLE = 64
_MAX_HOLIDAY_DAYS = 10


def as_dates(index: pd.Index, what: str) -> pd.Index:
    """A DatetimeIndex for any spelling of dates. Row numbers stay as they are."""
    if isinstance(index, pd.DatetimeIndex) or index.dtype.kind in "fiu":
        return index
    if isinstance(index, pd.PeriodIndex):
        return index.to_timestamp(how="end").normalize()
    try:
        dates = pd.to_datetime(index, format="ISO8601", errors="coerce")
    except ValueError:
        raise InputError(f"{what}: the dates have mixed time zones. Write them as YYYY-MM-DD.") from None
    is_unread = dates.isna() & ~index.isna()
    if is_unread.any():
        raise InputError(f"{what}: {index[is_unread][0]!r} is not a date of the form YYYY-MM-DD.")
    return dates


def first_row_from(index: pd.Index, start: Any) -> int:
    """The first row on or after a date. A whole number is a row's position."""
    dates = as_dates(index, "prices")
    if isinstance(start, numbers.Integral) and not isinstance(start, bool) and int(start) >= 0:
        if isinstance(dates, pd.DatetimeIndex) and start in dates.year:
            raise InputError(f"start={start} could be a year or a row. Write '{start}-01-01', or that row's date.")
        return int(start)
    if not isinstance(dates, pd.DatetimeIndex):
        raise InputError(f"The prices have no dates, so start must be a row number from 0, not {start!r}.")
    date = as_dates(pd.Index([str(start)]), "start")[0]
    if pd.isna(date):
        raise InputError(f"start must be a date of the form YYYY-MM-DD, not {start!r}.")
    return int(dates.searchsorted(date.tz_convert(dates.tz) if date.tz else date.tz_localize(dates.tz)))


def rows_as_of(source: pd.Index, wanted: pd.Index, what: str) -> np.ndarray:
    """For each wanted date, the position of the last source row on or before it, or -1."""
    source, wanted = as_dates(source, what), as_dates(wanted, "prices")
    if (
        len({(isinstance(dates, pd.DatetimeIndex), getattr(dates, "tz", None) is None) for dates in (source, wanted)})
        > 1
    ):
        raise InputError(
            f"{what} and the prices must be indexed alike (both by date, both with or without a time zone), "
            f"but one is {source.dtype} and the other {wanted.dtype}."
        )
    if isinstance(source, pd.DatetimeIndex):
        source, wanted = source.as_unit("us"), wanted.as_unit("us")
    return source.searchsorted(wanted, side="right") - 1


class Frequency(NamedTuple):
    """Turns spans of trading days into rows."""

    per_year: float

    @classmethod
    def of(cls, index: pd.Index) -> Self:
        """Read from the first rows alone, so that later data changes no window. Intraday rows count as days."""
        dates = as_dates(index[:_SAMPLE], "prices")
        if not isinstance(dates, pd.DatetimeIndex) or len(dates) < 2:
            return cls(TRADING_DAYS)
        days = _usual_days_between(dates)
        if days < 5:
            return cls(365 if days == 1 and dates.day_of_week.nunique() == 7 else TRADING_DAYS)
        return cls(_nearest_calendar(365.25 / days, tolerance=0.1))

    def rows(self, trading_days: int, at_least: int = 1) -> int:
        """The rows that span about as long."""
        return max(at_least, round(trading_days * self.per_year / TRADING_DAYS))


def rows_per_year(index: pd.Index, first: int = 0) -> float:
    """Compute the rows per year from row `first` on, with some earlier rows if those are few.

    The result is the observed rate. Without missing periods, a rate within 5% of a usual calendar is rounded to it:
    252 for trading days, or 365, 52, 26, 12, 4 or 1. Undated rows give 252.
    """
    dates = as_dates(index[max(0, min(first, len(index) - _SAMPLE)) :], "prices")
    if not isinstance(dates, pd.DatetimeIndex):
        return TRADING_DAYS
    gap_days = np.asarray((dates[1:] - dates[:-1]) / pd.Timedelta(days=1))
    observed, median_gap = float(365.25 / gap_days.mean()), np.median(gap_days)
    missing_days = gap_days[gap_days > 1.5 * median_gap + _MAX_HOLIDAY_DAYS] - median_gap
    if missing_days.sum() > 0.005 * gap_days.sum():
        return observed
    # In a short sample, the position of the weekends dominates the observed rate.
    is_five_day_week = median_gap == 1 and dates.day_of_week.nunique() <= 5
    if is_five_day_week and (observed > TRADING_DAYS or len(dates) < _SAMPLE // 2):
        return TRADING_DAYS
    return _nearest_calendar(observed, tolerance=0.05)


def _usual_days_between(dates: pd.DatetimeIndex) -> float:
    return (dates[1:] - dates[:-1]).median() / pd.Timedelta(days=1)


def _nearest_calendar(per_year: float, tolerance: float) -> float:
    usual = (365, TRADING_DAYS, 52, 26, 12, 4, 1)
    return next((rows for rows in usual if abs(per_year / rows - 1) < tolerance), per_year)
