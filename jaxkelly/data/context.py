"""Context series on the rows of the prices."""

import numpy as np
import pandas as pd

from jaxkelly.core.errors import InputError
from jaxkelly.data.as_of import DAY, align_as_of, compute_month_ends, find_expired_series
from jaxkelly.data.calendar import as_dates, rows_as_of
from jaxkelly.data.market import as_context, as_prices
from jaxkelly.data.periods import PERIODS, infer_period, replace_dates
from jaxkelly.data.tables import Table, is_labelled, show

PERIOD_COLUMNS = "period_columns"
"""A key of `DataFrame.attrs`: the columns whose file names periods, such as 2020-04, and not days."""

CLOSING_HOURS = "closing_hours"
"""A key of `DataFrame.attrs`: each column's closing time in hours after 00:00 UTC, where its file has a time zone."""


def align_context(context: Table, prices: Table, index: pd.Index) -> pd.DataFrame:
    """Align `context` with `index`, the rows of `prices`: by the as-of rule if both have labels, else by position."""
    series = as_context(apply_file_timing(context, prices), index, is_labelled(prices))
    if not (is_labelled(prices) and is_labelled(context)):
        return series.ffill()
    if rows_as_of(series.index, index[-1:], "context")[0] < 0:
        raise InputError("context: it has no row on or before the last price.")
    return align_as_of(series, index, "context")


def apply_file_timing(context: Table, prices: Table) -> Table:
    """Move the timing that the readers record in `attrs` into the index of `context`, where the as-of rule reads it.

    A named period gets its first day, which marks a statistical release. A series that closes over an hour after the
    earliest asset gets a time of day, which hides it from the row of its own date.
    """
    period_columns, closing_hours = (
        getattr(context, "attrs", {}).get(key, {}) for key in (PERIOD_COLUMNS, CLOSING_HOURS)
    )
    if not (period_columns or closing_hours):
        return context
    table, new_dates = pd.DataFrame(context), {}
    if not isinstance(table.index, pd.DatetimeIndex) or table.index.tz:
        return context
    decision_hour = min(getattr(prices, "attrs", {}).get(CLOSING_HOURS, {}).values(), default=np.inf)
    for name, values in table.items():
        index = values.dropna().index
        if not index.is_normalized:
            continue
        dates = index.to_numpy("M8[D]")
        if name in period_columns and index.is_month_end.all():
            month_count = PERIODS[infer_period(dates, min_count=2) or "month"].month_count
            new_dates[name] = compute_month_ends(dates, 1 - month_count) + DAY
        elif closing_hours.get(name, -np.inf) > decision_hour + 1:
            new_dates[name] = dates + np.timedelta64(23, "h")
    return replace_dates(table, new_dates)


def check_context_overlap(context: Table, prices: Table) -> None:
    """Raise an `InputError` if every series of `context` has expired throughout the last year of `prices`."""
    dates = as_dates(as_prices(prices).index, "prices")
    if not (isinstance(dates, pd.DatetimeIndex) and is_labelled(context)):
        return
    series = as_context(context, dates, labelled=True).dropna(axis=1, how="all")
    last_year = dates[dates >= dates[-1] - pd.DateOffset(years=1)]
    expired = find_expired_series(series, dates, "context")
    if 0 < len(expired) == series.shape[1] and align_as_of(series, last_year, "context").isna().all(axis=None):
        raise InputError(
            f"context: it is stale. Its latest value is dated {max(expired.values())}, but the prices end at "
            f"{show(dates[-1])}. Update it, or end the prices earlier."
        )
