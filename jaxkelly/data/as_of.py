"""The as-of rule: the time at which each value became known, and the latest known value on each row of prices.

A value's known time depends on its own timestamp, on earlier ones, and on the first five of its series.
Appending rows therefore changes no earlier result.
"""

import numpy as np
import pandas as pd
from jaxtyping import Shaped

from jaxkelly.core.errors import InputError
from jaxkelly.data.calendar import as_dates, rows_as_of
from jaxkelly.data.tables import show

type Times = Shaped[np.ndarray, " rows"]
"""An array of `datetime64` or `timedelta64`."""

DAY = np.timedelta64(1, "D")
MIN_DAILY_GAP = np.timedelta64(20, "h")
"""Timestamps closer than this are intraday. It is below 24 hours to allow for daylight saving time and early closes."""

# Rows: the minimum days between two values, the months in their period, and the months of publication lag.
_RELEASE_SCHEDULES = np.array([(25, 1, 1), (85, 3, 2), (175, 6, 3), (355, 12, 6)])
_MONTH = 31 * DAY
_MIN_WEEKLY_GAP = np.timedelta64(108, "h")


def align_as_of(table: pd.DataFrame, index: pd.Index, argument_name: str) -> pd.DataFrame:
    """Select each column's latest known value for each row of prices.

    Args:
        table: Series in date order, NaN where a series has no observation. Each column has its own frequency.
        index: The dates of the prices.
        argument_name: The name of `table` in error messages.

    Returns:
        The columns of `table` on `index`. A cell is NaN before the first known time, and when the latest known
        value has expired.
    """
    return _align(table, index, argument_name, mask_expired=True)


def forward_fill_as_of(table: pd.DataFrame, index: pd.Index, argument_name: str) -> pd.DataFrame:
    """Align `table` as `align_as_of` does, except that values do not expire."""
    return _align(table, index, argument_name, mask_expired=False)


def find_expired_series(table: pd.DataFrame, index: pd.Index, argument_name: str) -> dict[str, str]:
    """Map each column whose latest known value has expired by the last row of `index` to that value's date."""
    row_numbers = table.notna().mul(np.arange(len(table)), axis=0).where(table.notna())
    latest_rows, current_rows = (
        _align(row_numbers, index[-3:], argument_name, mask_expired).iloc[-1] for mask_expired in (False, True)
    )
    return {name: show(table.index[int(row)]) for name, row in latest_rows[current_rows.isna()].dropna().items()}


def check_not_expired(table: pd.DataFrame, index: pd.Index, argument_name: str) -> None:
    """Raise an `InputError` if a column's latest known value has expired by the last row of `index`."""
    for name, date in find_expired_series(table, index, argument_name).items():
        raise InputError(
            f"{argument_name}: column {name!r} is stale. Its latest value is dated {date}, but the prices end at "
            f"{show(index[-1])}. Update it, or end the prices earlier."
        )


def compute_known_times(timestamps: pd.DatetimeIndex, price_times: pd.DatetimeIndex) -> Times:
    """Compute the earliest price timestamp that may see each value of one series, in UTC if there is a time zone."""
    local_times, instants = _get_local_times(timestamps), timestamps.to_numpy("M8[us]")
    dates, spacings = local_times.astype("M8[D]"), _compute_spacings(instants)
    is_intraday = spacings < MIN_DAILY_GAP
    known_dates = _compute_known_dates(dates, _compute_gaps(instants), spacings)
    known_times = _localize(local_times + (known_dates - dates), timestamps)

    # A dated value is known at the end of its day. A row of prices on that day sees it only if the row is dated
    # too, or if both are daily closes whose times can be compared.
    price_instants = price_times.to_numpy("M8[us]")
    rows = np.searchsorted(price_instants, np.where(is_intraday, instants, known_times)).clip(max=len(price_times) - 1)
    row_spacings, row_times = _compute_spacings(price_instants)[rows], _get_local_times(price_times)[rows]
    is_intraday_row = row_spacings < MIN_DAILY_GAP
    is_timed_row = row_times != row_times.astype("M8[D]")
    needs_day_end = is_intraday_row | (is_timed_row & (local_times == dates))
    # Daily closes with times on Sundays may be the next day's midnight in a time zone further east.
    is_sunday = _compute_weekdays(dates) == 6
    is_next_day = (local_times != dates) & (np.logical_or.accumulate(is_sunday) | is_sunday[:5].any())
    known_times = np.where(needs_day_end, _localize(known_dates + (1 + is_next_day) * DAY, timestamps), known_times)

    # An intraday bar may carry its opening time. It is complete with a price bar that is at least as long.
    bar_ends = np.where(is_intraday_row & (spacings <= row_spacings), instants, instants + spacings)
    return _delay_past_weekend_rows(np.where(is_intraday, bar_ends, known_times), spacings, price_times)


def compute_month_ends(dates: Times, month_count: int | np.ndarray) -> Times:
    """Compute the last day of the `month_count` months that start with each date's month."""
    return (dates.astype("M8[M]") + np.asarray(month_count).astype("m8[M]")).astype("M8[D]") - DAY


