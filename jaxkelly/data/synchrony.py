"""The check that assets with times of day are priced at the same times, so that one row is one decision."""

import numpy as np
import pandas as pd

from jaxkelly.core.errors import InputError
from jaxkelly.data.as_of import DAY, MIN_DAILY_GAP, Times
from jaxkelly.data.tables import show

_MIN_PRICE_COUNT = 3
_MIN_BAR_COUNT = 10


def check_synchronous(prices: pd.DataFrame) -> None:
    """Raise an `InputError` if an asset's timestamps are incompatible with those of the asset with the most prices.

    Neither case can be aligned safely. Merging different closing times trades the earlier asset at a price older
    than the decision's data, and a longer bar may carry either its opening or its closing time.
    """
    index, has_price = prices.index, prices.notna().to_numpy()
    if has_price.all() or not isinstance(index, pd.DatetimeIndex) or index.is_normalized:
        return
    instants, reference_column = index.to_numpy("M8[us]"), has_price.sum(axis=0).argmax()
    reference_rows = np.flatnonzero(has_price[:, reference_column])
    reference_length = _infer_bar_length(instants[reference_rows])
    for name, column_has_price in zip(prices.columns, has_price.T, strict=True):
        rows = np.flatnonzero(column_has_price)
        if len(rows) < _MIN_PRICE_COUNT:
            continue
        names = f"prices: {prices.columns[reference_column]!r} and {name!r}"
        bar_length = _infer_bar_length(instants[rows])
        if bar_length and reference_length and bar_length != reference_length:
            raise InputError(
                f"{names} have different frequencies, {reference_length} and {bar_length}, so a row would mix prices "
                "that were known at different times. Resample the assets to one frequency."
            )
        start, stop = max(rows[0], reference_rows[0]), min(rows[-1], reference_rows[-1]) + 1
        overlap = has_price[start:stop, reference_column], column_has_price[start:stop]
        price_count, shared_count = min(map(np.count_nonzero, overlap)), np.count_nonzero(overlap[0] & overlap[1])
        # Two time zones can coincide for part of the year, so daily assets must share most of their rows.
        min_shared_count = 0.8 * price_count if bar_length == DAY else 1
        if price_count >= _MIN_PRICE_COUNT - 1 and shared_count < min_shared_count:
            raise InputError(
                f"{names} are priced at different times of day or in different time zones: they share {shared_count} "
                f"of {price_count} rows from {show(index[start])} on. Index daily prices by their local dates before "
                "joining them, as in `series.tz_localize(None).rename(pd.Timestamp.normalize)`, and trade with a delay "
                "of 1 row."
            )


def _infer_bar_length(instants: Times) -> pd.Timedelta | None:
    """Infer the interval between prices: one day for daily or slower prices, and None for irregular ones."""
    gaps = np.diff(instants)
    if (gaps >= MIN_DAILY_GAP).all():
        return pd.Timedelta(DAY)
    lengths, counts = np.unique(gaps[gaps < MIN_DAILY_GAP], return_counts=True)
    is_regular = counts.max() >= max(_MIN_BAR_COUNT, counts.sum() / 2)
    return pd.Timedelta(lengths[counts.argmax()]) if is_regular else None
