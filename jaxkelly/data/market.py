"""What prices, returns and features may hold."""

import numpy as np
import pandas as pd

from jaxkelly.core.errors import InputError
from jaxkelly.data.tables import MAX_ROWS, Table, as_frame, check_order, is_labelled, match_rows, refuse_cells, show

MAX_ASSETS = 5_000
_EARLIEST_MONTH, _LATEST_MONTH = 1700_01, 2200_01
_NO_WAY_BACK = "The price was zero before, and cannot come back from zero. Leave a missing price empty."
_LARGEST_FEATURE = float(np.finfo(np.float32).max) / 2


def as_prices(table: Table, what: str = "prices") -> pd.DataFrame:
    """Non-negative prices in date order, or NaN where there is none. A price that falls to zero must stay there."""
    prices = _as_assets(table, what)
    check_order(prices.index, what)
    if prices.index.dtype.kind in "iuf" and (date_format := _infer_date_format(prices.index.to_numpy())):
        raise InputError(
            f"{what}: the index holds dates as numbers, such as {prices.index[0]}. "
            f"Convert it with pd.to_datetime(index, format={date_format!r})."
        )
    values = prices.to_numpy()
    refuse_cells(prices, np.isinf(values), what, "Prices must be finite.")
    refuse_cells(prices, values < 0, what, "Prices cannot be negative. Are these returns?")
    was_zero = np.logical_or.accumulate(values == 0, axis=0)
    refuse_cells(prices, was_zero & (values > 0), what, _NO_WAY_BACK)
    if was_zero[-1].all():
        raise InputError(f"{what}: every price is zero at {show(prices.index[was_zero.all(axis=1).argmax()])}.")
    return prices


def as_returns(table: Table, what: str = "returns") -> pd.DataFrame:
    """Simple returns, none below -1, or NaN where an asset has none."""
    returns = _as_assets(table, what)
    values = returns.to_numpy()
    refuse_cells(returns, np.isinf(values), what, "Returns must be finite.")
    refuse_cells(returns, values < -1, what, "A simple return cannot be below -1. Are these percentages?")
    is_ruin = np.fmax.reduce(values, axis=1) == -1
    if is_ruin.any():
        raise InputError(f"{what}: every asset returns -1 at {show(returns.index[is_ruin.argmax()])}.")
    return returns


def as_features(table: Table, what: str = "features") -> pd.DataFrame:
    """Numbers that fit float32, or NaN where a value is missing."""
    features = as_frame(table, what)
    if not features.shape[1]:
        raise InputError(f"{what}: there are no columns.")
    if not _fits_float32(features.to_numpy()):
        is_huge = np.abs(features.to_numpy()) > _LARGEST_FEATURE
        refuse_cells(features, is_huge, what, "Values must be finite and under 1e38; write a missing one as NaN.")
    return features


def is_float_array(table: Table, n_features: int) -> bool:
    """Whether features are a plain array of floats, with some rows and the right columns."""
    is_floats = type(table) is np.ndarray and table.dtype.kind == "f" and table.shape[1:] == (n_features,)
    return is_floats and len(table) > 0


def is_clean_array(table: Table, n_features: int) -> bool:
    """Whether features are an array that `as_features` would accept, and so need no table built."""
    return is_float_array(table, n_features) and len(table) <= MAX_ROWS and _fits_float32(table)


def _fits_float32(values: np.ndarray) -> bool:
    low, high = np.fmin.reduce(values, axis=None, initial=0), np.fmax.reduce(values, axis=None, initial=0)
    return max(-float(low), float(high)) <= _LARGEST_FEATURE


def as_context(table: Table, index: pd.Index, labelled: bool) -> pd.DataFrame:
    """Untraded series in date order. Unless both they and the prices are labelled, they take the prices' rows."""
    series = as_features(table, "context")
    if not (labelled and is_labelled(table)):
        series = match_rows(series, index, "context series", by_name=False)
    check_order(series.index, "context")
    return series


def _as_assets(table: Table, what: str) -> pd.DataFrame:
    frame = as_frame(table, what)
    if frame.empty:
        raise InputError(f"{what}: the table is empty.")
    if frame.shape[1] > MAX_ASSETS:
        raise InputError(f"{what}: {frame.shape[1]:,} assets is past the limit of {MAX_ASSETS:,}.")
    if np.isnan(frame.to_numpy()).all():
        raise InputError(f"{what}: every value is missing.")
    first_row = frame.to_numpy()[0]
    for position in np.flatnonzero((first_row >= _EARLIEST_MONTH) & (first_row < 100 * _LATEST_MONTH)):
        if date_format := _infer_date_format(frame.iloc[:, position].to_numpy()):
            raise InputError(
                f"{what}: column {frame.columns[position]!r} holds dates as numbers. "
                f"Convert it with pd.to_datetime(column, format={date_format!r}), and make it the index."
            )
    return frame


def _infer_date_format(values: np.ndarray) -> str | None:
    """Infer whether `values` are sorted dates written as YYYYMM or YYYYMMDD, and return that format."""
    if (
        len(values) < 3
        or not np.all(np.floor(values) == values)
        or not np.all(np.diff(values) * np.sign(values[1] - values[0]) > 0)
    ):
        return None
    for date_format, scale in {"%Y%m": 1, "%Y%m%d": 100}.items():
        if _EARLIEST_MONTH * scale <= values.min() and values.max() < _LATEST_MONTH * scale:
            dates = pd.to_datetime(values.astype(np.int64).astype(str), format=date_format, errors="coerce")
            return None if dates.hasnans else date_format
    return None