def _align(table: pd.DataFrame, index: pd.Index, argument_name: str, mask_expired: bool) -> pd.DataFrame:
    latest_rows = rows_as_of(table.index, index, argument_name)  # This also refuses incompatible indexes.
    timestamps, price_times = as_dates(table.index, argument_name), as_dates(index, "prices")
    if not isinstance(timestamps, pd.DatetimeIndex):
        return table.ffill().reset_index(drop=True).reindex(latest_rows).set_axis(index)
    if isinstance(table.index, pd.PeriodIndex) and table.index.freqstr[0] in "MQY":
        timestamps = table.index.to_timestamp(how="start")
    price_instants = price_times.to_numpy("M8[us]")
    aligned = np.full((len(index), table.shape[1]), np.nan)
    for column, values in enumerate(table.to_numpy().T):
        has_value = ~np.isnan(values)
        if not has_value.any():
            continue
        known_times = compute_known_times(timestamps[has_value], price_times)
        # A later value that is known first supersedes an earlier one, and the suffix minimum sorts the times.
        rows = np.searchsorted(np.minimum.accumulate(known_times[::-1])[::-1], price_instants, side="right") - 1
        is_valid = rows >= 0
        if mask_expired:
            expiry_times = known_times + 2 * _compute_gaps(timestamps[has_value].to_numpy("M8[us]")) + _MONTH
            is_valid &= price_instants <= expiry_times[rows]
        aligned[is_valid, column] = values[has_value][rows[is_valid]]
    return pd.DataFrame(aligned, index, table.columns, copy=False)


def _compute_known_dates(dates: Times, gaps: Times, spacings: Times) -> Times:
    """Compute the last day of each value's period plus its publication lag, if its date is a period's start."""
    schedule_rows = np.searchsorted(_RELEASE_SCHEDULES[:, 0], gaps / DAY, side="right") - 1
    # The first trading day of a month can follow one holiday.
    is_month_start = (schedule_rows >= 0) & (np.busday_count(dates.astype("M8[M]").astype("M8[D]"), dates) <= 1)
    release_dates = compute_month_ends(dates, _RELEASE_SCHEDULES[schedule_rows, 1:].sum(axis=1))

    weekdays = _compute_weekdays(dates)
    week_counts = np.round(spacings / (7 * DAY)).astype(int)
    follows_holiday = (weekdays == 1) & (np.round(gaps / DAY) == 8)
    is_week_start = (spacings > _MIN_WEEKLY_GAP) & (week_counts <= 2)
    is_week_start &= np.isin(weekdays, (5, 6, 0)) | follows_holiday
    week_ends = dates + (7 * week_counts - 1 - follows_holiday) * DAY
    return np.select([is_month_start, is_week_start], [release_dates, week_ends], dates)


def _delay_past_weekend_rows(known_times: Times, spacings: Times, price_times: pd.DatetimeIndex) -> Times:
    """Treat a weekly or slower row that is dated on a weekend as Friday's, since its prices may be Friday's closes.

    A weekly or slower value that is known on the row's own date belongs to the same period, and stays visible.
    """
    price_instants = price_times.to_numpy("M8[us]")
    rows = np.searchsorted(price_instants, known_times).clip(max=len(price_times) - 1)
    row_times, days_after_friday = price_instants[rows], price_times.day_of_week.to_numpy()[rows] - 4
    is_weekend_row = (days_after_friday > 0) & (_compute_spacings(price_instants)[rows] > _MIN_WEEKLY_GAP)
    is_late = known_times > row_times - days_after_friday * DAY
    is_same_period = (known_times == row_times) & (spacings > _MIN_WEEKLY_GAP)
    next_instants = np.maximum(known_times, row_times + np.timedelta64(1, "us"))
    return np.where(is_weekend_row & is_late & ~is_same_period, next_instants, known_times)


def _compute_gaps(instants: Times) -> Times:
    """Compute the time since the previous timestamp. The first takes the next gap, and a single one takes a month."""
    gaps = np.diff(instants) if len(instants) > 1 else np.array([_MONTH], "m8[us]")
    return np.concatenate([gaps[:1], gaps])[: len(instants)]


def _compute_spacings(instants: Times) -> Times:
    """Compute the smaller of the last two gaps, which ignores a single night, weekend or closure."""
    gaps = _compute_gaps(instants)
    spacings = np.minimum(gaps, np.concatenate([gaps[:1], gaps[:-1]]))
    spacings[:2] = gaps[:3].min()
    return spacings


def _compute_weekdays(dates: Times) -> np.ndarray:
    """Compute the day of the week, from 0 for Monday."""
    return (dates.astype(int) + 3) % 7


def _get_local_times(timestamps: pd.DatetimeIndex) -> Times:
    return timestamps.tz_localize(None).to_numpy("M8[us]")


def _localize(local_times: Times, timestamps: pd.DatetimeIndex) -> Times:
    """Convert `local_times` from the time zone of `timestamps` to UTC."""
    index = pd.DatetimeIndex(local_times.astype("M8[us]"))
    return index.tz_localize(timestamps.tz, ambiguous=False, nonexistent="shift_forward").to_numpy("M8[us]")
