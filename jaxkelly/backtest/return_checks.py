"""Detection of prices and price relatives that were passed as simple returns."""

import numpy as np
import pandas as pd
from jaxtyping import Float

from jaxkelly.core.errors import InputError

_LARGE_RETURN = 0.5
_MIN_ROWS_FOR_MEDIAN = 5
_MIN_ROWS_FOR_COLUMN = 20
_MIN_MEDIAN_RELATIVE = 0.9
_MAX_INTEREST_RATE = 0.05


def check_simple_returns(returns: pd.DataFrame, argument_name: str, history: pd.DataFrame | None = None) -> None:
    """Raise `InputError` if `returns`, or one of its columns, holds prices or price relatives.

    Args:
        returns: Rows x assets, with NaN where a value is missing.
        argument_name: The name of `returns` in the error message.
        history: Earlier returns of the same assets. If they include large gains, a few more rows of them are accepted.
    """
    values = returns.to_numpy()
    is_negative = values < 0
    has_losses = bool(is_negative.any())
    subject = None
    if not has_losses and _has_only_large_gains(values[~np.isnan(values)], len(values), history):
        subject = f"no value is negative and the median is {np.nanmedian(values):.4g}"
    else:
        for index in np.flatnonzero(~is_negative.any(axis=0)):
            column = values[~np.isnan(values[:, index]), index]
            if _is_price_column(column, has_losses):
                subject = f"column {returns.columns[index]!r} is never negative and has median {np.median(column):.4g}"
                break
    if subject is not None:
        raise InputError(
            f"{argument_name}: {subject}, so these are not simple returns. Pass prices.pct_change() for prices, "
            "or subtract 1 from price relatives."
        )


def _has_only_large_gains(values: Float[np.ndarray, " values"], row_count: int, history: pd.DataFrame | None) -> bool:
    """Test whether non-negative `values` are typically above `_LARGE_RETURN`, or all are if the rows are few."""
    if values.size < 2:
        return False
    if row_count >= _MIN_ROWS_FOR_MEDIAN:
        return bool(np.median(values) > _LARGE_RETURN)
    is_volatile = history is not None and (history.to_numpy() > _LARGE_RETURN).any()
    return bool(values.min() > _LARGE_RETURN and not is_volatile)


def _is_price_column(column: Float[np.ndarray, " rows"], table_has_losses: bool) -> bool:
    """Test whether a non-negative column holds prices or price relatives. A constant one may be a fixed payoff."""
    if len(column) < _MIN_ROWS_FOR_COLUMN or column.min() == column.max():
        return False
    median = np.median(column)
    if column.min() > 0 and median > _MIN_MEDIAN_RELATIVE:
        return True
    # Low prices are recognized by autocorrelation: the variance ratio is 2 for independent returns, and near 0 here.
    return bool(not table_has_losses and median > _MAX_INTEREST_RATE and np.diff(column).var() < column.var() / 2)
