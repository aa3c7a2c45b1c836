"""Recognizing a ticker's open, high, low and close, by their names or by their values."""

import numpy as np

from jaxkelly.data.read.names import BARS, PRICES, key
from jaxkelly.data.read.options import Source

MOST_FIELDS = 12


def has_bar_closes(source: Source) -> bool:
    """Check whether the series of `source` come from bars, and so are known only when each bar ends."""
    if source.column is None or "open" in key(source.column):
        return False
    has_unknown_names = source.layout == "per-ticker" and len(source.fields) >= 4 and key(source.column) not in PRICES
    return has_unknown_names or any(key(field) in BARS and "vol" not in key(field) for field in source.fields)


def look_like_bars(values: np.ndarray) -> bool:
    """Whether a few columns, in date order, are one ticker's open, high, low and close under unknown names."""
    values = values[np.isfinite(values).all(axis=1)]
    if len(values) < 3:
        return False
    is_volume = (values % 1 == 0).all(axis=0) & (np.ptp(values, axis=0) > 1000)
    prices = values[:, ~is_volume] if (~is_volume).sum() >= 4 else values
    for start in range(prices.shape[1] - 3):
        low, one, other, high = sorted(prices[:, start : start + 4].T, key=np.sum)
        is_enclosed = np.mean((low <= np.minimum(one, other)) & (np.maximum(one, other) <= high)) > 0.98
        if is_enclosed and (low > 0).all() and 0 < np.median(high / low - 1) < 0.15:
            # An open is nearer to the last close than to the last open, which is not so of two assets.
            gaps = [abs(a[1:] - b[:-1]).mean() < 0.9 * abs(np.diff(a)).mean() for a, b in ((one, other), (other, one))]
            if prices.shape != values.shape or (any(gaps) and len(values) >= 10):
                return True
    return False
